#pragma once

#include "tune/config/search_file.hpp"

namespace tuned::cli {

/// A warning where the cluster has GPUs, or else this machine, and the search asks for none. Throws
/// where its `env` names a device that its trials would then not see.
[[nodiscard]] std::vector<std::string> check_offered_gpus(const config::Search& search,
                                                          const std::optional<Cluster>& cluster);

}  // namespace tuned::cli
