// Names and values come from users, and may hold any bytes.
#pragma once

#include <string>

#include "runtime/base/text.hpp"

namespace tuned::tune::detail {

using runtime::as_utf8;
using runtime::is_utf8;
using runtime::printable;

/// What `model_1.pt` and `model_20.pt` have in common.
[[nodiscard]] std::string without_digits(std::string text);

}  // namespace tuned::tune::detail
