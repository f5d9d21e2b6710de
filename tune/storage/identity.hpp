#pragma once

#include <string>

#include "tune/proto/tune.pb.h"
#include "tune/terms/rules.hpp"

namespace tuned::tune::detail {

/// Without the shared data.
[[nodiscard]] proto::Identity identity_of(const Rules& rules);

/// The first thing in which they differ, in words; nothing where there is none.
[[nodiscard]] std::string difference(const proto::Identity& recorded,
                                     const proto::Identity& wanted);

/// Likewise, of the space and the shared data alone.
[[nodiscard]] std::string input_difference(const proto::Identity& recorded,
                                           const proto::Identity& wanted);

/// Enough of a Setup for its cost().
[[nodiscard]] Setup ranking_of(const proto::Identity& identity);

}  // namespace tuned::tune::detail
