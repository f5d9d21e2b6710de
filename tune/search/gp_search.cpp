#include "tune/search/gp/steps.hpp"
#include "tune/search/pareto/pareto_searcher.hpp"
#include "tune/space/check.hpp"

namespace tuned::tune {
namespace detail {
namespace {

/// In too many dimensions for a Gaussian process, TPE takes its place.
std::unique_ptr<Method> gp_method(const Setup& /*setup*/, const Encoding& encoding) {
  if (encoding.size() > max_gp_axes) return tpe_method(TpeOptions().candidates);
  return std::make_unique<WideStep>(WideStep::Options{});
}

}  // namespace
}  // namespace detail

MakeSearcher gp(GpOptions options) {
  return [options](const Setup& setup) {
    detail::check_setting("gp", "initial_trials", options.initial_trials, 0);
    return detail::searcher_for_all_goals(setup, options.initial_trials,
                                          detail::ParetoMethod::hypervolume, detail::gp_method);
  };
}

}  // namespace tuned::tune
