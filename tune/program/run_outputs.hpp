#pragma once

#include "tune/program/checkpoints/save_watch.hpp"
#include "tune/program/trials.hpp"

namespace tuned::program {

/// The files that one run writes outside its checkpoint. Occasional polls date their saves. Only
/// around what may be the last line is each save copied, so that the files can be rolled back.
class RunOutputs {
 public:
  static constexpr double poll_period_s = 0.25;

  struct Copies {
    explicit Copies(CommandTrial& trial);

    SaveOrder order;
    SaveWatch watch;
  };

  RunOutputs(CommandTrial& trial, Execution& execution) : trial_(trial), execution_(execution) {}

  /// Null unless saves are being copied.
  [[nodiscard]] Copies* copies() { return copies_ ? &*copies_ : nullptr; }
  /// Halts the program for the first copy. `waits`: it reads acknowledgements.
  void start_copying(bool waits);
  void stop_copying() { copies_.reset(); }

  [[nodiscard]] bool is_poll_due() const { return execution_.now_s() >= next_poll_s_; }
  void poll();
  void on_line(double time_s, int iteration, double value);
  /// Assigns the saves seen up to the newest metric line to that line's iteration.
  void date_copies();

  /// Once the program has ended: rolls the files back to `choice`, or puts them in doubt.
  /// `has_gone_on`: it has printed an iteration that does not count.
  void keep(const SaveOrder::Choice& choice, bool has_gone_on);
  /// The same where the time budget has ended it in mid-iteration.
  void keep_at_budget();
  /// After keep(): whether it has written any file since its first line, other than a log by name.
  [[nodiscard]] bool has_saved() const;
  /// After keep(): whether no file that is named as a model was saved in its iterations.
  [[nodiscard]] bool lacks_a_model() const;
  /// After keep() of that `choice`: remarks on a model that is neither the last nor the best.
  void remark_on_an_old_model(const SaveOrder::Choice& choice);

 private:
  struct Line {
    double time_s = 0;
    int iteration = 0;
    double value = 0;
  };

  void note(SaveWatch::Stamps files);
  [[nodiscard]] bool is_a_log(const std::filesystem::path& file) const;
  [[nodiscard]] bool is_a_model(const std::filesystem::path& file) const;
  /// The name of a file, other than a log, that this run has written after `time_s`; or nothing.
  [[nodiscard]] std::string saved_after(double time_s) const;
  /// Notes that the files may be of a later iteration. Throws Ambiguity if the trial is at its end.
  void doubt(const std::string& why);

  CommandTrial& trial_;
  Execution& execution_;
  std::optional<Copies> copies_;
  SaveHistory history_;
  SaveWatch::Stamps files_;
  std::map<std::filesystem::path, double> saved_s_;  ///< When each was last written in this run.
  std::vector<Line> lines_;
  /// The files that are named as models, and their saves, as of date_copies().
  std::map<std::filesystem::path, std::pair<tune::detail::Stamp, double>> models_;
  double next_poll_s_ = poll_period_s;
  /// The newest line that arrived apart from the current one, and so before that was printed.
  double earlier_line_s_ = -HUGE_VAL;
};

}  // namespace tuned::program
