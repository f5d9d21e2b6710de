#include "runtime/base/text.hpp"

#include <cxxabi.h>
#include <fmt/format.h>
#include <utf8proc.h>

#include <array>
#include <cmath>
#include <cstdlib>
#include <memory>

namespace tuned {
namespace {

using CodePoint = utf8proc_int32_t;
constexpr CodePoint stray_byte = -1;

/// Calls `take` with each character, or `stray_byte`, and its bytes.
template <class Take>
void for_each_character(std::string_view text, const Take& take) {
  while (!text.empty()) {
    CodePoint code = stray_byte;
    const auto read = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                       std::ssize(text), &code);
    const std::size_t size = read > 0 ? static_cast<std::size_t>(read) : 1;
    take(code, text.substr(0, size));
    text.remove_prefix(size);
  }
}

/// Joins what `spell` gives for each character.
template <class Spell>
std::string respelled(std::string_view text, const Spell& spell) {
  std::string result;
  for_each_character(text,
                     [&](CodePoint code, std::string_view bytes) { result += spell(code, bytes); });
  return result;
}

std::size_t width_of(CodePoint code) { return static_cast<std::size_t>(utf8proc_charwidth(code)); }

}  // namespace

bool is_utf8(std::string_view text) { return as_utf8(text) == text; }

std::string encode_utf8(char32_t code) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  return {bytes.data(),
          bytes.data() + utf8proc_encode_char(static_cast<CodePoint>(code), bytes.data())};
}

std::string as_utf8(std::string_view text) {
  return respelled(text, [](CodePoint code, std::string_view bytes) {
    return code == stray_byte ? "\uFFFD" : bytes;
  });
}

std::string printable(std::string_view text) {
  return respelled(text, [](CodePoint code, std::string_view bytes) -> std::string_view {
    if (code == stray_byte) return "\uFFFD";
    if (code == '\n' || code == '\t') return " ";
    const bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return reorders || utf8proc_category(code) == UTF8PROC_CATEGORY_CC ? "?" : bytes;
  });
}

std::string with_invisibles_shown(std::string_view text) {
  return respelled(text, [](CodePoint code, std::string_view bytes) -> std::string {
    if (code == stray_byte) return fmt::format("<0x{:02X}>", static_cast<unsigned char>(bytes[0]));
    if (code == '\t') return "<tab>";
    if (code == 0xa0) return "<no-break space>";
    // These are the separators, the control characters and the format characters.
    const utf8proc_category_t category = utf8proc_category(code);
    const bool is_invisible = category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_CF;
    return is_invisible && code != ' ' ? fmt::format("<U+{:04X}>", code) : std::string(bytes);
  });
}

std::string composed(std::string_view text) {
  utf8proc_uint8_t* bytes = nullptr;
  const auto size =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &bytes,
                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE));
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(bytes, std::free);
  return size < 0 ? std::string(text) : std::string(bytes, bytes + size);
}

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  for_each_character(text,
                     [&](CodePoint code, std::string_view /*bytes*/) { width += width_of(code); });
  return width;
}

std::string clip(std::string_view text, std::size_t columns) {
  std::string whole = printable(text);
  if (display_width(whole) <= columns) return whole;
  std::size_t width = 0;
  const std::string start = respelled(whole, [&](CodePoint code, std::string_view bytes) {
    width += width_of(code);
    return width < columns ? bytes : "";
  });
  return columns > 0 ? start + '~' : "";
}

std::string without_digits(std::string text) {
  std::erase_if(text, [](char byte) { return byte >= '0' && byte <= '9'; });
  return text;
}

std::string demangle(const char* name) {
  const std::unique_ptr<char, void (*)(void*)> plain(
      abi::__cxa_demangle(name, nullptr, nullptr, nullptr), std::free);
  std::string text = plain ? plain.get() : name;
  constexpr std::string_view noise = "(anonymous namespace)::";
  for (std::size_t at = 0; (at = text.find(noise, at)) != std::string::npos;) {
    text.erase(at, noise.size());
  }
  return text;
}

std::string describe_bytes(std::uint64_t bytes) {
  constexpr std::array units{"bytes", "KiB", "MiB", "GiB", "TiB"};
  auto size = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; size >= 1024 && unit + 1 < units.size(); ++unit) size /= 1024;
  return fmt::format("{} {}", std::round(size * 10) / 10, units.at(unit));
}

}  // namespace tuned
