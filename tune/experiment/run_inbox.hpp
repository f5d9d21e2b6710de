#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <variant>
#include <vector>

#include "tune/experiment/progress/progress.hpp"
#include "tune/experiment/trial/conventions.hpp"

namespace tuned::tune::detail {

/// An experiment's last message. Its trials have ended, and its storage is closed.
struct RunResult {
  std::exception_ptr failure;
  bool is_interrupted = false;
  std::filesystem::path dir;
  std::vector<TrialResult> trials;
  std::string note;
  std::string trials_note;  ///< The convention `note_key`.
  Progress progress;
  std::optional<Confirmation> confirmation;
};

/// The trials have ended, and the experiment keeps its folder until Experiment::on_confirmed().
struct SearchEnd {
  std::filesystem::path dir;
  std::vector<TrialResult> trials;
  Conventions conventions;
  Progress progress;
};

/// The queue from an experiment to the thread of run(): finished trials for `after_sync`, the
/// newest Progress, perhaps a SearchEnd, and at last the RunResult.
class RunInbox {
 public:
  using Item = std::variant<TrialResult, Progress, RunResult, SearchEnd>;

  void put(Item item) {
    const std::scoped_lock lock(mutex_);
    // Progress jumps the queue, so that slow `after_sync` calls do not make the display stale.
    if (!std::holds_alternative<Progress>(item)) {
      items_.push_back(std::move(item));
    } else if (!items_.empty() && std::holds_alternative<Progress>(items_.front())) {
      items_.front() = std::move(item);
    } else {
      items_.push_front(std::move(item));
    }
    filled_.notify_one();
  }

  [[nodiscard]] Item take() {
    std::unique_lock lock(mutex_);
    filled_.wait(lock, [this] { return !items_.empty(); });
    Item item = std::move(items_.front());
    items_.pop_front();
    return item;
  }

 private:
  std::mutex mutex_;
  std::condition_variable filled_;
  std::deque<Item> items_;
};

}  // namespace tuned::tune::detail
