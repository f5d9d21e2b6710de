#pragma once

#include <chrono>

namespace tuned::runtime {

/// A batch system sends SIGTERM to each of a job's processes in turn. One that dies of it is
/// reported only after this long, when those above it know that it was not the only one.
constexpr std::chrono::milliseconds time_for_a_signal_to_spread{500};

}  // namespace tuned::runtime
