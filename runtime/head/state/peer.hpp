#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace tuned::runtime {

/// The id of one link to the head, or of a process across reconnections: see is_lasting().
enum class PeerId : std::uint64_t {};

[[nodiscard]] inline std::string key_of(PeerId peer) {
  return std::to_string(static_cast<std::uint64_t>(peer));
}

/// Whose key a peer holds.
struct Identity {
  enum class Role {
    user,
    worker,
    node,
    caller,  ///< Holds a user's key for direct links, which is good only for the relay.
  };

  Role role = Role::user;
  std::string user;
  std::string worker;
  bool is_own_node = false;  ///< The node in the head's process.

  bool operator==(const Identity& other) const = default;
};

/// The user of admin.ticket and of a private cluster.
constexpr std::string_view admin_name = "admin";

/// Whose things a request may see or stop.
struct Viewer {
  std::string user;
  bool sees_all = false;

  [[nodiscard]] bool sees(const std::string& owner) const { return sees_all || owner == user; }
};

/// A message that awaits a reply.
struct Request {
  PeerId peer{};
  std::uint64_t number = 0;
};

/// Something that waits for resources or holds them.
struct Workload {
  enum class Kind { actor, lease, group };

  Kind kind = Kind::actor;
  std::string id;

  auto operator<=>(const Workload& other) const = default;
};

}  // namespace tuned::runtime
