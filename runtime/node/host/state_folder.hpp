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
  /// The first folder on the way to it, or itself, that users' workers may not enter. They get a
  /// view in which that holds only their own folders. Empty where the way is open.
  std::filesystem::path closed{};
};

/// Makes a temporary one where `options` name none, or one that users' workers cannot be led to.
/// Changes the permissions of no folder that was there before. Throws Error.
[[nodiscard]] StateFolder choose_state_folder(const NodeOptions& options);

/// What keeps workers from running in `folder` now, and what to do about it, with no full stop.
[[nodiscard]] std::optional<std::string> find_fault(const StateFolder& folder);

/// What of `folder` goes when the node does. Waits until the launcher of the node that last used it
/// has removed that one's. Throws Error.
[[nodiscard]] Leftovers claim_leftovers(const StateFolder& folder);

}  // namespace tuned::runtime
