// What trials run, which may change while an experiment continues.
#pragma once

#include <optional>
#include <string>
#include <tuned/tune/detail/recipe.hpp>
#include <tuned/tune/options.hpp>

#include "tune/proto/tune.pb.h"

namespace tuned::tune::detail {

constexpr int code_version_length = 12;

/// From the bytes of the workers' launch. The system's libraries are left out. It reads files.
[[nodiscard]] proto::Code code_of(const std::string& launch, const Recipe& recipe,
                                  const Options& options);
/// As it may be recorded: no table of known hashes gives away a variable's value.
[[nodiscard]] proto::Code salted(proto::Code code, const std::string& salt);
/// Less the data outside the folder that the run with the code `last` wrote: it differs from what
/// that run found, and has not changed since that run was last active. It looks at the files.
[[nodiscard]] proto::Code without_outputs(const proto::Code& now, const proto::Code& last,
                                          double last_active_s);
/// The start of a hash of all its parts.
[[nodiscard]] std::string version_of(const proto::Code& code);
/// 0 for no limit. Nothing for the code of a record that did not store it.
[[nodiscard]] std::optional<int> max_iterations_of(const proto::Code& code);

/// What may make a trial's value another. A new file, a log, tuned itself and what `before` did not
/// store are no part of it.
struct Change {
  std::string text;        ///< The first few things, in words. Empty where there is no change.
  bool keeps_code = true;  ///< Nothing but `max_iterations` differs, so checkpoints still hold.
};

[[nodiscard]] Change change_between(const proto::Code& before, const proto::Code& now);

/// Whether a trial that failed under `before`, or got a `failure_value`, may now fare otherwise,
/// since a timeout or a rule for failed runs differs.
[[nodiscard]] bool fails_otherwise(const proto::Code& before, const proto::Code& now);

}  // namespace tuned::tune::detail
