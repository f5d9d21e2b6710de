#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "net/link.hpp"
#include "runtime/base/files/hash.hpp"
#include "runtime/proto/store.pb.h"
#include "runtime/store/client/fetcher.hpp"
#include "runtime/store/files/cache_limit.hpp"
#include "runtime/store/files/file_cache.hpp"
#include "runtime/store/objects/object_store.hpp"
#include "runtime/store/scratch/scratch.hpp"

namespace tuned::runtime::store {

/// All that one store holds.
struct Holdings {
  net::Key own_key;
  DiskQuota disk;
  Scratch scratch;
  CacheLimit limit;
  FileCache files;
  ObjectStore objects;
  Fetcher fetcher;

  /// Whether it names a store other than this one.
  [[nodiscard]] bool is_elsewhere(const net::Endpoint& origin) const {
    return !origin.public_key.empty() && origin.public_key != own_key;
  }
  /// As CacheLimit::pin().
  void pin(const std::string& user, const std::string& scope,
           const google::protobuf::RepeatedPtrField<proto::File>& wanted,
           const std::string& creator = {});
};

/// Answers the requests of one link, one at a time, and waits for whatever they need.
class StoreSession {
 public:
  StoreSession(Holdings& holdings, std::string user, std::shared_ptr<net::Link> link)
      : holdings_(holdings), user_(std::move(user)), link_(std::move(link)) {}

  void serve(std::string_view bytes, net::Fd fd);
  /// Answers the next request with `error`, in place of serving it.
  void decline(const Error& error);

 private:
  struct Reply {
    proto::StoreAnswer answer;
    net::Fd fd;
  };
  struct Download {
    net::Fd source;
    std::uint64_t offset = 0;
    std::uint64_t end = 0;
    std::unique_ptr<Hasher> hasher{};
  };

  Reply perform(const proto::StoreRequest& request, net::Fd fd);
  void on_upload(const proto::StoreUpload& upload, net::Fd fd);
  void on_chunk(const proto::StoreChunk& chunk);
  void on_download(const proto::StoreDownload& download, Reply& reply);
  void on_next_chunk(proto::StoreAnswer& answer);
  void on_offer(const proto::StoreOffer& offer, proto::StoreAnswer& answer);

  std::unique_ptr<Intake> receive(const proto::StoreUpload& upload);
  net::Fd open(const proto::StoreItem& item);
  net::Fd open_object(const proto::StoreObject& object);

  Holdings& holdings_;
  std::string user_;
  std::shared_ptr<net::Link> link_;
  std::unique_ptr<Intake> upload_;
  Download download_;
};

}  // namespace tuned::runtime::store
