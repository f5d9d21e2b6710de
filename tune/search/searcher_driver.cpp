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
  if (const auto* report = std::get_if<Report>(&event)) return searcher.on_report(*report);
  if (const auto* trial = std::get_if<TrialResult>(&event)) return searcher.on_end(*trial);
  const auto& [trial_id, params, source] = std::get<Started>(event);
  proposer_.on_start(params, source ? Proposer::Origin::added : Proposer::Origin::proposed);
  if (source) searcher.on_clone(trial_id, *source);
}

}  // namespace tuned::tune::detail
