#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <tuned/env.hpp>
#include <tuned/error.hpp>
#include <vector>

#include "net/address.hpp"
#include "net/link.hpp"
#include "runtime/proto/amounts.hpp"

namespace tuned::runtime {

/// An inclusive range of Unix user and group ids.
struct IdRange {
  std::uint32_t first = 0;
  std::uint32_t last = 0;

  [[nodiscard]] bool holds(std::uint64_t id) const { return first <= id && id <= last; }
  [[nodiscard]] std::string text() const {
    return std::to_string(first).append("-").append(std::to_string(last));
  }
};

/// Opened to confined workers, with all beneath it, whatever its mode says.
struct AllowedPath {
  std::filesystem::path path;
  bool is_writable = false;
};

struct NodeOptions {
  net::Endpoint head;
  net::KeyPair keys;
  /// Empty: a new temporary folder, which goes when the node does, however it ends.
  std::filesystem::path state;
  std::string name;  ///< Empty: the host's.
  /// The IP address at which others reach it. Empty for a private cluster, which opens no port.
  std::string host;
  bool tcp_only = false;    ///< Even processes on this host reach it as if from another.
  bool relay_only = false;  ///< It opens no port: other hosts reach it through the head.
  Amounts total;
  std::uint64_t object_memory_bytes = 0;  ///< 0: a share of its memory.
  std::uint64_t cache_bytes = 0;          ///< 0: the default.
  // One user's bounds, where the cluster has several. 0: the default.
  std::uint64_t user_object_memory_bytes = 0;
  std::uint64_t user_disk_bytes = 0;
  std::uint64_t user_descriptors = 0;
  std::uint64_t user_workers = 0;
  Variables labels;
  Variables environment;  ///< What the admin's workers start from. Others get a part of it.
  Variables declared;
  bool is_heads = false;  ///< It is in the head's process, so neither outlasts the other.
  std::string identity;   ///< As in proto::Join.
  std::chrono::duration<double> head_timeout{};  ///< How long its workers go on without a head.
  /// On the node's thread, once, where the head is lost for good after joining. With `unavailable`,
  /// a new node may be taken in.
  std::function<void(const Error&)> on_lost;
  /// Polled while the node waits to join. True makes the join fail with `cancelled`.
  std::function<bool()> is_unwanted;
  /// Whether each user's workers, but the admin's, get a Unix id of their own. Needs root.
  bool separates_users = false;
  std::optional<IdRange> user_ids{};  ///< None: it chooses them.
  bool hides_processes = false;       ///< With those ids, as in Account.
  /// Whether each user's workers, but the admin's, are confined under the node's own id.
  bool confines_users = false;
  std::vector<AllowedPath> allowed_paths{};
  std::filesystem::path ticket{};  ///< The file that `keys` are from, if there is one.
  std::string admin_only{};        ///< As in proto::Join.
  Variables withheld{};            ///< Likewise.

  /// Where its store and its workers listen: HOST:0, or empty for no TCP.
  [[nodiscard]] std::string listen() const {
    return host.empty() || relay_only ? "" : net::Address{.host = host}.text();
  }
};

}  // namespace tuned::runtime
