#include "tune/search/searcher_driver.hpp"

namespace tuned::tune::detail {

SearcherDriver::Answer SearcherDriver::handle(const Post& post) noexcept {
  Answer answer;
  try {
    for (const Event& event : post.events) hear(event);
    if (post.asks) answer.point = proposer_.propose();
    answer.waits = post.asks && !answer.point && !proposer_.is_exhausted();
    answer.trials_left = proposer_.trials_left();
    answer.has_an_end = proposer_.has_an_end();
    answer.note = proposer_.note();
  } catch (...) {
    answer.failure = std::current_exception();
  }
  return answer;
}

void SearcherDriver::hear(const Event& event) {
  Searcher& searcher = proposer_.searcher();
  if (const auto* report = std::get_if<Report>(&event)) {
    if (!outside_.contains(report->trial_id)) searcher.on_report(*report);
  } else if (const auto* trial = std::get_if<TrialResult>(&event)) {
    if (!outside_.contains(trial->id)) searcher.on_end(*trial);
  } else {
    const auto& [trial_id, params, source, is_outside] = std::get<Started>(event);
    const auto origin = source ? Proposer::Origin::added : Proposer::Origin::proposed;
    if (is_outside) {
      outside_.insert(trial_id);
      return proposer_.on_outside(params, origin);
    }
    proposer_.on_start(params, origin);
    if (source && !outside_.contains(*source)) searcher.on_clone(trial_id, *source);
  }
}

}  // namespace tuned::tune::detail
