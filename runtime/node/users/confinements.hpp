#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "net/fd.hpp"
#include "runtime/node/host/node_options.hpp"
#include "runtime/node/users/public_paths.hpp"
#include "runtime/node/users/user_folders.hpp"
#include "runtime/process/launcher/spawner.hpp"

namespace tuned::runtime {

/// Caches the Landlock ruleset that has a rule for each file in the node owner's large trees. It is
/// slow to build and quick to apply, so jobs share it while those trees are unchanged. It keeps
/// removed files on the disk, so it is freed once no job holds it. For one thread at a time.
class ListedFiles {
 public:
  using Ruleset = std::shared_ptr<const net::Fd>;

  /// Returns the cached ruleset or builds one. Null if the scan lists no files. Throws Error.
  [[nodiscard]] Ruleset ruleset_for(const PublicPaths::Scan& survey);
  /// The last ruleset that was returned, or null if nobody holds it.
  [[nodiscard]] Ruleset last() const { return last_.lock(); }

 private:
  std::weak_ptr<const net::Fd> last_;
  std::size_t digest_ = 0;
  std::chrono::steady_clock::time_point built_;
};

/// Why this process could not confine a worker, with no full stop. Empty where it could.
[[nodiscard]] std::string why_cannot_confine();
/// Likewise for root, who has to keep users from seeing each other's command lines.
[[nodiscard]] std::string why_cannot_hide_processes();

/// Decides what users' workers may reach on a node without root. For any thread.
class Confinements {
 public:
  /// `folders` must outlive it. Throws `invalid_argument` where a path that the admin allows holds
  /// the node's state or ticket.
  Confinements(const NodeOptions& options, const UserFolders& folders);

  /// For the workers of one scope, as the host's files are now. Makes the user's folders. May take
  /// long, and throws Error.
  [[nodiscard]] Confinement make(const std::string& user,
                                 const std::filesystem::path& scope_folder);
  /// Removes the user's shared memory.
  void forget(const std::string& user) const;
  /// The folder of all users' shared memory, made on demand. To be removed when the node ends.
  [[nodiscard]] const std::filesystem::path& shared_memory() const { return shared_memory_; }

 private:
  using Clock = std::chrono::steady_clock;

  /// Scans the host for the paths that all users may reach. Adds no user's own folders.
  [[nodiscard]] Confinement survey_host();

  const UserFolders& folders_;
  std::filesystem::path shared_memory_;
  std::vector<PathRule> allowed_;
  std::mutex mutex_;  // Guards the rest.
  PublicPaths host_;
  ListedFiles listed_;
  std::shared_ptr<const std::vector<PathRule>> last_rules_;
  bool has_listed_ = false;
  Clock::time_point last_start_;  ///< Callers who asked before this scan began reuse `last_rules_`.
  std::set<std::string> warned_of_;
};

}  // namespace tuned::runtime
