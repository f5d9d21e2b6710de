#pragma once

#include <deque>
#include <random>
#include <tuned/tune/searchers.hpp>

#include "tests/tune/checks.hpp"
#include "tests/tune/experiment/model_record.hpp"
#include "tune/experiment/experiment_life.hpp"
#include "tune/proto/convert.hpp"

namespace tuned::tune::detail {

using Cause = runtime::SessionEnd::Cause;

inline event::Heard reported(int attempt, int number, double loss, bool saves = false) {
  event::Heard heard{attempt, {}};
  heard.message.mutable_iteration()->set_number(number);
  *heard.message.mutable_iteration()->mutable_metrics() = to_proto(Metrics{{"loss", loss}});
  heard.message.set_checkpoint(saves ? number : 0);
  return heard;
}

inline event::Ended ended(int attempt, Cause cause) {
  if (cause == Cause::returned) return {attempt, {cause}};
  return {attempt, {cause, Error(ErrorCode::failed, "was killed by SIGSEGV")}};
}

/// What a storage that loses nothing would answer.
inline std::optional<proto::Receipt> receipt_for(const proto::Entry& entry) {
  proto::Receipt receipt;
  if (entry.has_start() && entry.start().iteration() > 0) {
    receipt.set_attempt(entry.start().attempt());
  } else if (entry.has_secure()) {
    receipt.set_kind(proto::Receipt::SECURED);
    receipt.set_attempt(entry.secure().attempt());
    receipt.set_iteration(entry.secure().iteration());
    receipt.set_has_checkpoint(entry.secure().has_checkpoint());
  } else if (entry.has_conclude()) {
    receipt.set_kind(proto::Receipt::CONCLUDED);
    receipt.set_attempt(entry.conclude().attempt());
    receipt.set_error(entry.conclude().trial().error());
  } else {
    return std::nullopt;
  }
  return receipt;
}

/// The real decisions, with workers that crash and messages that take their time.
class Simulation {
 public:
  using Values = std::function<double(int trial_id, const Params&, int iteration)>;

  struct Plan {
    unsigned seed = 0;
    MakeScheduler scheduler;
    tune::Setup setup{.num_trials = 12, .max_iterations = 9, .max_concurrent_trials = 3};
    Values value = [](int id, const Params& /*params*/, int /*iteration*/) { return id * 7 % 12; };
    bool crashes = true;
    bool saves_when_told = true;
    int max_failures = 1000;
    bool asks_to_leave = false;
    std::size_t interrupts_at = SIZE_MAX;  ///< Once the record has had so many entries.
    std::function<Metrics(int trial_id)> other_metrics{};
  };

  using Record = ModelRecord;

  explicit Simulation(const Plan& plan, Record record = {})
      : plan_(plan),
        rules_{.setup = plan.setup,
               .options = {.max_failures = plan.max_failures, .stop = {.same_failures = 0}}},
        random_(plan.seed),
        record_(std::move(record)),
        driver_(rules_.setup, random_search()(rules_.setup)),
        life_(rules_, plan.scheduler(rules_.setup)) {}

  /// To its end, or until the record has had so many entries.
  std::vector<TrialResult> run(std::size_t max_entries = SIZE_MAX) {
    carry_out(life_.on_history(record_.history()));
    for (int steps = 0; !is_over_ && entries_ < max_entries && steps < 2'000'000; ++steps) {
      if (entries_ >= plan_.interrupts_at) {
        plan_.interrupts_at = SIZE_MAX;
        carry_out(life_.on_halt(Halt::interrupted, false));
      } else if (post_ && (trials_.empty() || random_() % 4 == 0)) {
        carry_out(life_.on_answer(driver_.handle(*std::exchange(post_, {}))));
      } else {
        const auto picked =
            std::next(trials_.begin(), static_cast<int>(random_() % trials_.size()));
        step(picked->first, picked->second);
      }
    }
    EXPECT_TRUE(is_over_ || entries_ >= max_entries);
    return life_.trials();
  }

  [[nodiscard]] const Record& record() const { return record_; }

 private:
  struct Actor {
    TrialLife life;
    std::deque<TrialEvent> inbox{};
    std::deque<News> outbox{};
    std::optional<proto::Begin> worker{};
    proto::Verdict verdict{};
    int began_at = 0;
    bool has_session = false;
  };

  void step(int id, Actor& trial) {
    const auto roll = random_() % 3;
    if (roll == 0 && !trial.inbox.empty()) {
      TrialEvent event = std::move(trial.inbox.front());
      trial.inbox.pop_front();
      carry_out(trial, trial.life.on(std::move(event)));
    } else if (roll == 1 && !trial.outbox.empty()) {
      const News news = trial.outbox.front();
      trial.outbox.pop_front();
      const auto* entry = std::get_if<proto::Entry>(&news);
      if (auto receipt = entry != nullptr ? receipt_for(*entry) : std::nullopt) {
        trial.inbox.emplace_back(*receipt);
      }
      carry_out(life_.on_news(id, news));
    } else if (roll == 2 && trial.worker) {
      work(id, trial);
    }
  }

  void work(int id, Actor& trial) {
    proto::Begin& worker = *trial.worker;
    const int done = worker.iteration();
    std::optional<Cause> end;
    if (plan_.asks_to_leave && random_() % 20 == 0) {
      trial.inbox.emplace_back(event::AskedToLeave{worker.attempt()});
    }
    if (plan_.crashes && random_() % 60 == 0) {
      end = random_() % 2 == 0 ? Cause::failed : Cause::node_lost;
    } else if (trial.verdict.decided() < done || trial.verdict.stored() < done / 2 * 2) {
      return;
    } else if (done == rules_.setup.max_iterations) {
      end = Cause::returned;
    } else if (trial.verdict.decision() != 0 ||
               (trial.verdict.leave() && done > trial.began_at && plan_.saves_when_told)) {
      event::Heard heard{worker.attempt(), {}};
      heard.message.set_obeyed(trial.verdict.decision());
      heard.message.set_left(trial.verdict.leave());
      heard.message.set_checkpoint(done % 2 == 1 && plan_.saves_when_told ? done : 0);
      trial.inbox.emplace_back(heard);
      end = Cause::returned;
    } else {
      worker.set_iteration(done + 1);
      const double value = plan_.value(id, from_proto(worker.params()), done + 1);
      event::Heard heard = reported(worker.attempt(), done + 1, value, done % 2 == 1);
      if (plan_.other_metrics) {
        heard.message.mutable_iteration()->mutable_metrics()->MergeFrom(
            to_proto(plan_.other_metrics(id)));
      }
      heard.message.set_wants_decision(true);
      trial.inbox.emplace_back(heard);
    }
    if (!end) return;
    trial.inbox.emplace_back(ended(worker.attempt(), *end));
    trial.worker.reset();
  }

  void carry_out(Actor& trial, const TrialLife::Actions& actions) {
    if (actions.close_session) trial.worker.reset();
    if (actions.close_session && std::exchange(trial.has_session, false)) --sessions_;
    if (actions.open_session) {
      EXPECT_FALSE(std::exchange(trial.has_session, true));
      const int most = rules_.setup.max_concurrent_trials;
      EXPECT_TRUE(++sessions_ <= most || most == 0);
      trial.inbox.emplace_back(event::Placed{*actions.open_session});
      trial.inbox.emplace_back(event::Ready{*actions.open_session, {}});
    }
    if (actions.begin) {
      trial.worker = actions.begin;
      trial.began_at = actions.begin->iteration();
      trial.verdict = {};
      trial.verdict.set_decided(actions.begin->iteration());
      trial.verdict.set_stored(actions.begin->iteration());
    }
    if (actions.verdict) trial.verdict = *actions.verdict;
    trial.outbox.insert(trial.outbox.end(), actions.news.begin(), actions.news.end());
  }

  void carry_out(const ExperimentLife::Actions& actions) {
    for (const proto::Entry& entry : actions.entries) record_.store(entry);
    entries_ += actions.entries.size();
    for (const TrialLife& life : actions.spawn) trials_.emplace(life.id(), Actor{life});
    for (const auto& [id, event] : actions.tell) trials_.at(id).inbox.push_back(event);
    if (actions.finished_trial) trials_.erase(*actions.finished_trial);
    EXPECT_FALSE(actions.post && std::exchange(post_, actions.post)) << "one at a time";
    is_over_ = actions.is_over;
  }

  Plan plan_;
  Rules rules_;
  std::mt19937 random_;
  Record record_;
  std::size_t entries_ = 0;
  SearcherDriver driver_;
  std::optional<SearcherDriver::Post> post_;
  ExperimentLife life_;
  std::map<int, Actor> trials_;
  int sessions_ = 0;
  bool is_over_ = false;
};

}  // namespace tuned::tune::detail
