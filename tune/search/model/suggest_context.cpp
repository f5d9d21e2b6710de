#include "tune/search/model/suggest_context.hpp"

#include <algorithm>

namespace tuned::tune::detail {

SuggestContext::SuggestContext(const Setup& setup, const Encoding& encoding, const History& history,
                               const Request& request, Draws draws)
    : setup_(setup),
      encoding_(encoding),
      history_(history),
      trial_id_(request.trial_id),
      given_(encoding.coordinates(request.given)),
      draws_(draws),
      samples_(history.samples()),
      crashes_(encoding, samples_, Draws(draws_.bits(), 0)),
      // Trials that have yet to report may be failing just now.
      tolerance_(crashes_.tolerance() / static_cast<double>(1 + history.silent().size())) {}

const std::vector<Sample>& SuggestContext::ranking() {
  if (!ranking_) {
    ranking_ = samples_;
    const auto order = [](const Sample& sample) { return std::pair(sample.cost, sample.trial_id); };
    std::ranges::sort(*ranking_, {}, order);
    const auto failures = std::ranges::find_if(*ranking_, has_failed);
    if (crashes_.is_pressing()) {
      const auto middling = ranking_->begin() + (failures - ranking_->begin()) / 2;
      std::for_each(failures, ranking_->end(),
                    [cost = middling->cost](Sample& each) { each.cost = cost; });
      std::rotate(std::next(middling), failures, ranking_->end());
    } else {
      ranking_->erase(failures, ranking_->end());
    }
  }
  return *ranking_;
}

void SuggestContext::settle(Point& point) {
  for (std::size_t index = 0; index < point.size(); ++index) {
    const Axis& axis = encoding_[index];
    double& coordinate = point[index];
    if (!encoding_.applies(point, index)) {
      coordinate = idle;
    } else if (is_given(index)) {
      coordinate = given_[index];
    } else {
      coordinate =
          std::isnan(coordinate) ? axis.from_unit(draws_.unit()) : axis.snapped(coordinate);
    }
  }
}

Point SuggestContext::random_point() {
  Point point(encoding_.size(), idle);
  settle(point);
  return point;
}

double SuggestContext::flaw(const Point& point) const {
  if (setup_.space.forbids_any() && setup_.space.forbids(encoding_.decode(point))) return 4;
  if (history_.is_running(point)) return 3;
  if (!setup_.allow_repeats && history_.was_started(point)) return 2;
  const double risk = crashes_.risk(point);
  return risk > tolerance_ ? risk : 0;
}

bool SuggestContext::is_chance_failure(const Sample& sample) const {
  constexpr double least_blamed_risk = 0.35;
  return has_failed(sample) && crashes_.risk(*sample.point) < least_blamed_risk;
}

}  // namespace tuned::tune::detail
