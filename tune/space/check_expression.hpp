#pragma once

#include <string>

#include "tune/space/expression.hpp"

namespace tuned::tune::detail {

/// Only `forbid` sees the value of `otherwise`.
enum class ExpressionUse { when, forbid };

/// Why `expression` cannot be read, or cannot be what was meant for these domains; or nothing.
[[nodiscard]] std::string expression_fault(const Expression& expression, ExpressionUse use,
                                           const Domains& domains);

}  // namespace tuned::tune::detail
