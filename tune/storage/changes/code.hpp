// Fingerprints the code that trials run, which may change while an experiment continues.
#pragma once

#include <optional>
#include <string>
#include <tuned/tune/detail/recipe.hpp>
#include <tuned/tune/options.hpp>

#include "tune/proto/tune.pb.h"

namespace tuned::tune::detail {

constexpr int code_version_length = 12;

/// Builds the fingerprint from the workers' `launch`, without system libraries. Reads files.
[[nodiscard]] proto::Code code_of(const std::string& launch, const Recipe& recipe,
                                  const Options& options);
/// Salts the hashes for the record, so that no lookup table reveals a variable's value.
[[nodiscard]] proto::Code salted(proto::Code code, const std::string& salt);
/// `now` without the outside data that the run with the code `last` wrote: files that differ from
/// what that run found, and have not changed since it was last active. Reads the files.
[[nodiscard]] proto::Code without_outputs(const proto::Code& now, const proto::Code& last,
                                          double last_active_s);
/// The start of a hash of all its parts.
[[nodiscard]] std::string version_of(const proto::Code& code);
/// 0 for no limit. Nothing for the code of a record that did not store it.
[[nodiscard]] std::optional<int> max_iterations_of(const proto::Code& code);

/// A difference in code that may alter a trial's value. New files, logs, tuned itself and what
/// `before` did not store do not count.
struct Change {
  std::string text;        ///< The first few differences, in words. Empty where there is no change.
  bool keeps_code = true;  ///< Nothing but `max_iterations` differs, so checkpoints still hold.
};

[[nodiscard]] Change change_between(const proto::Code& before, const proto::Code& now);

/// Whether a trial that failed under `before`, or got a `failure_value`, may now fare otherwise,
/// since a timeout or a rule for failed runs differs.
[[nodiscard]] bool fails_otherwise(const proto::Code& before, const proto::Code& now);

}  // namespace tuned::tune::detail
