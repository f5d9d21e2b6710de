#pragma once

#include <string>

namespace tuned::testing {

/// Crashes in the function of that name. Built with debugging information, and optimized.
void crash(const std::string& how);
/// Such as "crashes.cpp:12".
[[nodiscard]] std::string place_of_crash(const std::string& how);

}  // namespace tuned::testing
