#pragma once

#include <string>
#include <tuned/detail/bridge.hpp>

#include "runtime/base/text.hpp"

namespace tuned::runtime {

/// Such as "Counter::add, of type int (Counter::*)(int)".
[[nodiscard]] std::string describe(const detail::MethodName& method);

}  // namespace tuned::runtime
