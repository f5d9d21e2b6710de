#include <tuned/tune/searcher.hpp>

#include "tune/search/draws.hpp"
#include "tune/space/combinations.hpp"

namespace tuned::tune {
namespace {

class GridSearch final : public Searcher {
 public:
  explicit GridSearch(const Setup& setup)
      : setup_(setup),
        swept_(detail::Combinations::of_countables(setup.space)),
        grid_size_(detail::Combinations::of_grids(setup.space).size()) {}

  Suggestion suggest(const Request& request) override {
    Params params = detail::Draws(setup_.seed, request.trial_id).point(setup_.space);
    // The experiment goes through the space's own grids once for each of these combinations.
    const std::uint64_t index = static_cast<std::uint64_t>(request.trial_id) / grid_size_;
    for (const auto& [name, value] : swept_.at(index)) params.set(name, value);
    return params;
  }

  [[nodiscard]] std::uint64_t trials_per_sample() const override { return swept_.size(); }

 private:
  Setup setup_;
  detail::Combinations swept_;
  std::uint64_t grid_size_;
};

}  // namespace

MakeSearcher grid_search() {
  return [](const Setup& setup) { return std::make_unique<GridSearch>(setup); };
}

}  // namespace tuned::tune
