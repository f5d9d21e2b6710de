#pragma once

#include "net/fd.hpp"
#include "tune/program/checkpoints/save_watch.hpp"
#include "tune/trainable/attempt.hpp"

namespace tuned::program {

/// The message for a file that SaveOrder cannot assign to an iteration.
[[nodiscard]] std::string doubt_about(const std::string& file);
/// Throws doubt_about() as an Ambiguity, unless `doubtful_file` is empty.
void require_certain(const std::string& doubtful_file);

/// Recreates `dir`, and moves the contents of `restored` into it.
void make_checkpoint_folder(const std::filesystem::path& dir,
                            const std::optional<std::filesystem::path>& restored);

/// Turns what a program saves in `{checkpoint_dir}` into its trial's checkpoints.
class Checkpoints {
 public:
  /// `dir` is as the program will find it.
  Checkpoints(tune::detail::Attempt& attempt, const std::filesystem::path& dir,
              CheckpointOrder declared);

  [[nodiscard]] SaveOrder& order() { return order_; }
  [[nodiscard]] SaveWatch& watch() { return watch_; }

  [[nodiscard]] bool is_empty() const { return watch_.is_empty(); }
  /// Whether the program has left the restored files unread. Asked before the first copy.
  [[nodiscard]] bool are_unread();
  void on_line(double time_s);

  /// Whether `choice` is a save that storage should get, and does not have yet.
  [[nodiscard]] bool wants(const SaveOrder::Choice& choice) const;
  /// Makes that save the checkpoint of the newest iteration. Throws Ambiguity if it is uncertain.
  void store(const SaveOrder::Choice& choice);
  /// Stores what a successful program has left as the checkpoint of its last iteration.
  void store_what_is_left(double now_s);
  [[nodiscard]] bool has_stored() const { return stored_ > 0; }
  /// Whether the trial's newest iteration has its checkpoint.
  [[nodiscard]] bool is_current() const {
    return stored_iteration_ == attempt_.iteration() && stored_ > 0;
  }

 private:
  void hand_over(int save);

  tune::detail::Attempt& attempt_;
  std::vector<net::Fd> restored_;  ///< Open, since the program may replace them.
  std::optional<bool> are_unread_;
  SaveOrder order_;
  SaveWatch watch_;
  int stored_ = 0;  ///< The save's number.
  int stored_iteration_ = 0;
};

}  // namespace tuned::program
