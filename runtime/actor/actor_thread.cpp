#include "runtime/actor/actor_thread.hpp"

#include <caf/actor_system_config.hpp>
#include <caf/detail/simple_actor_clock.hpp>
#include <caf/execution_unit.hpp>
#include <caf/resumable.hpp>
#include <caf/scheduled_actor.hpp>
#include <caf/scheduler/abstract_coordinator.hpp>
#include <deque>
#include <mutex>
#include <stdexcept>

#include "runtime/base/log.hpp"

namespace tuned::runtime {
namespace {

caf::error on_exception(caf::scheduled_actor* /*actor*/, std::exception_ptr& thrown) {
  std::string text = "tuned met an internal error: ";
  try {
    std::rethrow_exception(thrown);
  } catch (const std::exception& error) {
    text += error.what();
  } catch (...) {
    text += "an exception of an unknown type";
  }
  log().error("{}", text);
  caf::error reason = caf::exit_reason::unhandled_exception;
  reason.context() = caf::make_message(std::move(text));
  return reason;
}

caf::result<caf::message> on_unexpected(caf::scheduled_actor* /*actor*/,
                                        caf::message_view& /*message*/) {
  throw std::logic_error("an actor got a message for which it has no handler");
}

}  // namespace

/// Runs CAF's actors and timers as callbacks of a loop.
class LoopScheduler final : public caf::scheduler::abstract_coordinator, caf::execution_unit {
 public:
  LoopScheduler(caf::actor_system& system, net::Loop& loop)
      : abstract_coordinator(system), execution_unit(&system), loop_(loop) {}

  void enqueue(caf::resumable* job) override {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(job);
    if (!std::exchange(run_posted_, true)) loop_.post([this] { run_turn(); });
  }

  // CAF offers the sender's thread to the receiver, which may belong to another loop.
  void exec_later(caf::resumable* job) override {
    static_cast<caf::scheduled_actor*>(job)->home_system().scheduler().enqueue(job);
  }

  caf::actor_clock& clock() noexcept override { return clock_; }
  void start() override {}  // The base class would start a thread for printing.

  void stop() override {
    finish();
    clock_.cancel_all();
  }

  void finish() {
    while (run_jobs() > 0) {
    }
  }

 private:
  // Between turns the loop reads its links, so that a busy actor cannot starve them.
  static constexpr std::size_t messages_a_turn = 256;

  std::size_t run_jobs() {
    std::deque<caf::resumable*> jobs;
    {
      const std::lock_guard lock(mutex_);
      jobs.swap(jobs_);
      run_posted_ = false;
    }
    for (caf::resumable* job : jobs) {
      // CAF's own handlers write to its printer, which this scheduler does not start.
      static_cast<caf::scheduled_actor*>(job)->set_exception_handler(on_exception);
      static_cast<caf::scheduled_actor*>(job)->set_default_handler(on_unexpected);
      if (job->resume(this, messages_a_turn) == caf::resumable::resume_later) {
        enqueue(job);
      } else {
        intrusive_ptr_release(job);
      }
    }
    return jobs.size();
  }

  void run_turn() {
    run_jobs();
    if (clock_.schedule().empty() || clock_.schedule().begin()->first == timer_due_) return;
    timer_due_ = clock_.schedule().begin()->first;
    loop_.cancel(timer_);
    timer_ = loop_.after(timer_due_ - clock_.now(), [this] {
      timer_due_ = {};
      clock_.trigger_expired_timeouts();
      run_turn();
    });
  }

  net::Loop& loop_;
  caf::detail::simple_actor_clock clock_;
  net::Loop::TimerId timer_ = 0;
  caf::actor_clock::time_point timer_due_;
  std::mutex mutex_;
  std::deque<caf::resumable*> jobs_;
  bool run_posted_ = false;
};

std::optional<Error> handler_failure(const caf::error& reason) {
  if (reason != caf::exit_reason::unhandled_exception) return std::nullopt;
  return Error(ErrorCode::failed, reason.context().get_as<std::string>(0));
}

struct ActorThread::System {
  explicit System(net::Loop& loop) {
    config.module_factories.emplace_back([this, &loop](caf::actor_system& owner) {
      return scheduler = new LoopScheduler(owner, loop);  // CAF owns its modules.
    });
    actors.emplace(config);
    actors->await_actors_before_shutdown(false);
  }

  caf::actor_system_config config;
  LoopScheduler* scheduler = nullptr;
  std::optional<caf::actor_system> actors;
};

ActorThread::ActorThread(const std::string& name) : thread_(name) {
  thread_.call([this] { system_ = std::make_unique<System>(thread_.loop()); });
}

ActorThread::~ActorThread() {
  finish();
  thread_.join();
}

void ActorThread::finish() {
  thread_.call([this] { system_->scheduler->finish(); });
}

caf::actor_system& ActorThread::system() {
  return system_->scheduler->abstract_coordinator::system();
}

}  // namespace tuned::runtime
