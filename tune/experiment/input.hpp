#pragma once

#include "tune/base/rules.hpp"

namespace tuned::tune::detail {

/// The rules that `space` and `options` give, but for the seed and the folder, which storage has
/// the last word on. Throws where they make no sense.
[[nodiscard]] Rules checked_rules(const Space& space, Options options);

}  // namespace tuned::tune::detail
