#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "runtime/store/channel.hpp"
#include "runtime/store/disk.hpp"
#include "runtime/store/store_client.hpp"

namespace tuned::runtime::store {

/// Writes an object into shared memory and hands that over. Where the store is on another host, or
/// the object outgrows the store's memory, it travels in chunks.
class ObjectUpload final : public StoreClient::Upload {
 public:
  ObjectUpload(ChannelPool::Lease channel, const std::string& id, const std::string& scope);

  void write(const void* data, std::size_t size) override;
  void finish() override;

 private:
  Channel& channel();
  void pass_on(std::string_view bytes);
  bool fits_in_memory(std::uint64_t size);

  ChannelPool::Lease channel_;  ///< None once finished.
  proto::StoreRequest opening_;
  std::optional<MemoryFile> memory_;
  std::optional<std::uint64_t> memory_limit_;
  std::uint64_t size_ = 0;
  std::string buffer_;
};

}  // namespace tuned::runtime::store
