#include "tune/experiment/experiment.hpp"

#include <caf/actor_system.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/send.hpp>
#include <chrono>
#include <unordered_map>

#include "net/loop.hpp"
#include "runtime/proto/convert.hpp"
#include "runtime/remote/log.hpp"
#include "runtime/remote/proxy.hpp"
#include "tune/experiment/experiment_life.hpp"
#include "tune/experiment/halt_timer.hpp"
#include "tune/experiment/signal_watch.hpp"
#include "tune/experiment/trial_actor.hpp"
#include "tune/schedule/stop_rules.hpp"
#include "tune/storage/storage_actor.hpp"

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tuned::tune::detail::Desk::Answer)

namespace tuned::tune::detail {
namespace {

using Clock = net::AwakeClock;
using Seconds = std::chrono::duration<double>;

/// Entries that nobody waits for go to storage together: at this size, or at the next tick.
constexpr int max_unsent_entries = 256;
constexpr std::chrono::milliseconds tick_period{100};

bool is_awaited(const proto::Entry& entry) {
  if (entry.has_start()) return entry.start().iteration() > 0;
  return !entry.has_create() && !entry.has_iteration();
}

template <class Make>
auto make(const Make& maker, const Setup& setup, const std::string& option) {
  auto made = maker(setup);
  if (made) return made;
  throw Error(ErrorCode::invalid_argument, "the option " + option + " made a null pointer.");
}

/// So that a slow suggestion holds up no report.
struct SearcherThread {
  std::optional<Desk> desk;
  net::LoopThread thread{"tuned-searcher"};
};

/// Starts when it is given its storage.
class ExperimentActor final : public caf::event_based_actor {
 public:
  ExperimentActor(caf::actor_config& config, Brief* brief, Inbox* inbox, SearcherThread* searcher)
      : event_based_actor(config), brief_(*brief), inbox_(*inbox), searcher_(*searcher) {}

  caf::behavior make_behavior() override {
    set_down_handler([this](const caf::down_msg& down) {
      fail(Error(ErrorCode::unavailable, "the program that keeps the results is gone: " +
                                             runtime::down_reason(down.reason)));
      finish();
    });
    return {
        [this](Desk::Answer& answer) {
          guard([&] { carry_out(life_->on_answer(std::move(answer))); });
        },
        [this](const caf::actor& storage) { start(storage); },
        [this](proto::FromStorage& message) {
          if (message.has_failure()) fail(runtime::from_proto(message.failure()));
          guard([&] { on_storage(message); });
          if (message.closed()) finish();
        },
        [this](FromTrial& message) { guard([&] { on_trial(message); }); },
        [this](caf::ok_atom /*synced*/, int trial_id) { guard([&] { on_synced(trial_id); }); },
        [this](caf::tick_atom /*tick*/) { guard([this] { on_tick(); }); },
        [this](caf::close_atom /*close*/) { fail(Error(ErrorCode::cancelled, "interrupted")); },
    };
  }

  void on_exit() override {
    const std::optional<Error> failure = runtime::handler_failure(fail_state());
    if (!failure) return;
    fail(*failure);
    finish();
  }

 private:
  void start(const caf::actor& storage) {
    storage_ = storage;
    if (is_proxy(storage, *this)) monitor(storage);
    *unsent_.add_entries()->mutable_open() = brief_.open;
    flush();
    delayed_anon_send(this, tick_period, caf::tick_atom::value);
  }

  /// Searchers and schedulers are users' code, and may throw anything.
  template <class Work>
  void guard(const Work& work) {
    try {
      if (!is_closing_) work();
    } catch (...) {
      if (!outcome_.failure) outcome_.failure = std::current_exception();
      close();
    }
  }

  void on_storage(proto::FromStorage& message) {
    if (message.has_opened()) on_opened(message.opened());
    if (message.has_stage()) on_stage(message.stage());
    if (message.echo() && unshown_) inbox_.put(*std::exchange(unshown_, {}));
    if (message.has_history()) carry_out(life_->on_history(message.history()));
    for (proto::Receipt& receipt : *message.mutable_receipts()) {
      const int trial_id = receipt.trial();
      tell(trial_id, std::move(receipt));
    }
  }

  void on_opened(const proto::Opened& opened) {
    Rules& rules = brief_.rules;
    rules.dir = opened.dir();
    rules.max_log_bytes = opened.max_log_bytes();
    for (const proto::Convention& known : opened.conventions()) brief_.conventions->propose(known);
    rules.setup.seed = rules.options.seed.value_or(opened.seed());
    searcher_.desk.emplace(rules.setup, make(rules.options.searcher, rules.setup, "searcher"));
    scheduler_ = under_stop_rules(rules.options.scheduler);
    brief_.on_opened(rules.dir);
    opened_at_ = Clock::now();
    if (const double end_s = timer_.emplace(rules, opened.seconds()).trials_end_s();
        end_s < longest_timer_s) {
      brief_.trials_end_at = opened_at_ + std::chrono::ceil<Clock::duration>(Seconds(end_s));
    }
  }

  [[nodiscard]] std::unique_ptr<Scheduler> under_stop_rules(const MakeScheduler& inner) const {
    const MakeScheduler maker = with_stop_rules(brief_.rules.options.stop, inner);
    return maker ? make(maker, brief_.rules.setup, "scheduler") : nullptr;
  }

  void on_stage(const proto::Stage& stage) {
    for (const std::string& warning : stage.warnings()) runtime::log().warn("{}", warning);
    rerun_ = stage.has_rerun() ? std::optional(stage.rerun()) : std::nullopt;
    life_.emplace(brief_.rules,
                  rerun_ ? under_stop_rules(stop_at(stage.stop_at())) : std::move(scheduler_),
                  rerun_);
    is_over_ = false;
    if (halt_) carry_out(life_->on_halt(*halt_, false));
    halt_if_due();
  }

  /// Once the trials of a stage have ended, and the hook has seen them.
  void end_stage() {
    if (!rerun_ || !is_finished(life_->trials().at(static_cast<std::size_t>(*rerun_)).state)) {
      return close();
    }
    unsent_.add_entries()->set_next_stage(true);
    flush();
  }

  void halt_if_due() {
    if (!timer_ || is_over_) return;
    const auto due =
        timer_->at(Seconds(Clock::now() - opened_at_).count(), SignalWatch::count() > 0);
    if (!due) return;
    halt_ = due->why;
    outcome_.is_interrupted = due->why == Halt::interrupted;
    carry_out(life_->on_halt(due->why, due->at_once));
  }

  void on_trial(FromTrial& message) {
    halt_if_due();  // First, so that nothing takes the place of a trial that ended for the budget.
    for (News& news : message.news) {
      carry_out(life_->on_news(message.trial_id, std::move(news)));
    }
  }

  void on_tick() {
    if (SignalWatch::count() > 1) {
      outcome_.is_interrupted = true;
      return close();
    }
    halt_if_due();
    if (is_closing_) return;
    // A person is shown only what the record has.
    if (life_ && !brief_.rules.options.quiet && !unshown_) {
      unshown_ = life_->progress();
      unsent_.add_entries()->set_echo(true);
    }
    flush();
    delayed_anon_send(this, tick_period, caf::tick_atom::value);
  }

  void carry_out(ExperimentLife::Actions actions) {
    if (is_closing_ || is_over_) return;
    bool is_urgent = false;
    for (proto::Entry& entry : actions.entries) {
      is_urgent = is_urgent || is_awaited(entry);
      *unsent_.add_entries() = std::move(entry);
    }
    if (is_urgent || unsent_.entries_size() >= max_unsent_entries) flush();
    if (actions.post) {
      searcher_.thread.loop().post(
          [&desk = *searcher_.desk, self = address(), post = *std::move(actions.post)] {
            caf::anon_send(caf::actor_cast<caf::actor>(self), desk.handle(post));
          });
    }
    for (TrialLife& life : actions.spawn) {
      const int trial_id = life.id();
      trials_[trial_id] = spawn_trial(this, brief_, std::move(life));
    }
    for (auto& [trial_id, event] : actions.tell) tell(trial_id, std::move(event));
    if (const std::optional<int> finished = actions.finished_trial) {
      trials_.erase(*finished);
      actions.unsynced.push_back(*finished);
    }
    if (brief_.rules.options.after_sync) {
      for (const int id : actions.unsynced)
        inbox_.put(life_->trials().at(static_cast<std::size_t>(id)));
      hooks_owed_ += actions.unsynced.size();
    }
    is_over_ = actions.is_over;
    if (is_over_ && hooks_owed_ == 0) end_stage();
  }

  void on_synced(int trial_id) {
    unsent_.add_entries()->set_synced(trial_id);
    flush();
    if (--hooks_owed_ == 0 && is_over_) end_stage();
  }

  void tell(int trial_id, TrialEvent event) {
    const auto trial = trials_.find(trial_id);
    if (trial != trials_.end()) send(trial->second, ToTrial{std::move(event)});
  }

  void flush() {
    if (unsent_.entries_size() > 0) caf::anon_send(storage_, std::exchange(unsent_, {}));
  }

  void fail(const Error& error) {
    if (!outcome_.failure) outcome_.failure = std::make_exception_ptr(error);
    close();
  }

  void close() {
    if (std::exchange(is_closing_, true)) return;
    for (const auto& entry : std::exchange(trials_, {})) {
      send_exit(entry.second, caf::exit_reason::user_shutdown);
    }
    // A second signal does not wait for an upload that keeps failing.
    unsent_.add_entries()->mutable_close()->set_failed(outcome_.failure != nullptr ||
                                                       SignalWatch::count() > 1);
    flush();
  }

  void finish() {
    if (life_) {
      outcome_.dir = brief_.rules.dir;
      outcome_.note = life_->note();
      outcome_.progress = life_->progress();
      outcome_.trials = std::move(life_->trials());
    }
    life_.reset();
    storage_ = nullptr;
    inbox_.put(std::move(outcome_));
    quit();
  }

  Brief& brief_;
  Inbox& inbox_;
  SearcherThread& searcher_;
  caf::actor storage_;
  proto::ToStorage unsent_;
  std::unique_ptr<Scheduler> scheduler_;  ///< Until the last stage takes it.
  std::optional<int> rerun_;              ///< As in the current proto::Stage.
  std::optional<ExperimentLife> life_;    ///< Of the current stage.
  std::optional<Halt> halt_;
  std::optional<HaltTimer> timer_;
  Clock::time_point opened_at_;
  std::optional<Progress> unshown_;
  std::unordered_map<int, caf::actor> trials_;
  std::size_t hooks_owed_ = 0;
  bool is_over_ = false;
  bool is_closing_ = false;
  Outcome outcome_;
};

}  // namespace

/// In this order, so that each thread has ended before what its actors use.
struct Experiment::Parts {
  explicit Parts(Brief given) : brief(std::move(given)) {}

  Brief brief;
  runtime::ActorThread thread{"tuned-trials"};
  SearcherThread searcher;
  std::optional<StorageLink> storage;
  caf::actor actor;
};

Experiment::Experiment(const tuned::detail::Context& context, Brief brief, Inbox& inbox)
    : parts_(std::make_unique<Parts>(std::move(brief))) {
  Parts& parts = *parts_;
  parts.thread.call([&] {
    parts.actor =
        parts.thread.system().spawn<ExperimentActor>(&parts.brief, &inbox, &parts.searcher);
    caf::anon_send(parts.actor, parts.storage.emplace(context, parts.actor).actor());
  });
}

Experiment::~Experiment() {
  parts_->searcher.thread.join();
  parts_->storage->disconnect();
  parts_->thread.finish();
}

void Experiment::on_synced(int trial_id) {
  caf::anon_send(parts_->actor, caf::ok_atom::value, trial_id);
}

void Experiment::interrupt() { caf::anon_send(parts_->actor, caf::close_atom::value); }

}  // namespace tuned::tune::detail
