#pragma once

#include <string>
#include <vector>

#include "tune/proto/tune.pb.h"
#include "tune/terms/rules.hpp"

namespace tuned::tune::detail {

[[nodiscard]] proto::Identity identity_of(const Rules& rules,
                                          const std::vector<std::string>& shared_hashes);

/// The first thing in which they differ, in words; nothing where there is none.
[[nodiscard]] std::string difference(const proto::Identity& recorded,
                                     const proto::Identity& wanted);

/// How difference() words a change of the value at `index`.
[[nodiscard]] std::string changed_shared_value(int index);

/// Enough of a Setup for its cost().
[[nodiscard]] Setup ranking_of(const proto::Identity& identity);

}  // namespace tuned::tune::detail
