#pragma once

#include "runtime/base/limit.hpp"

namespace tuned::tune::detail {

/// How many seconds a trial that has reached its end gets to write its results and exit.
constexpr runtime::Limit wrap_up_limit{"TUNED_MAX_WRAP_UP_S", 1800, 31'536'000};

}  // namespace tuned::tune::detail
