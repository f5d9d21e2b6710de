// The real Cancellations and HeldAnswers, in a modelled durable actor whose calls are cancelled,
// whose saves fail, and which crashes.
#include <algorithm>
#include <deque>
#include <optional>

#include "runtime/worker/cancellations.hpp"
#include "runtime/worker/held_answers.hpp"
#include "tests/system/simulation/seeds.hpp"

namespace tuned::simulation {
namespace {

using runtime::HeldAnswers;

class CallsStory : private Seeded {
 public:
  using Seeded::Seeded;

  void run() {
    start();
    for (int round = 0; round < 400; ++round) {
      if (one_in(4)) call();
      if (one_in(8) && !calls_.empty()) cancel(calls_.size() - index(std::min(calls_.size(), 4UL)));
      if (one_in(150)) start();
      pass_round();
    }
    for (int round = 0; !std::ranges::all_of(calls_, &Call::has_ended); ++round) {
      require(round < 5000, "every call is answered");
      pass_round();
    }
  }

 private:
  using Id = std::uint64_t;  ///< From 1.

  struct Call {
    bool is_const = false;
    bool takes_token = false;
    bool has_begun = false;
    bool is_cancelled = false;
    bool has_ended = false;
  };
  struct Taken {
    Id id = 0;
    std::shared_ptr<std::stop_source> stop;
  };
  struct Snapshot {
    HeldAnswers::Version version = 0;
    int state = 0;
  };
  /// All that a crash loses.
  struct Process {
    int state = 0;  ///< How many calls have begun to change it.
    runtime::Cancellations cancellations{};
    HeldAnswers held{};
    std::deque<Id> inbox{};
    std::deque<Taken> queued{};
    std::vector<Taken> running{};
    std::optional<Snapshot> next{};
    std::optional<Snapshot> saving{};
  };

  Call& at(Id id) { return calls_.at(id - 1); }

  void start() {
    for (Call& call : calls_) call.has_ended = true;
    process_ = {.state = saved_.value_or(0)};
    if (!saved_) process_.held.on_unsaved_start();
  }

  void call() {
    calls_.push_back({.is_const = one_in(2), .takes_token = one_in(3)});
    process_.inbox.push_back(calls_.size());
  }

  void cancel(Id id) {
    Call& call = at(id);
    if (call.has_ended) return;
    const auto is_it = [id](const Taken& taken) { return taken.id == id; };
    const bool was_queued = std::erase_if(process_.queued, is_it) > 0;
    const auto verdict = process_.cancellations.cancel(id, was_queued);
    require(verdict.never_runs == !call.has_begun, "a call is cancelled unless it has begun");
    const bool is_running = std::ranges::any_of(process_.running, is_it);
    require((verdict.to_stop != nullptr) == (is_running && call.takes_token),
            "a running call is asked to stop if it takes a token");
    count(verdict.never_runs ? "a call never runs"
                             : (verdict.to_stop ? "a call is stopped" : "a cancel is too late"));
    if (verdict.never_runs) call.is_cancelled = call.has_ended = true;
  }

  void pass_round() {
    if (!process_.inbox.empty() && one_in(3)) take_call();
    if (!process_.queued.empty() && process_.running.size() < threads_) begin_call();
    if (!process_.running.empty() && one_in(2)) end_call();
    HeldAnswers& held = process_.held;
    if (held.needs_snapshot() && !held.has_writers() && one_in(2)) {
      const auto writes = [this](const Taken& taken) { return !at(taken.id).is_const; };
      require(std::ranges::none_of(process_.running, writes), "no half-changed state is saved");
      process_.next = {held.on_snapshot(), process_.state};
    }
    if (process_.saving) {
      const Snapshot snapshot = *process_.saving;
      if (one_in(4)) end_save(snapshot);
    } else if (held.has_safe_answer()) {
      deliver(held.take_safe_answers());
    } else {
      process_.saving = std::exchange(process_.next, {});
    }
  }

  void take_call() {
    const Id id = process_.inbox.front();
    process_.inbox.pop_front();
    if (!process_.cancellations.take(id)) return;
    process_.queued.push_back(
        {id, at(id).takes_token ? process_.cancellations.watch(id) : nullptr});
  }

  void begin_call() {
    Call& call = at(process_.running.emplace_back(std::move(process_.queued.front())).id);
    process_.queued.pop_front();
    require(!call.is_cancelled, "a cancelled call never runs");
    call.has_begun = true;
    process_.held.on_call_begun(call.is_const);
    if (!call.is_const) ++process_.state;
  }

  void end_call() {
    std::swap(process_.running.at(index(process_.running.size())), process_.running.back());
    proto::Answer answer;
    answer.set_id(process_.running.back().id);
    answer.set_value(std::to_string(process_.state));
    process_.running.pop_back();
    process_.held.on_call_ended(at(answer.id()).is_const);
    if (!process_.held.may_answer_now()) return process_.held.hold(nullptr, std::move(answer));
    count("an answer needs no save");
    deliver(answer);
  }

  void end_save(const Snapshot& snapshot) {
    process_.saving.reset();
    std::optional<proto::Failure> failure;
    if (one_in(8)) {
      failure.emplace();
      count("a save fails");
    } else {
      saved_ = snapshot.state;
    }
    const HeldAnswers::Batch batch = process_.held.on_saved(snapshot.version, failure);
    if (batch.size() > 1) count("a save covers several calls");
    deliver(batch);
  }

  void deliver(const HeldAnswers::Batch& batch) {
    for (const HeldAnswers::Held& held : batch) deliver(held.answer);
  }

  void deliver(const proto::Answer& answer) {
    require(!std::exchange(at(answer.id()).has_ended, true), "a call is answered once");
    require(answer.has_failure() || saved_ >= std::stoi(answer.value()),
            "an answer shows only what is saved");
  }

  std::size_t threads_ = 1 + index(3);
  std::vector<Call> calls_;
  Process process_;
  std::optional<int> saved_;
};

TEST(Simulation, AnActorKeepsEveryPromiseToItsCallers) {
  run_seeds([](std::uint64_t seed, Tally& tally) { CallsStory(seed, tally).run(); },
            {"a call never runs", "a call is stopped", "a cancel is too late", "a save fails",
             "an answer needs no save", "a save covers several calls"});
}

}  // namespace
}  // namespace tuned::simulation
