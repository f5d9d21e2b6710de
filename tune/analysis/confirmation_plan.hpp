#pragma once

#include <cstddef>
#include <optional>
#include <tuned/tune/setup.hpp>
#include <vector>

namespace tuned::tune::detail {

/// Decides which fresh runs confirm a search's winner, and what they show.
///
/// The finalists race first. Then their winner and the baseline take turns in the final, and only
/// those runs are reported: the best of several values is too good, however fresh they are. A
/// setting with a failed run is out, and the next finalist takes its place.
class ConfirmationPlan {
 public:
  /// The race or the final.
  struct Phase {
    int runs = 0;               ///< Of each setting.
    std::size_t instances = 0;  ///< How many the runs go round.
  };
  struct Input {
    std::vector<int> finalists{};  ///< Trial ids, the best first, without the baseline.
    std::optional<int> baseline{};
    Phase race{};
    Phase final{};
    Mode mode = Mode::min;
  };
  /// Runs with one `number` share a seed and an instance. The final's numbers follow the race's.
  struct Run {
    int trial_id = 0;
    int number = 0;
  };

  explicit ConfirmationPlan(const Input& input);

  /// Nothing until another run has ended, or for good where none is under way.
  [[nodiscard]] std::optional<Run> next() const;
  void on_start(Run run);
  /// `cost` is as from Setup::cost(), and so infinite for a run that has failed.
  void on_end(Run run, double cost);
  /// Nothing before the end, or where every setting has failed.
  [[nodiscard]] std::optional<Confirmation> result() const;

 private:
  struct Setting {
    int trial_id = 0;
    /// Of each run that has started, and NaN until it ends.
    std::vector<double> race_costs{};
    std::vector<double> final_costs{};
    bool has_failed = false;
    bool is_racing = true;
    std::size_t rounds = 0;  ///< How many of its runs in the race were judged,
    double sum = 0;          ///< and their costs together.
  };

  [[nodiscard]] Setting& setting_of(int trial_id);
  [[nodiscard]] double& cost_of(Run run);
  [[nodiscard]] bool is_race_over() const;
  void judge_rounds();
  /// The finalist that is ahead. Null where all have failed.
  [[nodiscard]] const Setting* leader() const;
  /// The leader and then the baseline, as far as they exist and have not failed.
  [[nodiscard]] std::vector<const Setting*> in_the_final() const;

  Input input_;
  std::vector<Setting> finalists_;
  std::optional<Setting> baseline_;
  std::size_t rounds_ = 0;  ///< Of the race, which have been judged.
};

}  // namespace tuned::tune::detail
