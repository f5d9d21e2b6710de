// Names and values come from users, and may hold any bytes.
#pragma once

#include <string>
#include <string_view>

namespace tuned::tune::detail {

[[nodiscard]] bool is_utf8(std::string_view text);
/// With U+FFFD in place of each byte that is not part of a character.
[[nodiscard]] std::string as_utf8(std::string_view text);
/// Likewise, and with a space or a `?` for each character that a terminal would act on.
[[nodiscard]] std::string printable(std::string_view text);
/// What `model_1.pt` and `model_20.pt` have in common.
[[nodiscard]] std::string without_digits(std::string text);

}  // namespace tuned::tune::detail
