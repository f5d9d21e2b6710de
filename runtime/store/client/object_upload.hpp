#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "runtime/base/files/file_io.hpp"
#include "runtime/store/client/channel.hpp"
#include "runtime/store/client/recent_memory.hpp"
#include "runtime/store/client/store_client.hpp"

namespace tuned::runtime::store {

/// Writes an object into shared memory and hands that over. Where the store is on another host, or
/// the object outgrows the store's memory, it travels in chunks.
class ObjectUpload final : public StoreClient::Upload {
 public:
  /// `recent` may be null.
  ObjectUpload(ChannelPool::Lease channel, const std::string& id, const std::string& scope,
               RecentMemory* recent);

  void write(const void* data, std::size_t size) override;
  void finish() override;

 private:
  Channel& channel();
  void pass_on(std::string_view bytes);
  bool fits_in_memory(std::uint64_t size);
  void write_to_memory(std::string_view bytes);
  /// Moves the first `size` bytes to new memory, where the object turns out to have another size.
  void leave_reused(std::size_t size);
  void hand_over();

  ChannelPool::Lease channel_;  ///< None once finished.
  proto::StoreRequest opening_;
  RecentMemory* recent_;
  std::optional<MemoryFile> memory_;
  std::unique_ptr<ReusableMemory> reused_;  ///< While set, it takes the place of `memory_`.
  std::optional<std::uint64_t> memory_limit_;
  std::uint64_t size_ = 0;
  std::string buffer_;
};

}  // namespace tuned::runtime::store
