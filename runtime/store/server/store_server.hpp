#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "net/link.hpp"
#include "runtime/proto/base.pb.h"
#include "runtime/store/disk_quota.hpp"
#include "runtime/store/files/cache_limit.hpp"

namespace tuned::runtime {

/// A node's objects, cached files and scratch folders, served to StoreClients on a thread of its
/// own. Each user has a separate share of it. Every member is for any thread.
class StoreServer {
 public:
  struct Options {
    std::filesystem::path state;     ///< Holds cache/ and pins/, which last, and scopes/.
    std::uint64_t memory_bytes = 0;  ///< Objects beyond this much move to disk.
    std::string listen;              ///< As for net::Listener.
    /// Told that a scope has objects, pins or files here, before they are acknowledged. On any
    /// thread.
    std::function<void(const std::string& scope)> on_scope_used;
    /// Where it reaches other stores that it cannot dial, and meets callers who cannot dial it.
    std::shared_ptr<const net::Endpoint> relay{};
    std::uint64_t cache_bytes = 0;  ///< For cached files and installed code. 0: the default.
    // One user's bounds, once the store is shared. 0: the default.
    std::uint64_t user_memory_bytes = 0;
    std::uint64_t user_disk_bytes = 0;
    std::string node_name = "the node";  ///< For refusals.
  };

  explicit StoreServer(Options options);
  StoreServer(const StoreServer&) = delete;
  StoreServer& operator=(const StoreServer&) = delete;
  ~StoreServer();

  [[nodiscard]] const net::Endpoint& endpoint() const;
  /// Lets the holder of `keys` act as `user`. The store uses them too, to fetch for that user.
  void admit(const std::string& user, const net::KeyPair& keys);
  /// Ends `user`'s links, admits no more, and removes their cached files and objects.
  void forget(const std::string& user);
  /// Serves `user` through the relay, which it dials with `pass`.
  void answer_call(const std::string& user, const net::Key& pass);

  /// Makes the folder in which `scope`'s workers keep their files.
  std::filesystem::path scope_folder(const std::string& user, const std::string& scope);
  /// Frees that folder and the scope's objects and pins, in the background.
  void drop_scope(const std::string& scope);
  /// The same, but its objects stay.
  void drop_files(const std::string& scope);
  void drop_objects(const std::string& user,
                    const google::protobuf::RepeatedPtrField<std::string>& ids);
  /// Whether it has objects that were put here, and not fetched.
  [[nodiscard]] bool holds_objects();
  /// Moves those objects to `stores` in the background, skipping any that have moved. `on_end` gets
  /// false if another try is needed.
  void move_objects(std::vector<net::Endpoint> stores, std::function<void(bool)> on_end);
  /// From now on no object can be put here.
  void refuse_objects();

  [[nodiscard]] store::CacheLimit& cache_limit();
  [[nodiscard]] store::DiskQuota& disk_quota();
  /// Whether the cluster has more than one user, so that each has bounds.
  void set_shared(bool is_shared);
  /// Keeps `files` in the cache, once they are fetched, until `scope` is dropped. Throws Error.
  void pin_files(const std::string& user, const std::string& scope,
                 const google::protobuf::RepeatedPtrField<proto::File>& files);

  /// Waits until `file` is on this node, fetching it from `origin` where needed, and gives its
  /// path: a read-only file in the cache, or an identical system library. Throws Error.
  std::filesystem::path fetch_file(const std::string& user, const proto::File& file,
                                   const net::Endpoint& origin);
  /// Makes fetches throw `cancelled` from now on, so that threads in fetch_file() can be joined.
  void cancel_fetches();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tuned::runtime
