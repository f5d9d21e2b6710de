// Splits and joins command lines by a shell's quoting rules. No shell runs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tuned {

using Words = std::vector<std::string>;

/// Throws `invalid_argument` for an open quote, and for what only a shell could do, such as `|`.
[[nodiscard]] Words split_words(std::string_view line);
/// A line that a shell would split into `words`.
[[nodiscard]] std::string quoted_line(const Words& words);

}  // namespace tuned
