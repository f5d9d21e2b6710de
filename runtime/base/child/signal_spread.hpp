#pragma once

#include <chrono>

namespace tuned::runtime {

/// A batch system sends SIGTERM to a job's processes one by one. A process that dies of it is
/// reported only after this delay, so that its supervisors have had the signal too.
constexpr std::chrono::milliseconds time_for_a_signal_to_spread{500};

}  // namespace tuned::runtime
