#include "tune/experiment/trial/trial_actor.hpp"

#include <algorithm>
#include <caf/actor_system.hpp>
#include <caf/send.hpp>
#include <caf/typed_event_based_actor.hpp>
#include <optional>

#include "runtime/actor/actor_thread.hpp"
#include "runtime/base/log.hpp"
#include "runtime/proto/convert.hpp"
#include "tune/storage/files/scratch_names.hpp"

namespace tuned::tune::detail {
namespace {

using Seconds = std::chrono::duration<double>;

/// Turns what happens to one attempt's session into messages to its trial.
runtime::Session::Events events_for(const TrialHandle& trial, int attempt) {
  const auto tell = [trial](TrialEvent event) {
    caf::anon_send(trial, EventAtom::value, std::move(event));
  };
  const auto on_message = [=](const std::string& bytes) {
    event::Heard heard{attempt, {}};
    if (runtime::parse(bytes, heard.message)) return tell(std::move(heard));
    const Error error(ErrorCode::failed, "failed: its worker sent a message that cannot be read.");
    tell(event::Ended{attempt, {runtime::SessionEnd::Cause::failed, error}});
  };
  return {.on_placed = [=] { tell(event::Placed{attempt}); },
          .on_ready =
              [=](runtime::SessionPlace place) {
                tell(event::Ready{attempt, std::move(place)});
              },
          .on_message = on_message,
          .on_end =
              [=](runtime::SessionEnd end) {
                tell(event::Ended{attempt, std::move(end)});
              },
          .on_asked_to_leave = [=] { tell(event::AskedToLeave{attempt}); }};
}

class TrialActor final : public TrialHandle::base {
 public:
  TrialActor(caf::actor_config& config, ExperimentHandle experiment, TrialContext context,
             TrialLife life)
      : typed_event_based_actor(config),
        experiment_(std::move(experiment)),
        context_(std::move(context)),
        life_(std::move(life)) {}

  behavior_type make_behavior() override {
    return {
        [this](EventAtom /*event*/, TrialEvent& event) {
          guard([&] { on_event(std::move(event)); });
        },
        [this](AnnounceAtom /*announce*/, const proto::Convention& convention) {
          context_.conventions.propose(convention);
        },
        [this](AgreedAtom /*agreed*/, int attempt, const proto::Convention& convention) {
          guard([&] { on_agreed(attempt, convention); });
        },
        [this](RetryAtom /*retry*/, int attempt) { guard([&] { open_session(attempt); }); },
        [this](DeadlineAtom /*deadline*/, int attempt) { guard([&] { watch_time(attempt); }); },
    };
  }

  void on_exit() override {
    if (const std::optional<Error> failure = runtime::handler_failure(fail_state())) {
      tell({news::Refused{*failure}});
    }
    session_.reset();
    experiment_ = nullptr;
  }

 private:
  template <class Work>
  void guard(const Work& work) {
    try {
      work();
    } catch (const std::exception& error) {
      tell({news::Refused{Error(ErrorCode::failed, error.what())}});
    }
  }

  template <class Atom>
  void remind(Seconds delay, Atom what, int attempt) {
    delayed_send(this, std::chrono::ceil<std::chrono::milliseconds>(delay), what, attempt);
  }

  void open_session(int attempt) {
    if (attempt != attempt_) return;
    if (retry_.ships_again) ship_again();
    const std::string label =
        context_.rules->dir.filename().native() + "/trial-" + std::to_string(life_.id());
    const ScratchNames names(life_.id(), attempt);
    session_.emplace(context_.experiment_context->sessions, label, events_for(this, attempt),
                     std::vector{names.stdout_log(), names.stderr_log()}, retry_.faulty_nodes);
  }

  void ship_again() const try {
    runtime::ship_again(*context_.experiment_context->sessions);
  } catch (const Error& error) {  // The attempt then fails again, within its FaultBudget.
    runtime::log().warn("the cluster has lost files, which cannot be sent again: {}", error.what());
  }

  /// The timer also counts the time for which this process was suspended.
  void watch_time(int attempt) {
    if (attempt != attempt_) return;
    const Seconds left = deadline_ - net::AwakeClock::now();
    if (left > Seconds::zero()) return remind(left, DeadlineAtom::value, attempt);
    send(this, EventAtom::value, TrialEvent(event::TimedOut{attempt}));
  }

  void on_event(TrialEvent event) {
    const auto* const heard = std::get_if<event::Heard>(&event);
    if (heard == nullptr || !heard->message.has_proposal())
      return carry_out(life_.on(std::move(event)));
    send(experiment_, ProposeAtom::value, life_.id(), heard->attempt, heard->message.proposal());
  }

  void on_agreed(int attempt, const proto::Convention& convention) {
    proto::Verdict answer;
    *answer.mutable_agreed() = convention;
    if (attempt == attempt_ && session_) session_->send(answer.SerializeAsString());
  }

  void tell(std::vector<News> news) {
    caf::anon_send(experiment_, NewsAtom::value, life_.id(), std::move(news));
  }

  void carry_out(TrialLife::Actions actions) {
    if (actions.close_session) {
      session_.reset();
      attempt_.reset();
    }
    if (actions.open_session) {
      attempt_ = actions.open_session;
      retry_ = std::move(actions.retry);
      if (retry_.pause_s == 0) open_session(*attempt_);
      if (retry_.pause_s > 0) remind(Seconds(retry_.pause_s), RetryAtom::value, *attempt_);
    }
    if (actions.begin) {
      const std::vector<std::string>& shared = context_.experiment_context->shared;
      actions.begin->mutable_shared()->Add(shared.begin(), shared.end());
      context_.conventions.add_to(*actions.begin);
      if (context_.end_at) {
        const Seconds left = *context_.end_at - net::AwakeClock::now();
        actions.begin->set_budget_left_s(left.count());
      }
      session_->begin(actions.begin->SerializeAsString());
      deadline_ = decltype(deadline_)::max();
    }
    if (actions.time_left_s && *actions.time_left_s < longest_timer_s) {
      deadline_ = std::min<decltype(deadline_)>(
          deadline_, net::AwakeClock::now() + Seconds(*actions.time_left_s));
      watch_time(attempt_.value());
    }
    if (actions.can_leave && session_) session_->offer_to_leave();
    if (actions.verdict) session_->send(actions.verdict->SerializeAsString());
    if (!actions.news.empty()) tell(std::move(actions.news));
    if (life_.has_finished()) quit();
  }

  ExperimentHandle experiment_;
  TrialContext context_;
  TrialLife life_;
  std::optional<int> attempt_;  ///< The attempt that has a session, or is about to.
  TrialLife::Actions::Retry retry_;
  std::optional<runtime::Session> session_;
  std::chrono::time_point<net::AwakeClock, Seconds> deadline_;
};

}  // namespace

TrialHandle spawn_trial(const ExperimentHandle& experiment, TrialContext context, TrialLife life) {
  return experiment.home_system().spawn<TrialActor, caf::lazy_init>(experiment, std::move(context),
                                                                    std::move(life));
}

}  // namespace tuned::tune::detail
