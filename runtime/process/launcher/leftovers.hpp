#pragma once

#include <filesystem>
#include <vector>

#include "net/fd.hpp"

namespace tuned::runtime {

/// What a node's launcher removes when the node ends, even by a crash.
struct Leftovers {
  /// One that ends in "/." is only emptied.
  std::vector<std::filesystem::path> folders{};
  /// If any, the launcher keeps this open until it is done, and with that a lock on it.
  net::Fd lock{};
};

}  // namespace tuned::runtime
