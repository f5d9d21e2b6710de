#pragma once

#include "runtime/base/limit.hpp"

namespace tuned::tune::detail {

/// How many seconds a trial that has reached its end gets to write its results and exit.
using runtime::wrap_up_limit;

}  // namespace tuned::tune::detail
