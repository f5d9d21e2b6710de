#include "tune/experiment/trial_actor.hpp"

#include <caf/actor_system.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/send.hpp>
#include <optional>

#include "runtime/proto/convert.hpp"
#include "tune/disk/scratch_names.hpp"

namespace tuned::tune::detail {
namespace {

/// Turns what happens to one attempt's session into messages to its trial.
runtime::Session::Events events_for(const caf::actor& trial, int attempt) {
  const auto tell = [trial](TrialEvent event) { caf::anon_send(trial, ToTrial{std::move(event)}); };
  const auto on_message = [=](const std::string& bytes) {
    event::Heard heard{attempt, {}};
    if (runtime::parse(bytes, heard.message)) return tell(std::move(heard));
    const Error error(ErrorCode::failed, "its worker sent a message that cannot be read.");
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

class TrialActor final : public caf::event_based_actor {
 public:
  TrialActor(caf::actor_config& config, caf::actor experiment, const Brief* brief, TrialLife life)
      : event_based_actor(config),
        experiment_(std::move(experiment)),
        brief_(*brief),
        life_(std::move(life)) {}

  caf::behavior make_behavior() override {
    return {[this](ToTrial& message) {
      try {
        carry_out(life_.on(std::move(message.event)));
      } catch (const std::exception& error) {
        send(experiment_,
             FromTrial{life_.id(), {news::Refused{Error(ErrorCode::failed, error.what())}}});
      }
    }};
  }

  void on_exit() override {
    session_.reset();
    experiment_ = nullptr;
  }

 private:
  void carry_out(TrialLife::Actions actions) {
    if (actions.close_session) session_.reset();
    if (actions.open_session) {
      const std::string label =
          brief_.rules.dir.filename().native() + "/trial-" + std::to_string(life_.id());
      const ScratchNames names(life_.id(), *actions.open_session);
      session_.emplace(brief_.sessions, label, events_for(this, *actions.open_session),
                       std::vector{names.stdout_log(), names.stderr_log()});
    }
    if (actions.begin) {
      actions.begin->mutable_shared()->Add(brief_.shared.begin(), brief_.shared.end());
      if (brief_.trials_end_at) {
        const std::chrono::duration<double> left =
            *brief_.trials_end_at - std::chrono::steady_clock::now();
        actions.begin->set_budget_left_s(left.count());
      }
      session_->begin(actions.begin->SerializeAsString());
    }
    if (actions.time_left_s && *actions.time_left_s < longest_timer_s) {
      const std::chrono::duration<double> left(*actions.time_left_s);
      delayed_send(this, std::chrono::ceil<std::chrono::milliseconds>(left),
                   ToTrial{event::TimedOut{actions.begin->attempt()}});
    }
    if (actions.can_leave && session_) session_->offer_to_leave();
    if (actions.verdict) session_->send(actions.verdict->SerializeAsString());
    if (!actions.news.empty()) send(experiment_, FromTrial{life_.id(), std::move(actions.news)});
    if (life_.has_finished()) quit();
  }

  caf::actor experiment_;
  const Brief& brief_;
  TrialLife life_;
  std::optional<runtime::Session> session_;
};

}  // namespace

caf::actor spawn_trial(const caf::actor& experiment, const Brief& brief, TrialLife life) {
  return experiment->home_system().spawn<TrialActor, caf::lazy_init>(experiment, &brief,
                                                                     std::move(life));
}

}  // namespace tuned::tune::detail
