// Finds a domain's own form of a value that comes from another space, or from another tool.
#pragma once

#include <optional>
#include <string_view>
#include <tuned/tune/space.hpp>

namespace tuned::tune::detail {

/// A number as the domain has it, such as 2 for 2.0, even outside its range. Any other value, and
/// a number that the domain has no form for, stays as it is.
[[nodiscard]] Value as_kind_of(const Domain& domain, const Value& value);

/// Likewise, and a text may spell a number, a boolean, or a listed text in another case.
[[nodiscard]] Value read_as(const Domain& domain, const Value& value);

/// A number, or a text that is nothing but one.
[[nodiscard]] std::optional<double> number_in(const Value& value);

/// Ignores the case of ASCII letters, and whether an accent is a character of its own.
[[nodiscard]] bool is_same_word(std::string_view one, std::string_view other);

}  // namespace tuned::tune::detail
