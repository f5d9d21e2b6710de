#pragma once

#include "tune/experiment/trial/rules.hpp"

namespace tuned::tune::detail {

/// Builds the Rules, except for the seed and the folder, which storage decides. Throws where
/// `space` or `options` is invalid.
[[nodiscard]] Rules checked_rules(const Space& space, Options options);

}  // namespace tuned::tune::detail
