#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <tuned/tune/params.hpp>

#include "tune/proto/attempt.pb.h"

namespace tuned::program {

/// What a program has used so far. Each reading may miss a part, so the highest counts.
struct Usage {
  double cpu_s = 0;
  double peak_memory_bytes = 0;

  /// Reads a child of this process that has not been reaped, with its descendants.
  void read(pid_t pid);
  void read(const rusage& ended);
};

/// Makes the measured `metrics` of one attempt those of the whole trial. Measured from its restart
/// alone, a resumed trial would seem cheap to an objective or a constraint.
void add_earlier_attempts(const tune::proto::Begin& begin, tune::Metrics& metrics);

}  // namespace tuned::program
