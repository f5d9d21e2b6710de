#pragma once

#include <chrono>
#include <cstddef>
#include <memory>

#include "net/fd.hpp"
#include "runtime/node/users/public_paths.hpp"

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

}  // namespace tuned::runtime
