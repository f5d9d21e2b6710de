#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <tuned/tune/searcher.hpp>
#include <unordered_set>

#include "tune/search/grid_turns.hpp"
#include "tune/space/combinations.hpp"

namespace tuned::tune::detail {

/// The limit on one experiment's trials, from TUNED_MAX_TRIALS.
[[nodiscard]] std::uint64_t max_trials();

/// `count` as an int. Throws where it is above max_trials().
[[nodiscard]] int checked_num_trials(std::uint64_t count);

/// Whether a searcher has anything to choose: a parameter with several values that is no grid.
[[nodiscard]] bool has_free_parameters(const Space& space);

/// `params` as a trial gets it: with the parameters that have one value, and without those that do
/// not apply. Throws, with a message that starts with `origin`, where it is outside the space.
[[nodiscard]] Params completed_point(const Space& space, Params params, std::string_view origin);

/// Wraps a searcher in the rules that hold for all: the budget, grids, the points to try first, and
/// no point that is forbidden or was tried.
class Proposer {
 public:
  /// Only a trial that was proposed counts towards the budget.
  enum class Origin { proposed, added };

  /// `setup` must outlive it.
  Proposer(const Setup& setup, std::unique_ptr<Searcher> searcher);

  /// The next trial's parameters, or nothing for now. Throws where the searcher leaves the space.
  [[nodiscard]] std::optional<Params> propose();
  /// Likewise with the `given` values. Also nothing where no usable point has them.
  [[nodiscard]] std::optional<Params> propose_with(const Params& given);
  /// Records that the next trial starts, or did in an earlier run.
  void on_start(const Params& params, Origin origin = Origin::proposed);
  /// Likewise for an earlier run's trial that lies outside the space. The searcher is not told.
  void on_outside(const Params& params, Origin origin);

  [[nodiscard]] Searcher& searcher() { return *searcher_; }
  /// How many more it will propose, as far as is known. A baseline that is new to a finished search
  /// still runs, and so does a sweep's first point.
  [[nodiscard]] int trials_left();
  /// False where only max_trials() would end the search.
  [[nodiscard]] bool has_an_end() const { return has_an_end_; }
  [[nodiscard]] bool is_exhausted() { return trials_left() == 0; }
  /// Why there are fewer trials than were asked for, or nothing.
  [[nodiscard]] const std::string& note() const { return note_; }

 private:
  struct First {
    Params point;
    std::uint64_t trials_left = 0;  ///< One for each combination of the grids.
  };

  void add_firsts(const Combinations& grids);
  void end(std::string_view reason);
  void use_up(std::uint64_t combination);
  void count(const Params& params);
  /// A usable point, or why the searcher gives none. Nothing where the request has none left.
  [[nodiscard]] std::optional<Suggestion> answer_to(const Request& request);
  [[nodiscard]] Params with_given(Params params, const Params& given) const;
  [[nodiscard]] bool can_use(const Params& params) const;
  [[nodiscard]] std::optional<Params> any_usable_point(const Params& given);

  const Setup& setup_;
  std::unique_ptr<Searcher> searcher_;
  bool sweeps_;  ///< Whether the searcher leaves all countable parameters to `grid_`.
  Combinations grid_;
  GridTurns turns_{setup_.space, grid_};
  std::deque<First> firsts_;
  bool unique_ = false;                 ///< Whether no point may be tried twice.
  std::optional<Combinations> points_;  ///< All, where they are to be unique and can be counted.
  std::uint64_t first_untried_ = 0;
  std::unordered_set<std::string> tried_;
  bool has_an_end_ = true;
  bool has_ended_ = false;
  int budget_ = 0;                         ///< What `num_samples` asks for.
  std::uint64_t num_points_ = UINT64_MAX;  ///< How many trials the space has room for.
  int proposed_ = 0;
  int next_id_ = 0;
  std::string note_;
  bool owes_baseline_ = false;
};

}  // namespace tuned::tune::detail
