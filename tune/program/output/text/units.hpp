// Units of time, size and rate, as programs print them after a number.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace tuned::program {

struct Quantity {
  double value = 0;
  std::string unit{};
  std::size_t size = 0;  ///< The length of the text after the first number.
};

/// `value` with the unit that `rest` starts with. The further parts of a time such as `1m30s` are
/// added to it. Nothing where `rest` starts with no unit.
[[nodiscard]] std::optional<Quantity> with_unit(double value, std::string_view rest);

/// Nothing where the two measure different things. An empty unit is a plain count.
[[nodiscard]] std::optional<double> converted(double value, std::string_view from,
                                              std::string_view to);

}  // namespace tuned::program
