// The handshake between two processes of one host. The dialler checks the listener's user id, and
// sends a proof of its own key, so no round trip is needed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "net/link.hpp"

namespace tuned::net {

/// The dialler's first frame: its version, its public key, a nonce, and the proof.
constexpr std::size_t hello_bytes = 4 + key_bytes + 24 + 16;

[[nodiscard]] std::string make_hello(const Endpoint& listener, const KeyPair& self,
                                     std::uint32_t version);
/// Returns the dialler's public key, if `hello` proves that key to this very listener.
[[nodiscard]] std::optional<Key> check_hello(std::string_view hello, const std::string& local_name,
                                             const KeyPair& self);

/// A random socket name to listen on. It ends with this process's pidfd inode, if it has one.
[[nodiscard]] std::string new_local_name();
/// Connects to the endpoint's Unix socket. Empty unless the expected user and process listen there.
/// Throws system_error where no socket can be opened.
[[nodiscard]] Fd connect_local(const Endpoint& endpoint);
/// Throws std::system_error.
[[nodiscard]] Fd listen_local(const std::string& name);

}  // namespace tuned::net
