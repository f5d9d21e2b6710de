// The named numbers in one line of output.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tune/program/arguments/spec.hpp"
#include "tune/program/output/text/numbers.hpp"

namespace re2 {
class RE2;
}

namespace tuned::program {

constexpr std::size_t npos = std::string_view::npos;

struct Pair {
  std::string name;
  Number number{};
  std::string doubt{};      ///< The raw text, where `number` may misread it.
  std::size_t name_at = 0;  ///< In the line.
  std::size_t number_at = 0;
};

[[nodiscard]] bool is_in_a_name(char byte);
[[nodiscard]] std::string_view trimmed(std::string_view text);

/// From `name=value` and `name: value`. A name is one word, unless it is quoted or is one that
/// `reading` asks for.
[[nodiscard]] std::vector<Pair> pairs_in(std::string_view line, const Reading& reading);
/// Where `name` has a sign and then no number. Its `doubt` is the word that stands there.
[[nodiscard]] std::optional<Pair> pair_without_a_number(std::string_view line,
                                                        const std::string& name);
/// Where `name` is followed directly by a number, with no sign between, as in a table.
[[nodiscard]] std::vector<Pair> unsigned_pairs_in(std::string_view line, const std::string& name);
/// A bare number that follows the value of `pair`, as in `0.5 (0.7)` or `0.5 -> 0.4`.
[[nodiscard]] std::optional<Pair> second_value_after(const Pair& pair, std::string_view line);
/// What a user's pattern captures in `line`, if it matches. One with `\n` also sees `heading`,
/// as the line before.
[[nodiscard]] std::optional<Pair> captured(const std::string& name, const re2::RE2& pattern,
                                           std::string_view line, std::string_view heading = {});

}  // namespace tuned::program
