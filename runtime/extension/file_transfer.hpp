#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "net/link.hpp"
#include "runtime/base/files/hash.hpp"
#include "runtime/extension/context.hpp"
#include "runtime/extension/scope_folder.hpp"

namespace tuned::runtime {

class StoreClient;

/// A connection to one node's store.
struct NodeStore {
  std::shared_ptr<StoreClient> client;
  std::function<bool()> is_alive;  ///< Whether the head still counts the node. For any thread.

  /// Whether the store is on this host. Waits, and throws Error.
  [[nodiscard]] bool is_local() const;
};

[[nodiscard]] NodeStore node_store(const detail::Context& context, const net::Endpoint& endpoint);

/// Moves files to and from a scope's folder on a node, and resumes when a link is cut. For one
/// thread. Members block, and throw Error: `unavailable` once the retries are used up.
class FileTransfer {
 public:
  struct Options {
    std::string scope;
    std::stop_token stop{};
    /// Asked after each cut. False ends the tries at once.
    std::function<bool()> is_node_alive = [] { return true; };
    /// How long it goes on trying while no byte gets through.
    std::chrono::milliseconds patience = std::chrono::minutes(1);
  };

  /// How much of one file has been received, and its running hash.
  struct Progress {
    std::uint64_t bytes = 0;
    Hasher hasher;
  };
  using Take = std::function<void(std::string_view)>;

  FileTransfer(const StoreClient& store, Options options);

  [[nodiscard]] std::vector<ScratchEntry> list(const std::string& path, bool with_links = false);
  /// One try. Throws `not_found`.
  [[nodiscard]] std::uint64_t size_of(const std::string& path);
  /// Reads what a growing file has gained, with no retry or hash check. Throws `not_found`.
  void follow(const std::string& path, Progress& progress, const Take& take);
  /// Reads the rest of the file. Returns false if all that was received, in earlier calls too, does
  /// not match the node's hash. Throws `not_found`.
  [[nodiscard]] bool fetch_rest(const std::string& path, Progress& progress, const Take& take);
  /// The file appears on the node once it has arrived whole.
  void send(const std::string& path, const std::filesystem::path& source);
  void make_folder(const std::string& path);
  /// One try.
  void remove(const std::string& path);

 private:
  /// Retries `work` until `bytes`, its progress, has stood still for Options::patience.
  void persist(const std::function<void()>& work, const std::uint64_t& bytes = 0);
  void pause(std::chrono::milliseconds length) const;

  Options options_;
  std::shared_ptr<StoreClient> store_;
};

/// How often a file that does not match its hash is moved, the first time included.
constexpr int max_copies_of_a_file = 3;

}  // namespace tuned::runtime
