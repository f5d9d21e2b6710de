#include "runtime/client/flow/dependent_work.hpp"

#include <algorithm>
#include <array>

#include "runtime/client/connection/call_limit.hpp"
#include "runtime/client/connection/connection.hpp"
#include "runtime/client/flow/flow.hpp"
#include "runtime/client/flow/stored_results.hpp"

namespace tuned::runtime {
namespace {

constexpr std::size_t max_dependent_work = 1'000'000;
constexpr std::size_t max_dependent_bytes = std::size_t{4} << 30U;

}  // namespace

std::shared_ptr<DependentWork> DependentWork::make(detail::Connection& connection,
                                                   std::shared_ptr<Destination> destination,
                                                   int retries, std::shared_ptr<Recipe> recipe) {
  auto work = std::make_shared<DependentWork>(connection);
  work->destination_ = std::move(destination);
  work->outcome_ = std::make_shared<detail::Outcome>(connection, work);
  work->retries_ = retries;
  work->is_urgent_ = recipe != nullptr;
  work->recipe_ = std::move(recipe);
  return work;
}

std::span<detail::Input> DependentWork::futures() const {
  return arguments_.inputs ? arguments_.inputs->futures : std::span<detail::Input>();
}

void DependentWork::start(detail::Encoded arguments) {
  arguments_ = std::move(arguments);
  Flow& flow = connection_.flow();
  listed_ = flow.open.insert(flow.open.end(), shared_from_this());
  flow.open_bytes += arguments_.bytes.size();
  outcome_->set_work(this);
  outcome_->add_observer(weak_from_this());
  for (const detail::Input& input : futures()) {
    if (!input.outcome->has_ended()) input.outcome->add_observer(weak_from_this());
  }
  destination_->on_held(outcome_);
  if (destination_->is_ordered()) join_lane(call_order());
}

void DependentWork::on_outcome_ended() {
  if (stage_ == Stage::ended) return;
  if (outcome_->has_ended()) return finish();
  if (stage_ == Stage::sent || !check_inputs()) return;
  stage_ = Stage::ready;
  if (is_urgent_) return send();
  if (!lane_) {
    const bool has_queue = connection_.flow().lanes.contains({destination_->key()});
    if (!has_queue && !destination_->congestion()) return send();
    join_lane(0);
  }
  advance_lane();
}

bool DependentWork::check_inputs() {
  bool have_all_ended = true;
  for (detail::Input& input : futures()) {
    std::shared_ptr<detail::Outcome>& outcome = input.outcome;
    while (outcome->has_ended() && outcome->stored() && outcome->stored()->successor) {
      outcome = std::shared_ptr(outcome->stored()->successor);
      if (!outcome->has_ended()) outcome->add_observer(weak_from_this());
    }
    if (!outcome->has_ended()) {
      have_all_ended = false;
    } else if (const Error* error = outcome->error()) {
      outcome_->fail(*error);
      return false;
    }
  }
  const bool is_ready = have_all_ended && !store_large_inputs();
  if (!is_ready) stage_ = Stage::waiting;
  return is_ready;
}

bool DependentWork::store_large_inputs() {
  constexpr std::size_t bytes_to_wrap_a_value = 32;
  std::size_t bytes = arguments_.bytes.size();
  for (const detail::Input& input : futures()) {
    bytes += input.outcome->value().size() + bytes_to_wrap_a_value;
  }
  if (!too_large("arguments", bytes)) return false;
  bool has_any = false;
  for (detail::Input& input : futures()) {
    if (input.outcome->value().size() <= max_small_bytes) continue;
    input.outcome = stored_copy_of(input.outcome);
    input.outcome->add_observer(weak_from_this());
    has_any = true;
  }
  return has_any;
}

bool DependentWork::may_be_sent_again() const {
  return std::ranges::any_of(futures(), [](const detail::Input& input) {
    const std::shared_ptr<StoredResult>& stored = input.outcome->stored();
    return stored && (stored->recipe || stored->object);
  });
}

void DependentWork::join_lane(std::uint64_t order) {
  LaneName name{destination_->key(), order, destination_->call_key()};
  const auto lane = connection_.flow().lanes.try_emplace(std::move(name)).first;
  lane->second.push_back(shared_from_this());
  lane_ = lane;
}

void DependentWork::advance_lane() {
  if (!lane_ || (*lane_)->second.front().get() != this) return;
  const Lanes::iterator lane = *lane_;
  const bool is_ordered = lane->first.order != 0;
  for (; !lane->second.empty(); lane->second.pop_front()) {
    DependentWork& next = *lane->second.front();
    if (!next.outcome_->has_ended()) {
      if (next.stage_ != Stage::ready) return;
      if (const auto oldest = next.destination_->congestion(); oldest && !oldest->has_ended()) {
        next.congestion_ = oldest;
        return oldest->add_observer(next.weak_from_this());
      }
      next.send();
      if (is_ordered && next.may_be_sent_again()) return;
    }
    next.lane_.reset();
  }
  connection_.flow().lanes.erase(lane);
}

void DependentWork::send() {
  stage_ = Stage::sent;
  try {
    destination_->send(fill_in(arguments_), outcome_, retries_);
  } catch (const Error& error) {
    outcome_->fail(error);
  }
  destination_->on_released(outcome_);
}

bool DependentWork::on_lost_argument(const std::string& id) {
  const std::span<detail::Input> inputs = futures();
  const auto lost = std::ranges::find_if(inputs, [&id](const detail::Input& input) {
    return input.outcome->stored() && input.outcome->stored()->ref.id() == id;
  });
  if (lost == inputs.end()) return false;
  StoredResult& result = *lost->outcome->stored();
  // A value that was fetched only after the call was sent comes too late: later calls have passed.
  const bool is_overtaken = destination_->is_ordered() && !lane_;
  const std::shared_ptr<detail::Outcome> successor =
      is_overtaken ? nullptr : connection_.flow().lineage.remake(result);
  if (!successor) {
    outcome_->fail(lost_result(result));
    return true;
  }
  stage_ = Stage::waiting;
  is_urgent_ = true;
  outcome_->set_source(weak_from_this());
  destination_->on_held(outcome_);
  successor->add_observer(weak_from_this());
  return true;
}

void DependentWork::finish() {
  if (std::exchange(stage_, Stage::ended) != Stage::sent) destination_->on_released(outcome_);
  outcome_->set_work(nullptr);
  Flow& flow = connection_.flow();
  flow.open_bytes -= arguments_.bytes.size();
  flow.open.erase(listed_);
  arguments_ = {};  // It may stay in the middle of its lane for long.
  advance_lane();
}

std::string DependentWork::actor() const { return destination_->actor(); }

void DependentWork::add_inputs(std::vector<std::shared_ptr<detail::Outcome>>& inputs) const {
  for (const detail::Input& input : futures()) inputs.push_back(input.outcome);
  if (lane_) inputs.push_back((*lane_)->second.front()->outcome_);
  if (auto oldest = congestion_.lock()) inputs.push_back(std::move(oldest));
}

bool on_lost_argument(DependentWork& work, const std::string& id) {
  return !id.empty() && work.on_lost_argument(id);
}

std::shared_ptr<detail::Outcome> send_when_ready(detail::Connection& connection,
                                                 std::shared_ptr<Destination> destination,
                                                 detail::Encoded arguments, int retries) {
  if (arguments.inputs) {
    for (detail::Input& input : arguments.inputs->futures) {
      input.outcome = bring_to(connection, std::move(input.outcome));
    }
  }
  detail::Connection::Lock lock = connection.lock();
  const Flow& flow = connection.flow();
  // The oldest work may be waiting for this very continuation.
  while ((flow.open.size() >= max_dependent_work || flow.open_bytes >= max_dependent_bytes) &&
         !is_in_continuation()) {
    const std::shared_ptr<detail::Outcome> oldest = flow.open.front()->outcome();
    lock.unlock();
    detail::await_all(std::array{oldest.get()}, {});
    lock.lock();
    notify_observers(connection);
  }
  return start_dependent_work(connection, std::move(destination), std::move(arguments), retries);
}

std::shared_ptr<detail::Outcome> start_dependent_work(detail::Connection& connection,
                                                      std::shared_ptr<Destination> destination,
                                                      detail::Encoded arguments, int retries) {
  const auto work = DependentWork::make(connection, std::move(destination), retries);
  work->start(std::move(arguments));
  work->on_outcome_ended();
  return work->outcome();
}

bool has_earlier_calls(detail::Connection& connection, const void* key, std::string_view call_key) {
  const Lanes& lanes = connection.flow().lanes;
  return !lanes.empty() && lanes.contains({key, call_order(), std::string(call_key)});
}

}  // namespace tuned::runtime
