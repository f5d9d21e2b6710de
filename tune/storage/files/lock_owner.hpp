#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

namespace tuned::tune::detail {

/// What a lock file says of the process that holds it.
struct LockOwner {
  enum class Life { alive, dead, unknown };

  std::string token;  ///< Random, and new for each lock.
  std::string host;
  std::string pid_space;  ///< The boot and the namespace in which `pid` names the process.
  pid_t pid = 0;
  std::uint64_t start_ticks = 0;  ///< Tells the process from a later one with its pid.
  std::uint64_t folder_inode = 0;
  bool is_on_local_disk = false;
  std::int64_t heartbeat_ms = 0;  ///< Since 1970, by the owner's clock.

  [[nodiscard]] static LockOwner this_process();
  /// Nothing for a file that is empty or torn.
  [[nodiscard]] static std::optional<LockOwner> parse(const std::string& text);
  /// Always of one length, so that it can be written in place.
  [[nodiscard]] std::string text() const;
  /// Unknown for a process on another host, or in another container.
  [[nodiscard]] Life life() const;
};

}  // namespace tuned::tune::detail
