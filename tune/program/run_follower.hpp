#pragma once

#include "tune/program/checkpoints/checkpoints.hpp"
#include "tune/program/output/iterations.hpp"
#include "tune/program/run_outputs.hpp"
#include "tune/program/trials.hpp"

namespace tuned::program {

/// Follows one run of a command: reports its iterations, stores their checkpoints, and once the
/// trial is over, ends the program where it does not end by itself.
class RunFollower {
 public:
  enum class End {
    its_own,  ///< It has succeeded, failed or run out of time, with no iteration to spare.
    stopped,  ///< The trial was over, and its files are those of its last iteration.
    speaks,   ///< It speaks the protocol, so there is no output to follow.
  };

  /// Starts the program. `trial` must outlive it.
  explicit RunFollower(CommandTrial& trial);

  [[nodiscard]] End follow();
  [[nodiscard]] Execution& execution() { return execution_; }
  [[nodiscard]] Checkpoints& checkpoints() { return checkpoints_; }

 private:
  [[nodiscard]] double patience_s();
  [[nodiscard]] bool uses_checkpoints() const;
  [[nodiscard]] bool halts_at_lines();
  /// The trial's, but the program does not run past its line while the experiment is asked.
  [[nodiscard]] Reader::FirstUnit first_unit();
  /// Whether the time_budget may end the program before its next line or soon after.
  [[nodiscard]] bool is_budget_near() const;
  [[nodiscard]] bool may_end_at(int number) const;
  [[nodiscard]] bool may_end_at_a_late_row();
  void go_on();
  void read();
  void look(bool is_at_a_line);
  [[nodiscard]] std::vector<Iteration> take_iterations();
  void report(const Iteration& iteration);
  void report_with_usage(const Iteration& iteration);
  void store_if_settled();
  void acknowledge_if_due();
  [[nodiscard]] bool is_a_line_overdue(double line_s) const;
  [[nodiscard]] bool is_time_to_stop();
  [[nodiscard]] bool has_settled(double most_s);
  /// `next_line_s`: when it has printed an iteration that does not count, if it has.
  End stop(std::optional<double> next_line_s);
  /// For a pause that has missed its iteration's state: a resumed program must not find the files
  /// of a later iteration than its checkpoint's.
  void keep_from_resuming();
  /// Runs the program to its next line or its end, which must confirm a tentative checkpoint.
  void confirm_order(double line_s);
  End on_exit();

  CommandTrial& trial_;
  tune::detail::Attempt& attempt_;
  Checkpoints checkpoints_;
  Iterations iterations_;
  Execution execution_;
  RunOutputs outputs_;
  bool names_the_checkpoint_;
  bool has_printed_ = false;
  bool has_reported_ = false;
  bool holds_acknowledgements_ = false;
  bool waits_ = false;
  std::size_t lines_seen_ = 0;
  double line_s_ = 0;                  ///< When the newest iteration was printed.
  double iteration_s_ = 0;             ///< How long that iteration took.
  std::optional<double> next_line_s_;  ///< Predicted, once the next iteration has begun.
  double next_look_s_ = 0;
  /// Where an earlier trial has gone on past max_iterations: for how long it saved after its line.
  std::optional<double> saves_for_s_;
};

}  // namespace tuned::program
