#include <algorithm>

#include "tune/search/model/methods.hpp"

namespace tuned::tune::detail {
namespace {

constexpr std::size_t max_drawn_coordinates = 4096;

/// Enough to see each axis vary, but most of the budget is left for the method.
int suitable_initial_trials(const Setup& setup, const Encoding& encoding) {
  const int wanted = std::clamp(2 * static_cast<int>(encoding.size()), 8, 24);
  return setup.num_trials == 0 ? wanted : std::clamp(setup.num_trials / 3, 4, wanted);
}

class MethodSearcher final : public Searcher {
 public:
  MethodSearcher(Setup setup, int initial_trials, const MakeMethod& make)
      : setup_(std::move(setup)),
        encoding_(setup_.space),
        history_(setup_, encoding_),
        initial_trials_(initial_trials > 0 ? initial_trials
                                           : suitable_initial_trials(setup_, encoding_)),
        sobol_(sobol_method(setup_, encoding_)),
        method_(make && encoding_.size() > 0 ? make(setup_, encoding_) : nullptr) {}

  Suggestion suggest(const Request& request) override {
    SuggestContext context(setup_, encoding_, history_, request,
                           Draws(setup_.seed + Draws::mix(times_asked_++), request.trial_id));
    std::optional<Point> point;
    if (method_ && has_enough(context)) point = method_->answer(context);
    if (!point) point = sobol_->answer(context);
    return encoding_.decode(point ? *point : least_flawed(context));
  }

  void on_start(int trial_id, const Params& params) override {
    times_asked_ = 0;
    history_.on_start(trial_id, params);
  }

  void on_report(const Report& report) override { history_.on_report(report); }

  void on_end(const TrialResult& trial) override {
    const std::optional<Sample> sample = history_.on_end(trial);
    if (sample && method_) method_->learn(*sample);
  }

  [[nodiscard]] bool takes_hints() const override { return method_ != nullptr; }

 private:
  [[nodiscard]] bool has_enough(const SuggestContext& context) const {
    if (context.trial_id() < initial_trials_) return false;
    // Half the initial trials' results suffice, or a large cluster would fill with Sobol points.
    int missing = (initial_trials_ + 1) / 2;
    return std::ranges::any_of(context.samples(), [&missing](const Sample& sample) {
      return std::isfinite(sample.cost) && --missing == 0;
    });
  }

  [[nodiscard]] Point least_flawed(SuggestContext& context) const {
    Point best = context.random_point();
    double least = context.flaw(best);
    for (std::size_t left = max_drawn_coordinates / (encoding_.size() + 4); least > 0 && left > 0;
         --left) {
      Point point = context.random_point();
      const double flaw = context.flaw(point);
      if (flaw < least) best = std::move(point);
      least = std::min(least, flaw);
    }
    return best;
  }

  Setup setup_;
  Encoding encoding_;
  History history_;
  int initial_trials_;
  std::unique_ptr<Method> sobol_;
  std::unique_ptr<Method> method_;
  std::uint64_t times_asked_ = 0;  ///< Since the last trial started.
};

}  // namespace

std::unique_ptr<Searcher> searcher_by(const Setup& setup, int initial_trials,
                                      const MakeMethod& make) {
  return std::make_unique<MethodSearcher>(setup, initial_trials, make);
}

}  // namespace tuned::tune::detail
