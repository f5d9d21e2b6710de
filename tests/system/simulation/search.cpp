#include "tests/system/simulation/search.hpp"

#include <tuned/tune.hpp>

#include "runtime/proto/convert.hpp"
#include "tests/tune/experiment/simulation.hpp"

namespace tuned::simulation {
namespace {

namespace event = tune::detail::event;
using proto::ToHead;
using tune::detail::Cause;
using tune::detail::ExperimentLife;
using tune::detail::TrialLife;

constexpr int seconds_until_cut_off = 10;

/// Each value depends on all that came before, so a wrong checkpoint shows.
std::uint64_t trained(std::uint64_t weights, int trial) {
  return (weights * 31 + static_cast<std::uint64_t>(trial) + 7) % 9973;
}

}  // namespace

void Folder::check(bool may_have_lost_work) const {
  require(std::ssize(record.trials) == setup.num_trials, "every trial is run");
  std::map<int, std::pair<int, std::uint64_t>> reached;
  int rows = 0;
  for (const auto& event : record.events) {
    if (!event.has_iteration()) continue;
    auto& [number, weights] = reached[event.iteration().trial()];
    weights = trained(weights, event.iteration().trial());
    require(event.iteration().number() == ++number &&
                event.iteration().metrics(0).value() == static_cast<double>(weights),
            "each result is there once", "A trial's rows are not those of an unbroken run.");
    ++rows;
  }
  for (const tune::proto::TrialRow& row : record.trials) {
    const auto state = static_cast<tune::TrialState>(row.state());
    require(has_scheduler
                ? state == tune::TrialState::completed || state == tune::TrialState::stopped
                : row.iteration() == setup.max_iterations,
            "every trial is run", row.error());
    require(row.iteration() == reached[row.id()].first, "each result is there once",
            "A trial's score is not of its last row.");
    const auto shown = seen.find(row.id());
    require(shown == seen.end() || shown->second == row.SerializeAsString(),
            "a result that was seen is kept");
  }
  require(may_have_lost_work || iterations_run == rows,
          "restarts of the head, draining and preemption lose no work");
}

Search::Search(World& world, const std::string& user, Folder& folder)
    : Program(world, user),
      folder_(folder),
      rules_{.setup = folder.setup,
             .options = {.max_failures = 1000, .stop = {.same_failures = 0}}},
      driver_(rules_.setup, tune::random_search()(rules_.setup)),
      life_(rules_, folder.has_scheduler ? tune::hyperband()(rules_.setup) : nullptr) {}

void Search::open_experiment() {
  ToHead message;
  message.mutable_open_scope()->set_id(scope_ = new_id());
  message.mutable_open_scope()->set_parent(job());
  message.mutable_open_scope()->set_holds_names(true);
  make(runtime::Entry::scope, scope_, message);
  if (!folder_.record.trials.empty()) world().count("a search is continued");
  carry_out(life_.on_history(folder_.record.history()));
}

void Search::act() {
  if (scope_.empty()) return open_experiment();
  if (post_ && world().one_in(2)) {
    carry_out(life_.on_answer(driver_.handle(*std::exchange(post_, {}))));
  }
  for (; !entries_.empty() && !world().one_in(4); entries_.pop_front()) store(entries_.front());
  std::vector<int> ids(trials_.size());
  std::ranges::transform(trials_, ids.begin(), [](const auto& entry) { return entry.first; });
  for (const int id : ids) {
    for (int steps = 3; steps > 0 && trials_.contains(id) && !has_ended(); --steps) {
      step(id, trials_.at(id));
    }
  }
  if (is_over_ && entries_.empty()) leave();
}

void Search::step(int id, Trial& trial) {
  const int roll = world().below(7);
  if (roll < 3 && !trial.inbox.empty()) {
    tune::detail::TrialEvent next = std::move(trial.inbox.front());
    trial.inbox.pop_front();
    carry_out(id, trial, trial.life.on(std::move(next)));
  } else if (roll < 6 && !trial.outbox.empty()) {
    tune::detail::News news = std::move(trial.outbox.front());
    trial.outbox.pop_front();
    if (std::holds_alternative<tune::detail::news::Refused>(news)) {
      require(is_excused(), "no scope touches another", "A trial was refused.");
      world().excuse_lost_work();
      return end();
    }
    carry_out(life_.on_news(id, std::move(news)));
  } else if (roll == 6 && trial.session && trial.session->begin) {
    train(id, trial);
  }
}

/// It saves at every other iteration, and when it is told to return.
void Search::train(int id, Trial& trial) {
  Session& session = *trial.session;
  const Worker* worker = world().worker(session.worker);
  const int done = session.begin->iteration();
  const tune::proto::Verdict& verdict = session.verdict;
  if (worker == nullptr || worker->has_crashed) return;
  if (verdict.decided() < done || verdict.stored() < session.saved) return;
  if (session.is_returning || done == rules_.setup.max_iterations) {
    return end_session(trial, Cause::returned);
  }
  event::Heard heard{session.attempt, {}};
  if (verdict.decision() != 0 || (verdict.leave() && done > 0)) {
    session.is_returning = true;
    heard.message.set_obeyed(verdict.decision());
    heard.message.set_left(verdict.decision() == 0);
    if (heard.message.left()) world().count("a trial leaves");
    if (session.saved < done) heard.message.set_checkpoint(done);
  } else {
    ++folder_.iterations_run;
    session.begin->set_iteration(done + 1);
    session.weights = trained(session.weights, id);
    heard = tune::detail::reported(session.attempt, done + 1, static_cast<double>(session.weights),
                                   done % 2 == 1);
    heard.message.set_wants_decision(true);
    heard.message.set_can_save(true);
  }
  if (heard.message.checkpoint() > 0) {
    trial.checkpoints[session.saved = heard.message.checkpoint()] = session.weights;
  }
  trial.inbox.emplace_back(std::move(heard));
}

void Search::store(const tune::proto::Entry& entry) {
  const int id = entry.start().trial() + entry.secure().trial() + entry.conclude().trial().id();
  std::optional<tune::proto::Receipt> receipt = tune::detail::receipt_for(entry);
  if (entry.secure().has_checkpoint()) {
    const Trial& trial = trials_.at(id);
    if (world().capacities().contains(trial.node)) {
      const int iteration = entry.secure().iteration();
      folder_.checkpoints[{id, iteration}] = trial.checkpoints.at(iteration);
    } else {
      *receipt->mutable_fault() = runtime::failure(ErrorCode::unavailable, "its node is gone.");
    }
  }
  if (!receipt || !receipt->has_fault()) folder_.record.store(entry);
  if (receipt && trials_.contains(id)) trials_.at(id).inbox.emplace_back(*receipt);
}

void Search::carry_out(const ExperimentLife::Actions& actions) {
  entries_.insert(entries_.end(), actions.entries.begin(), actions.entries.end());
  for (const TrialLife& life : actions.spawn) trials_.emplace(life.id(), Trial{life});
  for (const auto& [id, event] : actions.tell) trials_.at(id).inbox.push_back(event);
  if (const std::optional<int> id = actions.finished_trial) {
    const tune::proto::TrialRow& row = folder_.record.row_of(*id);
    require(tune::detail::is_finished(static_cast<tune::TrialState>(row.state())) &&
                folder_.seen.emplace(*id, row.SerializeAsString()).second,
            "a result that was seen is kept", "It was shown before it was stored, or twice.");
    trials_.erase(*id);
  }
  if (actions.post) post_ = actions.post;
  is_over_ = is_over_ || actions.is_over;
}

void Search::carry_out(int id, Trial& trial, const TrialLife::Actions& actions) {
  if (actions.close_session && trial.session) close_session(trial, !trial.session->begin);
  if (actions.open_session) open_session(id, trial, *actions.open_session);
  if (trial.session) {
    if (actions.begin) begin(id, trial, *actions.begin);
    if (actions.verdict) trial.session->verdict = *actions.verdict;
    if (actions.can_leave) {
      ToHead message;
      message.set_can_leave(trial.session->lease);
      tell(message);
    }
  }
  trial.outbox.insert(trial.outbox.end(), actions.news.begin(), actions.news.end());
}

void Search::open_session(int id, Trial& trial, int attempt) {
  require(!folder_.seen.contains(id), "a finished trial is not run again");
  const Session& session = trial.session.emplace(Session{attempt, new_id(), new_id(), new_id()});
  ToHead message;
  message.mutable_open_scope()->set_id(session.scope);
  message.mutable_open_scope()->set_parent(scope_);
  message.mutable_open_scope()->set_group(session.group);
  make(runtime::Entry::scope, session.scope, message);
  proto::Reserve& reserve = *message.mutable_reserve();
  reserve.set_id(session.group);
  reserve.set_scope(session.scope);
  reserve.set_strategy(static_cast<int>(Strategy::spread));
  for (const runtime::Amounts& bundle : folder_.bundles) *reserve.add_bundles() = to_proto(bundle);
  make(runtime::Entry::group, session.group, message);
  proto::RequestLease& request = *message.mutable_request_lease();
  request.set_id(session.lease);
  request.set_owner(scope_);
  *request.mutable_demand() = demand(session.scope, folder_.bundles.front());
  request.mutable_demand()->mutable_placement()->set_group(session.group);
  request.mutable_demand()->mutable_placement()->set_bundle(0);
  tell(message);
}

void Search::begin(int id, Trial& trial, const tune::proto::Begin& begin) {
  Session& session = *trial.session;
  session.begin = begin;
  session.saved = begin.iteration();
  session.verdict.set_decided(session.saved);
  session.verdict.set_stored(session.saved);
  if (session.saved > 0) {
    const auto checkpoint = folder_.checkpoints.find({id, session.saved});
    require(checkpoint != folder_.checkpoints.end(), "a trial restarts from a whole checkpoint");
    session.weights = checkpoint->second;
    world().count("a checkpoint is restored");
  }
  if (Worker* worker = world().worker(session.worker); worker != nullptr && !worker->is_ending) {
    require(worker->order.identity().scope() == scope_, "no scope touches another",
            "It was given another's worker.");
    world().occupy(*worker, folder_.bundles.front());
    trial.node = worker->node;
  }
}

void Search::close_session(Trial& trial, bool is_idle) {
  const Session session = *std::exchange(trial.session, {});
  if (Worker* worker = world().worker(session.worker); worker != nullptr && is_idle) {
    worker->uses.reset();
  }
  unfollow(session.lease);
  let_go(session.scope);
  let_go(session.group);
  ToHead message;
  message.mutable_return_lease()->set_id(session.lease);
  message.mutable_return_lease()->set_kill(!is_idle || world().one_in(2));
  tell(message);
  message.set_close_scope(session.scope);
  tell(message);
}

void Search::end_session(Trial& trial, Cause cause) {
  const Session session = *trial.session;
  close_session(trial, cause == Cause::returned);
  trial.inbox.emplace_back(tune::detail::ended(session.attempt, cause));
  if (cause == Cause::returned || !session.begin) return;
  // A worker that has been given up may still be running.
  const int next = session.begin->iteration() + 1;
  trial.inbox.emplace_back(tune::detail::reported(session.attempt, next, -1, true));
}

void Search::on_state(const proto::FromHead& message) {
  const proto::LeaseState& state = message.lease_state();
  const auto entry = std::ranges::find_if(trials_, [&state](const auto& trial) {
    return trial.second.session && trial.second.session->lease == state.id();
  });
  if (entry == trials_.end()) return;
  Trial& trial = entry->second;
  Session& session = *trial.session;
  if (state.has_placed() && !std::exchange(session.is_placed, true)) {
    trial.inbox.emplace_back(event::Placed{session.attempt});
  } else if (state.has_granted() && session.worker.empty()) {
    session.worker = state.granted().id();
    trial.inbox.emplace_back(event::Ready{session.attempt, {}});
  } else if (state.has_recalled()) {
    trial.inbox.emplace_back(event::AskedToLeave{session.attempt});
  } else if (state.has_ended()) {
    const std::string& why = state.ended().failure().message();
    require(!why.starts_with("was told") || is_excused(), "no scope touches another", why);
    if (why.starts_with("was moved")) world().count("a broken group gives way");
    end_session(trial, state.ended().node_lost() ? Cause::node_lost : Cause::failed);
  } else if (state.has_refused()) {
    end_session(trial, Cause::refused);
  }
}

void Search::on_second() {
  Program::on_second();
  for (auto& [id, trial] : trials_) {
    if (!trial.session || trial.session->worker.empty()) continue;
    if (world().worker(trial.session->worker) != nullptr) continue;
    if (++trial.session->gone_for_s > seconds_until_cut_off) end_session(trial, Cause::cut_off);
  }
}

}  // namespace tuned::simulation
