#include <fmt/format.h>

#include <algorithm>
#include <tuned/tune/setup.hpp>

#include "tune/analysis/confirmation.hpp"
#include "tune/analysis/failures.hpp"
#include "tune/analysis/front.hpp"
#include "tune/analysis/shortfall.hpp"
#include "tune/analysis/winner.hpp"

namespace tuned::tune {

TrialResult Results::best() const {
  if (!setup_) throw Error(ErrorCode::not_found, "no trial has run.");
  const Setup& setup = *setup_;
  if (confirmation_ && detail::finds_no_winner(confirmation_))
    throw Error(ErrorCode::not_found, detail::confirmation_text(*confirmation_, setup.metric));
  if (const auto best = detail::winner_of(trials_, setup, confirmation_)) {
    const std::string refusal = detail::refusal_of(dir_, best->id, best->cut_short);
    if (refusal.empty()) return *best;
    throw Error(ErrorCode::not_found, refusal);
  }
  if (const std::string shortfall = detail::Shortfall(setup, trials_).text(); !shortfall.empty())
    throw Error(ErrorCode::not_found, shortfall);
  std::string why = detail::commonest_error(trials_);
  if (std::ranges::any_of(trials_, &TrialResult::outside)) {
    why += why.empty() ? "" : "\n";
    why +=
        "The trials outside the space do not count. A larger num_samples adds new ones, if untried "
        "points are left.";
  } else if (!std::ranges::all_of(trials_, &TrialResult::ranked)) {
    why += why.empty() ? "" : "\n";
    why += "The trials from before a change count only with the option accept_earlier.";
  }
  if (why.empty() && setup.score == Score::full) why = "Only a trial that has completed counts.";
  if (trials_.empty()) why = "No trial has run.";
  throw Error(ErrorCode::not_found, fmt::format("no trial gave a finite \"{}\".{}{}", setup.metric,
                                                why.empty() ? "" : " ", why));
}

std::vector<TrialResult> Results::pareto_front() const {
  return setup_ ? detail::certain_front_of(trials_, *setup_, dir_) : std::vector<TrialResult>();
}

std::optional<Confirmation> Results::confirmation() const {
  return detail::finds_no_winner(confirmation_) ? std::nullopt : confirmation_;
}

}  // namespace tuned::tune
