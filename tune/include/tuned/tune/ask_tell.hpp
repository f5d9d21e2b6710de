#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <tuned/tune/searcher.hpp>
#include <vector>

namespace tuned::tune {

struct AskTellOptions {
  Mode mode = Mode::min;
  int num_samples = 0;  ///< As in Options. 0: no end but the limit of an experiment.
  bool allow_repeats = false;
  std::optional<std::uint64_t> seed{};
  MakeSearcher searcher{};  ///< Empty: auto_search().
  /// As in Options. A table has the result in its column "value".
  std::vector<std::filesystem::path> learn_from{};
  std::vector<Objective> objectives{};  ///< In place of `mode` and the name "value".
  std::vector<Constraint> constraints{};
};

/// A search that its user drives, with no cluster, process or file. Any number of trials may be
/// open at once. For one thread at a time. A single value is that of the first objective, which is
/// named "value" where there is none.
class AskTell {
 public:
  struct Ask {
    int trial_id = 0;
    Params params;
  };

  /// Throws where the space or the options make no sense.
  explicit AskTell(const Space& space, const AskTellOptions& options = {});
  AskTell(AskTell&& other) noexcept;
  AskTell& operator=(AskTell&& other) noexcept;
  ~AskTell();

  /// Opens a trial. Nothing once `num_samples` or the space is used up, or while the searcher
  /// waits.
  [[nodiscard]] std::optional<Ask> ask();
  /// Likewise with the `given` values, where they apply: the searcher chooses the others to suit
  /// them. Also nothing where no point with those values is left.
  [[nodiscard]] std::optional<Ask> ask(const Params& given);
  /// Opens one at a point of your own, such as one whose value you know, and gives its id. It does
  /// not count among `num_samples`.
  [[nodiscard]] int add(const Params& params);

  // These throw `invalid_argument` unless the trial is open.

  /// The value after one more iteration. It lets the searcher judge trials that are stopped early.
  void report(int trial_id, double value);
  void report(int trial_id, const Metrics& metrics);
  /// Completes the trial. Throws, and leaves it open, unless it then has every objective.
  void tell(int trial_id, double value);
  void tell(int trial_id, const Metrics& metrics);
  /// Cuts it short, with its last report as its value.
  void stop(int trial_id);
  void fail(int trial_id);

  /// As Results::best().
  [[nodiscard]] TrialResult best() const;
  /// As Results::pareto_front().
  [[nodiscard]] std::vector<TrialResult> pareto_front() const;
  /// By id.
  [[nodiscard]] std::vector<TrialResult> trials() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tuned::tune
