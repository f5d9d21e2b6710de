#pragma once

#include <string>
#include <tuned/tune/setup.hpp>

#include "tune/proto/tune.pb.h"

namespace tuned::tune::detail {

/// Without the shared data.
[[nodiscard]] proto::Identity identity_of(const Setup& setup);

/// The first difference between the identities, but for their spaces, in words; or nothing.
[[nodiscard]] std::string difference(const proto::Identity& recorded,
                                     const proto::Identity& wanted);

/// Likewise, of the shared data alone.
[[nodiscard]] std::string data_difference(const proto::Identity& recorded,
                                          const proto::Identity& wanted);

/// Likewise, of the spaces alone.
[[nodiscard]] std::string space_difference(const proto::Identity& recorded,
                                           const proto::Identity& wanted);

/// Enough of a Setup for its cost().
[[nodiscard]] Setup ranking_of(const proto::Identity& identity);

}  // namespace tuned::tune::detail
