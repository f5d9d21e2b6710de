#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

namespace tuned::runtime {

/// What the journal has an entry for. The numbers are stored.
enum class Entry { users = 1, peer, node, scope, group, actor, worker, tunnel, reference = 100 };

using EntryKey = std::pair<Entry, std::string>;
/// Each value is a serialized proto::JournalEntry, or nothing to delete the entry.
using EntryChanges = std::map<EntryKey, std::optional<std::string>>;

}  // namespace tuned::runtime
