#pragma once

#include "tune/experiment/trial/rules.hpp"

namespace tuned::tune::detail {

/// Builds the Rules, except for the seed and the folder, which storage decides. Throws where
/// `space` or `options` is invalid.
[[nodiscard]] Rules checked_rules(const Space& space, Options options);

/// The baseline as a trial gets it. Throws unless it is empty or a point of the space.
[[nodiscard]] Params checked_baseline(const Space& space, const Params& baseline);

}  // namespace tuned::tune::detail
