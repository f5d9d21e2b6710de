#pragma once

#include "runtime/head/controllers/reference_controller.hpp"

namespace tuned::runtime {

/// Serializes the journal entry for `key`. Returns nothing if its record is gone.
[[nodiscard]] std::optional<std::string> journal_entry(const HeadState& state,
                                                       const ReferenceController& tracker,
                                                       const EntryKey& key);
[[nodiscard]] EntryChanges all_journal_entries(const HeadState& state,
                                               const ReferenceController& tracker);

}  // namespace tuned::runtime
