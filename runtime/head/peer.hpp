#pragma once

#include <compare>
#include <cstdint>
#include <string>

namespace tuned::runtime {

/// One link to the head.
enum class PeerId : std::uint64_t {};

/// Whose key a peer holds.
struct Identity {
  enum class Role { user, worker, node };

  Role role = Role::user;
  std::string user;
  std::string worker;
};

/// A message that awaits a reply.
struct Request {
  PeerId peer{};
  std::uint64_t number = 0;
};

/// Something that waits for resources or holds them.
struct Tenant {
  enum class Kind { actor, lease, group };

  Kind kind = Kind::actor;
  std::string id;

  auto operator<=>(const Tenant& other) const = default;
};

}  // namespace tuned::runtime
