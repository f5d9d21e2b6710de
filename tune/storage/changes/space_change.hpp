// Decides what the trials of an earlier space are in the space with which an experiment continues.
#pragma once

#include <tuned/tune/space.hpp>

#include "tune/proto/tune.pb.h"

namespace tuned::tune::detail {

/// Gives each trial the values that Domain::earlier() says it had, and marks those that lie outside
/// `space`, or that it forbids. Throws, with the line to add, where it cannot tell what a trial had
/// or would have now.
[[nodiscard]] proto::PlacedTrials place_in(const Space& space, const proto::PlacedTrials& earlier);

}  // namespace tuned::tune::detail
