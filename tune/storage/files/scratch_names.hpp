#pragma once

#include <string>

namespace tuned::tune::detail {

/// Where one attempt keeps its files, relative to the experiment's folder on the node. They lie
/// side by side, so that no name is taken from the trial's own folder.
class ScratchNames {
 public:
  ScratchNames(int trial_id, int attempt)
      : stem_("trial-" + std::to_string(trial_id) + "-" + std::to_string(attempt)) {}

  /// Encloses the trial's working directory. Remains after the attempt only if the worker died.
  [[nodiscard]] std::string nest() const { return stem_ + ".nest"; }
  /// The previous attempt's files, before they are moved into the working directory.
  [[nodiscard]] std::string earlier() const { return stem_ + ".earlier"; }
  /// The outputs that storage collects when the attempt ends.
  [[nodiscard]] const std::string& dir() const { return stem_; }
  [[nodiscard]] std::string stdout_log() const { return stem_ + ".stdout"; }
  [[nodiscard]] std::string stderr_log() const { return stem_ + ".stderr"; }
  [[nodiscard]] std::string restored() const { return stem_ + ".restored"; }
  /// A new checkpoint. One at a time: the worker waits until storage has taken it.
  [[nodiscard]] std::string saved() const { return stem_ + ".saved"; }
  /// Copies of a command's files, which the worker removes again.
  [[nodiscard]] std::string copies_of(const std::string& what) const { return stem_ + '.' + what; }

 private:
  std::string stem_;
};

}  // namespace tuned::tune::detail
