// The values of parameters, as a search file spells them.
#pragma once

#include <tuned/tune/space.hpp>

#include "runtime/config/field.hpp"
#include "tune/config/listed.hpp"
#include "tune/program/arguments/spec.hpp"

namespace tuned::config {

/// A word of a command. In a list without quotes, YAML takes `{name}` for a map.
[[nodiscard]] std::string word_of(const Field& field);

/// Adds a listed value to `known`, and gives it. It is a number or a boolean where that loses
/// nothing: `007`, `1.10` and `yes` are texts. A list is the text of its words.
tune::Value add_spelling(const Field& field, Listed& known);

/// The value of that domain which `field` names. `known` are its listed values.
[[nodiscard]] tune::Value value_in(const Field& field, const tune::Domain& domain,
                                   const Listed& known);

/// Likewise for a value, a list of them, or a range such as `{above: 3}`.
[[nodiscard]] tune::Domain values_in(const Field& field, const tune::Domain& domain,
                                     const Listed& known);

}  // namespace tuned::config
