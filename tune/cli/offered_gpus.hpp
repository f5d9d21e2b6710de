#pragma once

#include "tune/config/search_file.hpp"

namespace tuned::cli {

/// Warns where the cluster (without one, this machine) has GPUs and the search asks for none.
/// Throws where the search's `env` names a device that its trials would then not see.
[[nodiscard]] std::vector<std::string> check_offered_gpus(const config::Search& search,
                                                          const std::optional<Cluster>& cluster);

}  // namespace tuned::cli
