#include "tune/space/text.hpp"

#include <array>
#include <bit>
#include <cstddef>

namespace tuned::tune::detail {
namespace {

constexpr char32_t stray = 0xffffffff;

struct Character {
  char32_t code = stray;
  std::size_t size = 1;
};

Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return {lead};
  const auto size = static_cast<std::size_t>(std::countl_one(lead));
  if (size < 2 || size > 4 || size > text.size()) return {};
  char32_t code = lead & (0x7fU >> size);
  for (const char byte : text.substr(1, size - 1)) {
    const auto bits = static_cast<unsigned char>(byte);
    if ((bits & 0xc0U) != 0x80) return {};
    code = (code << 6U) | (bits & 0x3fU);
  }
  constexpr std::array<char32_t, 3> least{0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code < 0xe000;
  if (code < least.at(size - 2) || code > 0x10ffff || is_surrogate) return {};
  return {code, size};
}

/// Calls `take` with each character and the bytes that stand for it.
template <class Take>
void for_each_character(std::string_view text, const Take& take) {
  while (!text.empty()) {
    const auto [code, size] = first_character(text);
    take(code, code == stray ? "\uFFFD" : text.substr(0, size));
    text.remove_prefix(size);
  }
}

}  // namespace

bool is_utf8(std::string_view text) {
  bool valid = true;
  for_each_character(
      text, [&](char32_t code, std::string_view /*bytes*/) { valid = valid && code != stray; });
  return valid;
}

std::string as_utf8(std::string_view text) {
  std::string result;
  for_each_character(text, [&](char32_t /*code*/, std::string_view bytes) { result += bytes; });
  return result;
}

std::string printable(std::string_view text) {
  std::string result;
  for_each_character(text, [&](char32_t code, std::string_view bytes) {
    const bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    const bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    if (code == '\n' || code == '\t') {
      result += ' ';
    } else {
      result += is_control || reorders ? "?" : bytes;
    }
  });
  return result;
}

std::string without_digits(std::string text) {
  std::erase_if(text, [](char byte) { return byte >= '0' && byte <= '9'; });
  return text;
}

}  // namespace tuned::tune::detail
