#include <algorithm>
#include <optional>
#include <tuned/tune/searchers.hpp>

#include "tune/space/combinations.hpp"
#include "tune/space/draws.hpp"

namespace tuned::tune {
namespace {

class GridSearch final : public Searcher {
 public:
  explicit GridSearch(const Setup& setup)
      : setup_(setup),
        swept_(detail::Combinations::of_countables(setup.space)),
        grid_size_(detail::Combinations::of_grids(setup.space).size()) {}

  Suggestion suggest(const Request& request) override {
    if (request.trial_id != trial_id_) {
      trial_id_ = request.trial_id;
      draws_ = detail::Draws(setup_.seed, trial_id_);
    }
    const std::uint64_t place = place_of(request.trial_id);
    Params given = swept_.at(place);
    // The baseline has run in the place of another point, which now gets the baseline's.
    if (baseline_place_ && place < swept_.size() && agrees_with_baseline(given) &&
        agrees_with_baseline(request.given))
      given = swept_.at(*baseline_place_);
    for (const auto& [name, value] : request.given) given.set(name, value);
    return draws_.point(setup_.space, given);
  }

  void on_start(int trial_id, const Params& params) override {
    if (!baseline_place_ && params == setup_.baseline) baseline_place_ = place_of(trial_id);
  }

  void on_clone(int /*trial_id*/, int /*source_id*/) override { ++clones_; }

  [[nodiscard]] std::uint64_t trials_per_sample() const override { return swept_.size(); }

 private:
  /// The experiment goes through the space's own grids once for each swept combination.
  [[nodiscard]] std::uint64_t place_of(int trial_id) const {
    const std::uint64_t round = static_cast<std::uint64_t>(trial_id - clones_) / grid_size_;
    return round - std::min<std::uint64_t>(round, setup_.space.first_points().size());
  }

  [[nodiscard]] bool agrees_with_baseline(const Params& part) const {
    return std::ranges::all_of(part, [this](const Params::Entry& entry) {
      return !setup_.baseline.contains(entry.first) ||
             setup_.baseline.at(entry.first) == entry.second;
    });
  }

  Setup setup_;
  detail::Combinations swept_;
  std::uint64_t grid_size_;
  std::optional<std::uint64_t> baseline_place_;
  int clones_ = 0;
  int trial_id_ = 0;
  detail::Draws draws_{setup_.seed, trial_id_};
};

}  // namespace

MakeSearcher grid_search() {
  return [](const Setup& setup) { return std::make_unique<GridSearch>(setup); };
}

}  // namespace tuned::tune
