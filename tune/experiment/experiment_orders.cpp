// The part of ExperimentLife that follows a scheduler's orders.
#include <fmt/format.h>

#include <utility>

#include "tune/experiment/experiment_life.hpp"
#include "tune/proto/convert.hpp"

namespace tuned::tune::detail {
namespace {

/// Beyond one for each trial. More in a row mean that next_order() repeats itself.
constexpr std::size_t max_idle_orders = 1'000'000;

}  // namespace

bool ExperimentLife::take_orders(bool is_idle) {
  bool has_followed = false;
  std::size_t ignored = 0;
  while (scheduler_ && !is_ending_) {
    const std::optional<Order> order = scheduler_->next_order({is_idle});
    if (!order) break;
    if (follow(*order)) {
      has_followed = true;
      is_idle = is_idle && order->kind() == Order::Kind::stop && !paused_.empty();
    } else if (++ignored > max_idle_orders + trials_.size()) {
      throw Error(ErrorCode::invalid_argument,
                  "the scheduler's next_order() never runs out. It must give each order once.");
    }
  }
  return has_followed;
}

bool ExperimentLife::follow(const Order& order) {
  if (order.kind() == Order::Kind::end_experiment) {
    end(order.reason().empty() ? "the scheduler ended the experiment." : order.reason(),
        Running::stop);
    return true;
  }
  if (!live_.contains(order.trial_id())) return false;
  if (order.kind() == Order::Kind::clone) return clone(order.trial_id(), order.params());
  return order.kind() == Order::Kind::resume ? resume(order.trial_id()) : stop(order.trial_id());
}

void ExperimentLife::end(std::string reason, Running running) {
  if (std::exchange(is_ending_, true)) return;
  note_ = std::move(reason);
  for (const auto& entry : live_) {
    const bool runs = launched_.contains(entry.first) && !unplaced_.contains(entry.first);
    if (!runs || running == Running::stop) stop(entry.first);
  }
}

bool ExperimentLife::clone(int source_id, const Params& params) {
  const Live& source = live_.at(source_id);
  if (source.phase != Phase::paused) return false;
  const int id = checked_num_trials(trials_.size() + 1) - 1;
  Params point = completed_point(rules_.setup.space, params, "the scheduler ordered a clone with");
  // Storage takes this before any later entry of the source, which could drop the checkpoint.
  proto::Clone& entry = *actions_.entries.emplace_back().mutable_clone();
  *entry.mutable_trial() =
      to_proto(add_trial({.id = id, .params = std::move(point), .cloned_from = source_id}));
  Live& live = live_[id];
  announce_start(id);
  queue_.push_back(id);
  if (!source.checkpoint) {
    actions_.spawn.emplace_back(rules_, entry.trial());
    advice_ = fmt::format("trial {} had no checkpoint to clone, so trial {} began afresh. {}",
                          source_id, id, rules_.trainable.wording.how_to_save);
    return true;
  }
  entry.mutable_trial()->set_newest_checkpoint(source.checkpoint->number());
  *entry.mutable_iteration() = *source.checkpoint;
  entry.mutable_iteration()->set_trial(id);
  actions_.spawn.emplace_back(rules_, entry.trial()).replay(entry.iteration());
  show(entry.iteration(), live);
  live.decision = Decision::proceed;
  return true;
}

void ExperimentLife::pause(int trial_id) {
  Live& live = live_.at(trial_id);
  live.phase = Phase::paused;
  live.paused_at = ++pauses_;
  paused_[live.paused_at] = trial_id;
}

bool ExperimentLife::resume(int trial_id) {
  Live& live = live_.at(trial_id);
  if (live.phase == Phase::launched && live.decision == Decision::pause) {
    return !std::exchange(live.resume_ordered, true);
  }
  if (live.phase != Phase::paused) return false;
  paused_.erase(live.paused_at);
  live.phase = Phase::queued;
  live.decision = Decision::proceed;
  queue_.push_back(trial_id);
  return true;
}

bool ExperimentLife::stop(int trial_id) {
  Live& live = live_.at(trial_id);
  if (std::exchange(live.decision, Decision::stop) == Decision::stop) return false;
  if (live.phase == Phase::paused) paused_.erase(live.paused_at);
  if (live.phase != Phase::launched) live.phase = Phase::stopping;
  actions_.tell.emplace_back(trial_id,
                             event::Decided{.decision = Decision::stop, .is_end = live.is_end});
  return true;
}

}  // namespace tuned::tune::detail
