#pragma once

#include "runtime/head/controllers/teardown.hpp"

namespace tuned::runtime {

/// Builds the head's state from the journal. Throws Error if that is unreadable or inconsistent.
void recover_from_journal(HeadState& state, ReferenceController& references, Teardown& teardown,
                          const std::vector<std::string>& journal);

}  // namespace tuned::runtime
