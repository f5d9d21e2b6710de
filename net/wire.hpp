// The encoding and the close reasons that the Unix and TCP transports share.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include "net/link.hpp"

namespace tuned::net {

/// How long a closed link goes on trying to deliver what was sent before.
constexpr std::chrono::milliseconds linger{5000};

/// Numbers travel as four bytes, the lowest first.
constexpr std::size_t word_bytes = 4;
using Word = std::array<char, word_bytes>;

[[nodiscard]] inline Word to_word(std::uint32_t number) {
  return {static_cast<char>(number), static_cast<char>(number >> 8U),
          static_cast<char>(number >> 16U), static_cast<char>(number >> 24U)};
}

[[nodiscard]] inline std::uint32_t first_word(std::string_view bytes) {
  const auto byte = [&](std::size_t at) -> std::uint32_t {
    return static_cast<unsigned char>(bytes[at]);
  };
  return byte(0) | byte(1) << 8U | byte(2) << 16U | byte(3) << 24U;
}

[[nodiscard]] inline std::string word_text(std::uint32_t number) {
  return {to_word(number).data(), word_bytes};
}

/// Calls `take` with each length-prefixed part of `bytes`. False where the last is cut short.
template <class Take>
bool for_each_counted(std::string_view bytes, const Take& take) {
  while (bytes.size() >= word_bytes && first_word(bytes) <= bytes.size() - word_bytes) {
    const std::string_view part = bytes.substr(word_bytes, first_word(bytes));
    take(part);
    bytes.remove_prefix(word_bytes + part.size());
  }
  return bytes.empty();
}

/// Why a link ends.
namespace reason {

constexpr std::string_view garbled = "the other side does not follow the protocol";

[[nodiscard]] inline std::string other_version(std::uint32_t diallers) {
  return "this program speaks protocol version " + std::to_string(diallers) +
         ", but the other side speaks version " + std::to_string(protocol_version) +
         ". Use the same release of tuned on both.";
}

}  // namespace reason
}  // namespace tuned::net
