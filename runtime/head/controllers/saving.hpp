#pragma once

#include "runtime/head/controllers/reference_tracker.hpp"

namespace tuned::runtime {

/// The journal's entry for `key`. Nothing where what it stands for has ended.
[[nodiscard]] std::optional<std::string> journal_entry(const HeadState& state,
                                                       const ReferenceTracker& tracker,
                                                       const EntryKey& key);
[[nodiscard]] EntryChanges all_journal_entries(const HeadState& state,
                                               const ReferenceTracker& tracker);

}  // namespace tuned::runtime
