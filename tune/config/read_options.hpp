// The keys of a search file that are members of tune::Options.
#pragma once

#include <tuned/tune/options.hpp>

#include "runtime/config/field.hpp"

namespace tuned::config {

/// Reads every option but `after_sync`, which is a command.
[[nodiscard]] tune::Options read_options(const Field& root);
/// `keys`, and then those that read_options() reads.
[[nodiscard]] Names with_option_keys(Names keys);

// From a name, or `{name: {its options}}`.

[[nodiscard]] tune::MakeSearcher read_searcher(const Field& field);
[[nodiscard]] tune::MakeScheduler read_scheduler(const Field& field);

}  // namespace tuned::config
