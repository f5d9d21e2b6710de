#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "net/link.hpp"

namespace tuned::runtime {

/// A running head: its actor, one actor for each placement group, and their thread and port.
class HeadServer {
 public:
  struct Options {
    net::KeyPair keys;
    /// HOST:PORT. Empty for a private cluster, which is reached on this host alone and never grows.
    std::string listen;
    net::Key admin_ticket;  ///< The public keys of the two tickets.
    net::Key node_ticket;
    std::filesystem::path journal{};  ///< Empty: it keeps none, and cannot restart.
    std::string env_hook{};           ///< A program, or empty.
    int node_timeout_s = 30;
    int preempt_after_s = 60;             ///< 0: never.
    std::uint64_t user_memory_bytes = 0;  ///< 0: the default.
    /// Holds back other links until this process's node has joined, since all peers need its store.
    bool awaits_own_node = false;
  };

  /// Throws Error where it cannot listen, or use the journal.
  explicit HeadServer(const Options& options);
  HeadServer(const HeadServer&) = delete;
  HeadServer& operator=(const HeadServer&) = delete;
  ~HeadServer();

  [[nodiscard]] const net::Endpoint& endpoint() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Throws Error, with advice, if the `key` file exists and the head cannot recover from `journal`.
/// A head writes its key only once its journal is on the disk. Changes no file.
void check_journal(const std::filesystem::path& journal, const std::filesystem::path& key);

}  // namespace tuned::runtime
