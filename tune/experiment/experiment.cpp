#include "tune/experiment/experiment.hpp"

#include <caf/actor_system.hpp>
#include <caf/send.hpp>
#include <caf/typed_event_based_actor.hpp>
#include <chrono>
#include <unordered_map>

#include "net/loop.hpp"
#include "runtime/actor/proxy.hpp"
#include "runtime/base/log.hpp"
#include "runtime/proto/convert.hpp"
#include "tune/experiment/experiment_life.hpp"
#include "tune/experiment/signal_watch.hpp"
#include "tune/experiment/stop_rules.hpp"
#include "tune/experiment/trial/halt_timer.hpp"
#include "tune/experiment/trial/trial_actor.hpp"
#include "tune/storage/changes/space_change.hpp"
#include "tune/storage/database/confirmation_json.hpp"
#include "tune/storage/sources/sources.hpp"
#include "tune/storage/storage_actor.hpp"

namespace tuned::tune::detail {

/// Runs the searcher, so that a slow suggestion holds up no report.
struct SearcherThread {
  std::shared_ptr<const Rules> rules;  ///< For `driver`.
  std::optional<SearcherDriver> driver;
  net::LoopThread thread{"tuned-searcher"};
};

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

class ExperimentActor final : public ExperimentHandle::base {
 public:
  ExperimentActor(caf::actor_config& config, const ExperimentContext* experiment_context,
                  Rules rules, RunInbox* inbox, SearcherThread* searcher)
      : typed_event_based_actor(config),
        context_{.experiment_context = experiment_context,
                 .rules = std::make_shared<const Rules>(std::move(rules))},
        inbox_(*inbox),
        searcher_(*searcher) {}

  behavior_type make_behavior() override {
    set_down_handler([this](const caf::down_msg& down) {
      fail(Error(ErrorCode::unavailable, "the program that keeps the results is gone: " +
                                             runtime::down_reason(down.reason)));
      finish();
    });
    return {
        [this](proto::FromStorage& message) {
          if (message.has_failure()) fail(runtime::from_proto(message.failure()));
          guard([&] { on_storage(message); });
          if (message.closed()) finish();
        },
        [this](StartAtom /*start*/, const StorageHandle& storage) { start(storage); },
        [this](SyncedAtom /*synced*/, int trial_id) { guard([&] { on_synced(trial_id); }); },
        [this](InterruptAtom /*interrupt*/) { fail(Error(ErrorCode::cancelled, "interrupted")); },
        [this](ConfirmedAtom /*confirmed*/, const std::string& json) { on_confirmed(json); },
        [this](NewsAtom /*news*/, int trial_id, std::vector<News>& news) {
          guard([&] { on_news(trial_id, news); });
        },
        [this](ProposeAtom /*propose*/, int trial_id, int attempt,
               const proto::Convention& proposal) {
          guard([&] { on_proposal(trial_id, attempt, proposal); });
        },
        [this](SuggestionAtom /*suggestion*/, SearcherDriver::Answer& answer) {
          guard([&] { carry_out(life_->on_answer(std::move(answer))); });
        },
        [this](ProgressAtom /*progress*/) { guard([this] { on_tick(); }); },
    };
  }

  void on_exit() override {
    const std::optional<Error> failure = runtime::handler_failure(fail_state());
    if (!failure) return;
    fail(*failure);
    finish();
  }

 private:
  [[nodiscard]] const Rules& rules() const { return *context_.rules; }

  void start(const StorageHandle& storage) {
    storage_ = storage;
    if (is_proxy(*storage, *this)) monitor(storage);
    *unsent_.add_entries()->mutable_open() = context_.experiment_context->open;
    flush();
    delayed_anon_send(this, tick_period, ProgressAtom::value);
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
    if (message.has_to_place()) open_with(place_in(rules().setup.space, message.to_place()));
    if (message.has_opened()) on_opened(message.opened());
    if (message.has_stage()) on_stage(message.stage());
    if (message.echo() && unshown_) inbox_.put(*std::exchange(unshown_, {}));
    if (message.has_history()) carry_out(life_->on_history(message.history()));
    for (proto::Receipt& receipt : *message.mutable_receipts()) {
      const int trial_id = receipt.trial();
      tell(trial_id, EventAtom::value, TrialEvent(std::move(receipt)));
    }
  }

  void open_with(proto::PlacedTrials placed) {
    proto::Open& open = *unsent_.add_entries()->mutable_open() = context_.experiment_context->open;
    *open.mutable_placed() = std::move(placed);
    flush();
  }

  void on_opened(const proto::Opened& opened) {
    Rules complete = rules();
    complete.dir = opened.dir();
    complete.max_log_bytes = opened.max_log_bytes();
    complete.setup.seed = complete.options.seed.value_or(opened.seed());
    context_.rules = searcher_.rules = std::make_shared<const Rules>(std::move(complete));
    for (const proto::Convention& known : opened.conventions()) context_.conventions.propose(known);
    searcher_.driver.emplace(rules().setup, learning_from_outside(opened, rules().setup,
                                                                  make(rules().options.searcher,
                                                                       rules().setup, "searcher")));
    scheduler_ = under_stop_rules(rules().options.scheduler);
    context_.experiment_context->on_opened(rules().dir);
    opened_at_ = Clock::now();
    if (const double end_s = timer_.emplace(rules(), opened.seconds()).trials_end_s();
        end_s < longest_timer_s) {
      context_.end_at = opened_at_ + std::chrono::ceil<Clock::duration>(Seconds(end_s));
    }
  }

  [[nodiscard]] std::unique_ptr<Scheduler> under_stop_rules(const MakeScheduler& inner) const {
    const MakeScheduler maker = with_stop_rules(rules().options.stop, inner);
    return maker ? make(maker, rules().setup, "scheduler") : nullptr;
  }

  void on_stage(const proto::Stage& stage) {
    for (const std::string& warning : stage.warnings()) runtime::log().warn("{}", warning);
    rerun_ = stage.has_rerun() ? std::optional(stage.rerun()) : std::nullopt;
    life_.emplace(rules(),
                  rerun_ ? under_stop_rules(stop_at(stage.stop_at())) : std::move(scheduler_),
                  rerun_);
    is_over_ = false;
    if (halt_) carry_out(life_->on_halt(*halt_, false));
    halt_if_due();
  }

  /// Called once a stage's trials have ended, and `after_sync` has seen them.
  void end_stage() {
    if (halt_ == Halt::failures) return close();
    if (!rerun_ && context_.experiment_context->awaits_confirmation && !outcome_.is_interrupted) {
      return inbox_.put(
          SearchEnd{rules().dir, life_->trials(), context_.conventions, life_->progress()});
    }
    if (!rerun_ || !is_finished(life_->trials().at(static_cast<std::size_t>(*rerun_)).state)) {
      return close();
    }
    unsent_.add_entries()->set_next_stage(true);
    flush();
  }

  void on_confirmed(const std::string& json) {
    if (!is_closing_) unsent_.add_entries()->set_confirmation(json);
    close();
  }

  [[nodiscard]] double now_s() const { return Seconds(Clock::now() - opened_at_).count(); }

  void halt_if_due() {
    if (!timer_ || is_over_) return;
    const auto due = timer_->at(now_s(), SignalWatch::count() > 0);
    if (!due) return;
    halt_ = due->why;
    outcome_.is_interrupted = due->why == Halt::interrupted;
    carry_out(life_->on_halt(due->why, due->at_once));
  }

  void on_news(int trial_id, std::vector<News>& news) {
    halt_if_due();  // First, so that no new trial replaces one that the budget ended.
    for (News& item : news) carry_out(life_->on_news(trial_id, std::move(item)));
  }

  void on_proposal(int trial_id, int attempt, const proto::Convention& proposal) {
    if (context_.conventions.propose(proposal)) {
      if (proposal.is_recorded()) {
        *unsent_.add_entries()->mutable_convention() = proposal;
        flush();
      }
      for (const auto& entry : trials_) send(entry.second, AnnounceAtom::value, proposal);
    }
    tell(trial_id, AgreedAtom::value, attempt, context_.conventions.at(proposal.key()));
  }

  void on_tick() {
    if (SignalWatch::count() > 1) {
      outcome_.is_interrupted = true;
      return close();
    }
    halt_if_due();
    if (is_closing_) return;
    // Progress is shown only once storage has recorded it.
    if (life_ && !rules().options.quiet && !unshown_) {
      unshown_ = life_->progress();
      unsent_.add_entries()->set_echo(true);
    }
    flush();
    delayed_anon_send(this, tick_period, ProgressAtom::value);
  }

  void carry_out(ExperimentLife::Actions actions) {
    if (is_closing_ || is_over_) return;
    for (const std::string& warning : actions.warnings) runtime::log().warn("{}", warning);
    if (actions.halt && timer_) timer_->begin(halt_.emplace(*actions.halt), now_s());
    bool is_urgent = false;
    for (proto::Entry& entry : actions.entries) {
      is_urgent = is_urgent || is_awaited(entry);
      *unsent_.add_entries() = std::move(entry);
    }
    if (is_urgent || unsent_.entries_size() >= max_unsent_entries) flush();
    if (actions.post) {
      searcher_.thread.loop().post(
          [&driver = *searcher_.driver, self = address(), post = *std::move(actions.post)] {
            caf::anon_send(caf::actor_cast<ExperimentHandle>(self), SuggestionAtom::value,
                           driver.handle(post));
          });
    }
    for (TrialLife& life : actions.spawn) {
      const int trial_id = life.id();
      trials_[trial_id] = spawn_trial(this, context_, std::move(life));
    }
    for (auto& [trial_id, event] : actions.tell) tell(trial_id, EventAtom::value, std::move(event));
    if (const std::optional<int> finished = actions.finished_trial) {
      trials_.erase(*finished);
      actions.unsynced.push_back(*finished);
    }
    if (rules().options.after_sync) {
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

  template <class... Parts>
  void tell(int trial_id, Parts... message) {
    const auto trial = trials_.find(trial_id);
    if (trial != trials_.end()) send(trial->second, std::move(message)...);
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
    // After a second signal, do not wait for an upload that keeps failing.
    unsent_.add_entries()->mutable_close()->set_failed(outcome_.failure != nullptr ||
                                                       SignalWatch::count() > 1);
    flush();
  }

  void finish() {
    if (life_) {
      outcome_.dir = rules().dir;
      outcome_.note = life_->note();
      outcome_.trials_note = context_.conventions.at(note_key).value();
      outcome_.progress = life_->progress();
      outcome_.trials = std::move(life_->trials());
    }
    life_.reset();
    storage_ = nullptr;
    inbox_.put(std::move(outcome_));
    quit();
  }

  TrialContext context_;  ///< Complete once storage has opened.
  RunInbox& inbox_;
  SearcherThread& searcher_;
  StorageHandle storage_;
  proto::ToStorage unsent_;
  std::unique_ptr<Scheduler> scheduler_;  ///< Until the last stage takes it.
  std::optional<int> rerun_;              ///< As in the current proto::Stage.
  std::optional<ExperimentLife> life_;    ///< Of the current stage.
  std::optional<Halt> halt_;
  std::optional<HaltTimer> timer_;
  Clock::time_point opened_at_;
  std::optional<Progress> unshown_;
  std::unordered_map<int, TrialHandle> trials_;
  std::size_t hooks_owed_ = 0;
  bool is_over_ = false;
  bool is_closing_ = false;
  RunResult outcome_;
};

}  // namespace

/// In this order, so that each thread has ended before what its actors use.
struct Experiment::Parts {
  explicit Parts(ExperimentContext given) : experiment_context(std::move(given)) {}

  const ExperimentContext experiment_context;
  runtime::ActorThread thread{"tuned-trials"};
  SearcherThread searcher;
  std::optional<StorageLink> storage;
  ExperimentHandle actor;
};

Experiment::Experiment(const tuned::detail::Context& context, ExperimentContext experiment_context,
                       const Rules& rules, RunInbox& inbox)
    : parts_(std::make_unique<Parts>(std::move(experiment_context))) {
  Parts& parts = *parts_;
  parts.thread.call([&] {
    parts.actor = parts.thread.system().spawn<ExperimentActor>(&parts.experiment_context, rules,
                                                               &inbox, &parts.searcher);
    caf::anon_send(
        parts.actor, StartAtom::value,
        parts.storage.emplace(context, parts.experiment_context.write_report, parts.actor).actor());
  });
}

Experiment::~Experiment() {
  parts_->searcher.thread.join();
  parts_->storage->disconnect();
  parts_->thread.finish();
}

void Experiment::on_synced(int trial_id) {
  caf::anon_send(parts_->actor, SyncedAtom::value, trial_id);
}

void Experiment::on_confirmed(const std::optional<Confirmation>& confirmation) {
  caf::anon_send(parts_->actor, ConfirmedAtom::value,
                 confirmation ? confirmation_json(*confirmation) : std::string());
}

void Experiment::interrupt() { caf::anon_send(parts_->actor, InterruptAtom::value); }

}  // namespace tuned::tune::detail
