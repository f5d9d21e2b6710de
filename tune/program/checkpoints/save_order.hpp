#pragma once

#include <cmath>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "tune/program/arguments/spec.hpp"
#include "tune/program/checkpoints/halts.hpp"
#include "tune/program/checkpoints/save_history.hpp"

namespace tuned::program {

/// Writes that are less far apart than this are one save.
constexpr double save_gap_s = 0.01;
/// A line may be seen this much later than a write that followed it.
constexpr double latency_s = 5 * save_gap_s;

/// Decides which iteration's state each save of a program holds. Training takes time, so a save
/// belongs to the nearer metric line: the one just before it, or the one just after. A program that
/// waits for each line's acknowledgement needs no timing. Times are on the program's clock.
class SaveOrder {
 public:
  /// The save that holds the state of the current line's iteration.
  struct Choice {
    int save = 0;                 ///< As from on_copied(); 0 for none.
    std::string doubtful_file{};  ///< Set where it could as well be another save.
    double trailed_s = 0;       ///< For how long after the line the program was saving that state.
    bool is_tentative = false;  ///< Far from the line: the next iteration must confirm it.
    bool is_too_quick = false;  ///< There is none, since the halt at the line may have come late.
  };

  explicit SaveOrder(CheckpointOrder declared) : declared_(declared) {}

  /// Begins a save, or extends the one that has no copy yet. If the save proves ambiguous, the
  /// error names `state_file`; with an empty `state_file` it is never ambiguous.
  void on_write(double first_s, double last_s, const std::set<std::string>& files,
                const std::string& state_file);
  /// The file was being written when the watch began, so its next write is no new save.
  void on_found_open(const std::string& file);
  /// Corrects the end of the save that has no copy yet to `time_s`.
  void redate(double time_s);
  /// Marks the open save as complete and copied. Returns its number.
  int on_copied();

  /// Ends the current line's iteration, if any, and starts that of a new metric line.
  void on_line(double time_s);
  /// For a watch that began in mid-run. The saves before the last line of `history` are its own.
  void begin_after(SaveHistory history);
  /// The next iteration showed at `now_s`, and its line is due at `next_line_s`.
  void on_gone_on(double now_s, double next_line_s);
  void on_acknowledged(double time_s) { saved_by_s_ = std::min(saved_by_s_, time_s); }
  /// The program has read an acknowledgement.
  void on_waiting() { waits_ = true; }
  [[nodiscard]] Halts& halts() { return halts_; }

  [[nodiscard]] Choice if_next_line_at(double time_s) const;
  /// Before the next line: a choice once the program has been quiet for long enough.
  [[nodiscard]] Choice if_settled(double now_s) const;
  /// Where no next line will come.
  [[nodiscard]] Choice at_end(double now_s, bool has_crashed) const;
  /// After a successful exit: a file whose last save shows that its earlier saves came after their
  /// metric lines, though they were taken to come before. Otherwise nothing.
  [[nodiscard]] std::string misjudged_file() const;
  /// Whether the program saves by steps, and last did so well before the current line.
  [[nodiscard]] bool has_trained_since_saving() const;

  [[nodiscard]] bool is_saving() const { return !saves_.empty() && saves_.back().number == 0; }
  /// Since the current line or the last write; 0 during a save.
  [[nodiscard]] double quiet_s(double now_s) const;
  /// After this much quiet, a save would be nearer to the next line.
  [[nodiscard]] double time_to_settle_s() const;
  /// Whether the order of saving and printing is known: seen in a whole iteration, or given.
  [[nodiscard]] bool knows_the_order() const;
  /// Whether every save so far came after its metric line.
  [[nodiscard]] bool only_trails() const { return ever_trails() && !waits_ && !leads_; }
  [[nodiscard]] int copies() const { return copies_; }
  /// Whether the copy with this number may still be chosen.
  [[nodiscard]] bool needs(int number) const;

 private:
  enum class Side { after_its_line, before_its_line };

  struct Save {
    double first_s = 0;
    double last_s = 0;
    std::set<std::string> files{};  ///< Without their digits, which count epochs.
    std::string name{};             ///< As for on_write().
    int number = 0;
    bool is_spent = false;  ///< It began in an earlier iteration, so its state is unknown.
  };
  struct Split {
    std::size_t own = 0;  ///< How many of the saves are the current line's.
    Choice choice{};
    std::map<std::string, Side> sides{};
    double training_s = 0;  ///< From the line to a save long before the next line.
    std::vector<Halts::Halt> hidden{};
  };
  /// Where a save lies between two metric lines, not counting the time spent saving.
  struct Place {
    double before_s = 0;
    double after_s = 0;

    [[nodiscard]] double share() const { return before_s / std::max(before_s + after_s, 1e-9); }
    [[nodiscard]] bool is_far(double gap_s) const;
    /// With the training time that halts have hidden before and after that save.
    [[nodiscard]] Place with(const std::vector<Halts::Halt>& hidden, const Save& save) const;
  };

  [[nodiscard]] bool has_a_late_save(const Split& split) const;
  /// For a next line that has come.
  [[nodiscard]] Split split_at_line(double next_line_s) const;
  [[nodiscard]] Split split_at(double next_line_s, std::vector<Halts::Halt> hidden = {}) const;
  [[nodiscard]] Place place_of(std::size_t index, double next_line_s) const;
  [[nodiscard]] bool is_own(std::size_t index, double next_line_s, Split& split) const;
  [[nodiscard]] bool is_saved_again(const Save& save, double next_line_s) const;
  [[nodiscard]] std::optional<double> lead_of_earlier_save(const Save& save,
                                                           const Place& place) const;
  [[nodiscard]] bool seems_own(std::size_t index, double next_line_s, Split& split) const;
  [[nodiscard]] bool trails_steadily(const Save& save, const Place& place) const;
  [[nodiscard]] bool leads_steadily(const Save& save, const Place& place) const;
  [[nodiscard]] bool was_saved_first(const Save& save) const;
  [[nodiscard]] bool is_more_than_a_start(const Split& split, double next_line_s) const;
  [[nodiscard]] bool is_steps_behind(const Save& save) const;
  [[nodiscard]] bool has_side(const Save& save, Side side) const;
  [[nodiscard]] bool ever_trails() const;
  [[nodiscard]] int lines() const { return history_.lines(); }
  [[nodiscard]] double line_s() const { return history_.line_s(); }

  CheckpointOrder declared_;
  std::deque<Save> saves_;
  int copies_ = 0;
  SaveHistory history_;
  double iteration_s_ = 0;        ///< The last iteration's duration; the first includes start-up.
  double saved_by_s_ = INFINITY;  ///< When a program that waits had saved.
  double gone_on_s_ = INFINITY;
  bool waits_ = false;
  bool was_first_save_late_ = false;  ///< The first save came after the first acknowledgement.
  std::string tentative_file_;  ///< Saved well after the first line, and assigned to that line.
  double training_s_ = 0;
  bool leads_ = false;
  bool began_in_mid_run_ = false;  ///< Then it chooses output files, not a checkpoint.
  std::map<std::string, Side> sides_;
  std::set<std::string> unfinished_;
  Halts halts_;
};

}  // namespace tuned::program
