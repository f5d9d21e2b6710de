#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <tuned/detail/bridge.hpp>
#include <vector>

#include "net/link.hpp"
#include "runtime/code/own_code.hpp"
#include "runtime/extension/scope_folder.hpp"
#include "runtime/proto/base.pb.h"

namespace tuned::runtime {

namespace store {
class RecentMemory;
}

struct ObjectName {
  std::string id;
  std::string scope;
  net::Endpoint origin;  ///< The store in which it was put.
};

/// An object's bytes, 16-byte aligned, and what keeps them valid.
struct ObjectBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

/// A direct link to one node's StoreServer. Members wait for their answer on the calling thread,
/// are safe from any thread, and throw Error. It dials at first use, and again after a failure.
class StoreClient {
 public:
  StoreClient(net::Endpoint store, net::KeyPair user_keys);
  /// Shares the links of `other`. After `stop`, the members for a scope's folder throw `cancelled`.
  StoreClient(const StoreClient& other, std::stop_token stop);
  StoreClient(const StoreClient&) = delete;
  StoreClient& operator=(const StoreClient&) = delete;
  ~StoreClient();

  /// Whether the store is on this host, so that memory is shared with it.
  [[nodiscard]] bool is_local();

  /// A sink for one new object, in bounded memory. The object exists once finish() has returned.
  class Upload : public detail::Sink {
   public:
    virtual void finish() = 0;
  };
  [[nodiscard]] std::unique_ptr<Upload> put(const std::string& id, const std::string& scope,
                                            store::RecentMemory* recent = nullptr);
  /// The store first fetches it from its origin, once, where it lacks it.
  [[nodiscard]] ObjectBytes get(const ObjectName& name);
  /// Whether it is in this very store. None of its bytes travel.
  [[nodiscard]] bool has_object(const std::string& id);
  /// Neither waits for an answer nor throws.
  void drop(const std::string& id) noexcept;

  /// Sends those of `files` that the store lacks. It checks their hashes, unless it is in this
  /// very process. It keeps them until `scope` ends, or without one for as long as it has room.
  void offer(std::span<const OpenFile> files, const std::string& scope = {});
  /// Pins the files of `launch` in the cache for `scope` too, which `creator` is about to open.
  void pin(const proto::Launch& launch, const std::string& scope, const std::string& creator);

  // For one store that fetches from another. Both pass the content to `take` in chunks, and throw
  // `not_found` where the store lacks it.

  void read_object(const std::string& id, const std::function<void(std::string_view)>& take);
  void read_file(const proto::File& file, const std::function<void(std::string_view)>& take);

  /// Makes members throw `cancelled` from now on, those that are waiting too.
  void cancel();

  // Files under a scope's folder on that node. `path` is relative to it, and cannot leave it.

  /// Every folder and regular file below `path`, parents first; nothing where `path` is missing.
  /// Symbolic links are never followed.
  [[nodiscard]] std::vector<ScratchEntry> list(const std::string& scope,
                                               const std::filesystem::path& path,
                                               bool with_links = false);
  /// Passes the file, from `offset` to its present end, to `take` in chunks. Throws `not_found`.
  void read(const std::string& scope, const std::filesystem::path& path, std::uint64_t offset,
            const std::function<void(std::string_view)>& take);

  /// Throws `not_found`.
  [[nodiscard]] std::uint64_t size_of(const std::string& scope, const std::filesystem::path& path);

  struct Digest {
    /// Of all that the node read, from the start of the file. Empty over a local link, where this
    /// process reads the very file.
    std::string hash;
    bool has_shrunk = false;  ///< It ends before `offset`.
  };
  [[nodiscard]] Digest read_hashed(const std::string& scope, const std::filesystem::path& path,
                                   std::uint64_t offset,
                                   const std::function<void(std::string_view)>& take);

  /// Copies the local file `source` there, and makes the folders above it. Throws `failed` where
  /// what arrived does not match its hash.
  void write(const std::string& scope, const std::filesystem::path& path,
             const std::filesystem::path& source);
  struct Sending {
    bool has_begun = false;
    std::uint64_t bytes = 0;  ///< How many the node is known to have.
  };
  /// The same. Called again with the same `sending`, it sends only what the node still lacks.
  void write(const std::string& scope, const std::filesystem::path& path,
             const std::filesystem::path& source, Sending& sending);
  void make_folder(const std::string& scope, const std::filesystem::path& path);
  void remove(const std::string& scope, const std::filesystem::path& path);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tuned::runtime
