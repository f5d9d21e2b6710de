// How two processes of one host meet. The dialler knows the listener by its user id, and the
// listener knows the dialler by a proof of its key, so neither waits for the other.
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
/// The dialler's public key, where `hello` proves that it was made with it for this listener.
[[nodiscard]] std::optional<Key> check_hello(std::string_view hello, const std::string& local_name,
                                             const KeyPair& self);

/// For this process to listen under. It names the process, where the kernel can vouch for that.
[[nodiscard]] std::string new_local_name();
/// None unless the right user and process listen under that name. Throws std::system_error for lack
/// of a socket.
[[nodiscard]] Fd connect_local(const Endpoint& endpoint);
/// Throws std::system_error.
[[nodiscard]] Fd listen_local(const std::string& name);

}  // namespace tuned::net
