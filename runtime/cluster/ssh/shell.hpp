// Runs scripts on a machine of a cluster file: through ssh, or here.
#pragma once

#include <chrono>
#include <map>
#include <string>

#include "runtime/cluster/cluster_file.hpp"

namespace tuned::cluster {

/// What a script has passed to tuned_say, by key.
using Said = std::map<std::string, std::string>;

class Shell {
 public:
  /// `machine` must outlive it. Each member ends within `time_limit`, or throws Error with why.
  Shell(const Machine& machine, std::chrono::milliseconds time_limit)
      : machine_(machine), time_limit_(time_limit) {}

  Said run(const std::string& script) const;  // NOLINT(modernize-use-nodiscard): some say nothing.
  /// Makes `folder` there, whole or not at all, from a tar archive.
  void unpack(const std::string& archive, const std::string& folder) const;

 private:
  [[nodiscard]] std::string call(const std::string& command, std::string input) const;

  const Machine& machine_;
  std::chrono::milliseconds time_limit_;
};

}  // namespace tuned::cluster
