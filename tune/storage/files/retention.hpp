#pragma once

#include <functional>
#include <optional>
#include <set>

#include "tune/proto/tune.pb.h"

namespace tuned::tune::detail {

/// The best `rule.count()` of the checkpoints `saved`, by iteration. `report_at` gives an
/// iteration's report. Those without a value come last, and the newer wins a tie.
[[nodiscard]] std::set<int> best_checkpoints(
    const std::set<int>& saved, const proto::Retention& rule,
    const std::function<std::optional<proto::Iteration>(int)>& report_at);

}  // namespace tuned::tune::detail
