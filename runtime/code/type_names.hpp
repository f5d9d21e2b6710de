#pragma once

#include <string>
#include <tuned/detail/bridge.hpp>

namespace tuned::runtime {

[[nodiscard]] std::string demangle(const char* name);
/// Such as "Counter::add, of type int (Counter::*)(int)".
[[nodiscard]] std::string describe(const detail::MethodName& method);

}  // namespace tuned::runtime
