// Where a node keeps its files, and whether workers of other Unix users can get there.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "runtime/node/host/node_options.hpp"
#include "runtime/process/launcher/leftovers.hpp"

namespace tuned::runtime {

struct StateFolder {
  std::filesystem::path path;
  bool is_temporary = false;
  /// The first folder along `path` that users' workers may not enter, or empty. Workers get a mount
  /// over it that shows only their own folders.
  std::filesystem::path closed{};
};

/// Makes a temporary folder if `options` name none, or one that users' workers cannot reach.
/// Changes the permissions of no existing folder. Throws Error.
[[nodiscard]] StateFolder choose_state_folder(const NodeOptions& options);

/// What keeps workers from running in `folder` now, and what to do about it, with no full stop.
[[nodiscard]] std::optional<std::string> find_fault(const StateFolder& folder);

/// Locks and returns the parts of `folder` to remove when the node ends. First waits for the
/// previous node's launcher to finish its own cleanup. Throws Error.
[[nodiscard]] Leftovers claim_leftovers(const StateFolder& folder);

}  // namespace tuned::runtime
