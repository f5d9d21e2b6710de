#pragma once

#include <chrono>
#include <cstddef>
#include <memory>

#include "net/fd.hpp"
#include "runtime/node/users/public_paths.hpp"

namespace tuned::runtime {

/// The Landlock ruleset with a rule for each file of the owner's large trees. It takes long to
/// build and little time to apply, so jobs share it while those trees stay as they are. It keeps
/// its files on the disk even once they are removed, so it lasts only while it is held. For one
/// thread at a time.
class ListedFiles {
 public:
  using Ruleset = std::shared_ptr<const net::Fd>;

  /// Null where the survey lists none. Throws Error.
  [[nodiscard]] Ruleset ruleset_for(const PublicPaths::Survey& survey);
  /// The last that was given, unless it has been let go.
  [[nodiscard]] Ruleset last() const { return last_.lock(); }

 private:
  std::weak_ptr<const net::Fd> last_;
  std::size_t digest_ = 0;
  std::chrono::steady_clock::time_point built_;
};

}  // namespace tuned::runtime
