#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace tuned::net {

/// A Curve25519 key: 32 raw bytes.
using Key = std::string;
constexpr std::size_t key_bytes = 32;

struct KeyPair {
  Key public_key;
  Key secret_key;

  [[nodiscard]] static KeyPair generate();
  /// Throws std::invalid_argument unless `secret_key` has 32 bytes.
  [[nodiscard]] static KeyPair from_secret(const Key& secret_key);
};

[[nodiscard]] std::string random_bytes(std::size_t count);
/// 128 random bits, as 32 hexadecimal digits.
[[nodiscard]] std::string random_id();
[[nodiscard]] std::string to_hex(std::string_view bytes);
[[nodiscard]] std::optional<std::string> from_hex(std::string_view digits);

}  // namespace tuned::net
