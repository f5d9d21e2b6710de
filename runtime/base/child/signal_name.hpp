#pragma once

#include <string>

namespace tuned::runtime {

/// Such as "SIGSEGV", or "signal 40" for one without a name.
[[nodiscard]] std::string signal_name(int signal);

}  // namespace tuned::runtime
