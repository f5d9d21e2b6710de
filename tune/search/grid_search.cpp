#include "tune/search/grid_search.hpp"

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
    // Its own count matters only inside a searcher of the user's, which gets no values given.
    Params given = swept_.at(static_cast<std::uint64_t>(trial_id_ - clones_) / grid_size_);
    for (const auto& [name, value] : request.given) given.set(name, value);
    return draws_.point(setup_.space, given);
  }

  void on_clone(int /*trial_id*/, int /*source_id*/) override { ++clones_; }

  [[nodiscard]] std::uint64_t trials_per_sample() const override { return swept_.size(); }

 private:
  Setup setup_;
  detail::Combinations swept_;
  std::uint64_t grid_size_;
  int clones_ = 0;
  int trial_id_ = 0;
  detail::Draws draws_{setup_.seed, trial_id_};
};

}  // namespace

bool detail::is_grid_search(const Searcher& searcher) {
  return dynamic_cast<const GridSearch*>(&searcher) != nullptr;
}

MakeSearcher grid_search() {
  return [](const Setup& setup) { return std::make_unique<GridSearch>(setup); };
}

}  // namespace tuned::tune
