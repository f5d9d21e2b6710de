#include "tune/storage/transfer/transfer_queue.hpp"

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
    // The trial's own files cause these errors. Any other may pass, as when storage is unreachable.
    const bool is_trials_own = number == ENAMETOOLONG || number == ELOOP || number == EFBIG ||
                               number == EINVAL || number == EILSEQ || number == EISDIR;
    return Error(is_trials_own ? ErrorCode::failed : ErrorCode::unavailable, error.what());
  }
}

/// Returns whether the transfer is over.
bool attempt(const TransferQueue::QueuedTransfer& queued, const TransferOptions& effort,
             std::exception_ptr& thrown) {
  try {
    throw_if_stopped(effort.stop);
    return queued.work(effort);
  } catch (...) {
    thrown = std::current_exception();
    return true;
  }
}

}  // namespace

struct TransferQueue::Job {
  QueuedTransfer queued;
  std::stop_source stop{};
  std::stop_source node_lost{};
  std::exception_ptr thrown{};
};

TransferQueue::~TransferQueue() {
  for (const auto& entry : unfinished_) cancel(entry.first);
}

void TransferQueue::run(QueuedTransfer queued) {
  if (std::exception_ptr thrown; !is_busy(queued.trial_id) && attempt(queued, {}, thrown)) {
    return queued.then(fault_of(thrown));
  }
  const auto job = std::make_shared<Job>(Job{std::move(queued)});
  unfinished_[job->queued.trial_id].push_back(job);
  NodeQueue& line = lines_[job->queued.node];
  line.waiting.push_back(job);
  start_next(line);
}

void TransferQueue::cancel(int trial_id) {
  const auto jobs = unfinished_.find(trial_id);
  if (jobs == unfinished_.end()) return;
  for (const std::shared_ptr<Job>& job : jobs->second) job->stop.request_stop();
}

void TransferQueue::check_nodes() {
  for (auto& entry : lines_) {
    NodeQueue& line = entry.second;
    line.busy_checks = line.running > 0 ? line.busy_checks + 1 : 0;
    if (line.busy_checks < checks_per_question || line.is_asking.exchange(true)) continue;
    line.busy_checks = 0;
    std::vector<std::shared_ptr<Job>> jobs;
    for (const auto& trial : unfinished_) {
      std::ranges::copy_if(trial.second, std::back_inserter(jobs),
                           [&](const auto& job) { return job->queued.node == entry.first; });
    }
    thread_pool_.run(std::make_shared<runtime::store::ThreadPool::Strand>(),
                     [&line, jobs = std::move(jobs)] {
                       if (!jobs.front()->queued.node->is_alive()) {
                         for (const std::shared_ptr<Job>& job : jobs) {
                           job->node_lost.request_stop();
                           job->stop.request_stop();
                         }
                       }
                       line.is_asking = false;
                     });
  }
}

std::vector<TransferQueue::Completion> TransferQueue::take_sequels() {
  std::vector<std::shared_ptr<Job>> finished;
  {
    const std::lock_guard lock(mutex_);
    finished.swap(finished_);
  }
  std::vector<Completion> sequels;
  for (const std::shared_ptr<Job>& job : finished) {
    const auto jobs = unfinished_.find(job->queued.trial_id);
    jobs->second.pop_front();
    if (jobs->second.empty()) unfinished_.erase(jobs);
    NodeQueue& line = lines_.at(job->queued.node);
    --line.running;
    start_next(line);
    sequels.emplace_back([job] {
      std::optional<Error> fault = fault_of(job->thrown);
      if (fault && job->node_lost.stop_requested()) {
        fault.emplace(ErrorCode::unavailable, "its node was lost.");
      }
      job->queued.then(fault);
    });
  }
  return sequels;
}

bool TransferQueue::await(std::chrono::steady_clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  return !unfinished_.empty() &&
         has_finished_.wait_until(lock, deadline, [this] { return !finished_.empty(); });
}

void TransferQueue::start_next(NodeQueue& line) {
  std::erase_if(line.waiting, [&](const std::shared_ptr<Job>& job) {
    if (line.running == max_running_per_node) return false;
    if (unfinished_.at(job->queued.trial_id).front() != job) return false;
    ++line.running;
    thread_pool_.run(std::make_shared<runtime::store::ThreadPool::Strand>(), [this, job] {
      attempt(job->queued, {.may_wait = true, .stop = job->stop.get_token()}, job->thrown);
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
