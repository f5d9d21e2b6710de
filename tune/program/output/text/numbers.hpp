// Numbers as programs print them.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace tuned::program {

struct Number {
  double value = 0;
  std::size_t size = 0;  ///< The length of its text, unit included.
  std::string unit{};
  /// How far rounding may have moved it. 0 for one as short as `0.8`, which may well be exact.
  double rounding = 0;
};

/// The number at the start of `text`: also `nan`, `inf`, `.5`, `2 million` and Fortran's `1.0D-3`.
[[nodiscard]] std::optional<Number> number_at(std::string_view text);

/// Whether a number with its unit goes on in `rest`, as in `1 day, 2:03:04` or `1 s 200 ms`.
[[nodiscard]] bool has_a_further_part(std::string_view digits, std::string_view rest);

/// Whether `digits` that `rest` follows may well be only a part of what is meant, as in `1,234`,
/// `1.2.3`, `3/4`, `12:30` or `15k`. A percent sign is no such thing.
[[nodiscard]] bool may_go_on(std::string_view digits, std::string_view rest);

}  // namespace tuned::program
