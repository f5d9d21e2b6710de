#include "tune/storage/transfer/errands.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "runtime/base/files/file_error.hpp"

namespace tuned::tune::detail {
namespace {

/// Each has a thread, a link and a few chunks in memory.
constexpr int max_running_per_node = 8;
constexpr int checks_per_question = 3;

std::optional<Error> fault_of(const std::exception_ptr& thrown) {
  try {
    if (thrown) std::rethrow_exception(thrown);
    return std::nullopt;
  } catch (const std::exception& error) {
    if (const Error* known = classified(error)) return *known;
    if (!errno_of(error)) throw;
    const int number = errno_of(error).value();
    if (number == ENOSPC || number == EDQUOT || number == EROFS || number == EIO) throw;
    // These come of what the trial has made. Any other may pass, as when storage is away.
    const bool is_trials_own = number == ENAMETOOLONG || number == ELOOP || number == EFBIG ||
                               number == EINVAL || number == EILSEQ || number == EISDIR;
    return Error(is_trials_own ? ErrorCode::failed : ErrorCode::unavailable, error.what());
  }
}

/// Whether the errand is over.
bool attempt(const Errands::Errand& errand, const Effort& effort, std::exception_ptr& thrown) {
  try {
    throw_if_stopped(effort.stop);
    return errand.work(effort);
  } catch (...) {
    thrown = std::current_exception();
    return true;
  }
}

}  // namespace

struct Errands::Job {
  Errand errand;
  std::stop_source stop{};
  std::stop_source node_lost{};
  std::exception_ptr thrown{};
};

Errands::~Errands() {
  for (const auto& entry : unfinished_) cancel(entry.first);
}

void Errands::run(Errand errand) {
  if (std::exception_ptr thrown; !is_busy(errand.trial_id) && attempt(errand, {}, thrown)) {
    return errand.then(fault_of(thrown));
  }
  const auto job = std::make_shared<Job>(Job{std::move(errand)});
  unfinished_[job->errand.trial_id].push_back(job);
  Line& line = lines_[job->errand.node];
  line.waiting.push_back(job);
  start_next(line);
}

void Errands::cancel(int trial_id) {
  const auto jobs = unfinished_.find(trial_id);
  if (jobs == unfinished_.end()) return;
  for (const std::shared_ptr<Job>& job : jobs->second) job->stop.request_stop();
}

void Errands::check_nodes() {
  for (auto& entry : lines_) {
    Line& line = entry.second;
    line.busy_checks = line.running > 0 ? line.busy_checks + 1 : 0;
    if (line.busy_checks < checks_per_question || line.is_asking.exchange(true)) continue;
    line.busy_checks = 0;
    std::vector<std::shared_ptr<Job>> jobs;
    for (const auto& trial : unfinished_) {
      std::ranges::copy_if(trial.second, std::back_inserter(jobs),
                           [&](const auto& job) { return job->errand.node == entry.first; });
    }
    crew_.run(std::make_shared<runtime::store::Crew::Lane>(), [&line, jobs = std::move(jobs)] {
      if (!jobs.front()->errand.node->is_alive()) {
        for (const std::shared_ptr<Job>& job : jobs) {
          job->node_lost.request_stop();
          job->stop.request_stop();
        }
      }
      line.is_asking = false;
    });
  }
}

std::vector<Errands::Sequel> Errands::take_sequels() {
  std::vector<std::shared_ptr<Job>> finished;
  {
    const std::lock_guard lock(mutex_);
    finished.swap(finished_);
  }
  std::vector<Sequel> sequels;
  for (const std::shared_ptr<Job>& job : finished) {
    const auto jobs = unfinished_.find(job->errand.trial_id);
    jobs->second.pop_front();
    if (jobs->second.empty()) unfinished_.erase(jobs);
    Line& line = lines_.at(job->errand.node);
    --line.running;
    start_next(line);
    sequels.emplace_back([job] {
      std::optional<Error> fault = fault_of(job->thrown);
      if (fault && job->node_lost.stop_requested()) {
        fault.emplace(ErrorCode::unavailable, "its node was lost.");
      }
      job->errand.then(fault);
    });
  }
  return sequels;
}

bool Errands::await(std::chrono::steady_clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  return !unfinished_.empty() &&
         has_finished_.wait_until(lock, deadline, [this] { return !finished_.empty(); });
}

void Errands::start_next(Line& line) {
  std::erase_if(line.waiting, [&](const std::shared_ptr<Job>& job) {
    if (line.running == max_running_per_node) return false;
    if (unfinished_.at(job->errand.trial_id).front() != job) return false;
    ++line.running;
    crew_.run(std::make_shared<runtime::store::Crew::Lane>(), [this, job] {
      attempt(job->errand, {.may_wait = true, .stop = job->stop.get_token()}, job->thrown);
      {
        const std::lock_guard lock(mutex_);
        finished_.push_back(job);
      }
      has_finished_.notify_one();
      on_finished_();
    });
    return true;
  });
}

}  // namespace tuned::tune::detail
