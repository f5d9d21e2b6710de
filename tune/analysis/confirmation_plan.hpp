#pragma once

#include <cstddef>
#include <optional>
#include <tuned/tune/setup.hpp>
#include <vector>

#include "tune/analysis/run_totals.hpp"

namespace tuned::tune::detail {

/// Decides which fresh runs confirm a search's winner, and what they show.
///
/// The finalists race first. Then their winner and the baseline take turns in the final, and only
/// those runs are reported: the best of several values is too good, however fresh they are. A
/// setting is out after a failed run, or where its means in the race or the final break a
/// constraint. The next finalist then takes its place, and after those the reserves.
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
    std::vector<Constraint> constraints{};
    std::vector<int> reserves{};  ///< Like `finalists`, but they do not race.
    bool baseline_wins_a_tie = true;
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
  void on_end(Run run, double cost, const Metrics& metrics = {});
  /// Nothing before the end, or where every setting has failed. Where all are out and one of them
  /// broke a constraint, its trial is `no_winner`.
  [[nodiscard]] std::optional<Confirmation> result() const;

 private:
  /// One setting's runs that have ended, in the race or in the final.
  struct Totals {
    int runs = 0;
    RunTotals metrics{};
  };

  struct Setting {
    int trial_id = 0;
    /// Of each run that has started, and NaN until it ends.
    std::vector<double> race_costs{};
    std::vector<double> final_costs{};
    bool is_out = false;
    bool is_racing = true;
    std::size_t rounds = 0;  ///< How many of its runs in the race were judged,
    double sum = 0;          ///< and their costs together.
    Totals race_totals{};
    Totals final_totals{};
  };

  [[nodiscard]] Setting& setting_of(int trial_id);
  [[nodiscard]] double& cost_of(Run run);
  [[nodiscard]] bool is_race_over() const;
  [[nodiscard]] bool breaks_a_constraint(const Totals& totals) const;
  void judge_rounds();
  /// The finalist that is ahead. Null where all are out.
  [[nodiscard]] const Setting* leader() const;
  /// The leader and then the baseline, as far as they exist and are not out.
  [[nodiscard]] std::vector<const Setting*> in_the_final() const;

  Input input_;
  std::vector<Setting> finalists_;
  std::optional<Setting> baseline_;
  std::size_t rounds_ = 0;  ///< Of the race, which have been judged.
  bool has_seen_a_breach_ = false;
};

}  // namespace tuned::tune::detail
