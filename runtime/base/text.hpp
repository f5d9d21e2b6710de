// UTF-8 text for records and terminals. Names and values come from users, and may hold any bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace tuned {

[[nodiscard]] bool is_utf8(std::string_view text);
[[nodiscard]] std::string encode_utf8(char32_t code);
/// With U+FFFD in place of each byte that is not part of a character.
[[nodiscard]] std::string as_utf8(std::string_view text);
/// Likewise, and with a space or a `?` for each character that a terminal would act on.
[[nodiscard]] std::string printable(std::string_view text);
/// With a name such as `<tab>`, `<U+200B>` or `<0xE9>` for each invisible character and stray byte.
[[nodiscard]] std::string with_invisibles_shown(std::string_view text);
/// In Unicode's composed form (NFC), where an accent joins its letter. Unchanged if not UTF-8.
[[nodiscard]] std::string composed(std::string_view text);
/// How many of a terminal's columns printable text takes.
[[nodiscard]] std::size_t display_width(std::string_view text);
/// Printable, and at most `columns` wide. Where it was cut, it ends with `~`.
[[nodiscard]] std::string clip(std::string_view text, std::size_t columns);
/// Removes all digits, so that `model_1.pt` and `model_20.pt` compare equal.
[[nodiscard]] std::string without_digits(std::string text);
/// A type's name as its source spells it, from that of `typeid`.
[[nodiscard]] std::string demangle(const char* name);
/// Such as "1.5 GiB".
[[nodiscard]] std::string describe_bytes(std::uint64_t bytes);

/// Whether it has the form of the ids of scopes, actors, groups and nodes: 32 hexadecimal digits.
[[nodiscard]] constexpr bool is_id(std::string_view text) {
  return text.size() == 32 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace tuned
