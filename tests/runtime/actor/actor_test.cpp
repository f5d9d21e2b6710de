// CAF on an event loop: its scheduler, and the proxies of actors in other processes.
#include <gmock/gmock.h>
#include <sys/socket.h>

#include <caf/event_based_actor.hpp>
#include <caf/send.hpp>

#include "runtime/actor/actor_thread.hpp"
#include "runtime/actor/control_messages.hpp"
#include "runtime/actor/proxy.hpp"
#include "tests/net/ends.hpp"

namespace tuned::runtime {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Events = std::vector<std::string>;

/// Has an actor that notes what it gets. A number makes it count down by messages to itself.
class ActorLoop : public ::testing::Test {
 protected:
  ActorLoop() {
    const auto behavior = [this](caf::event_based_actor* self) -> caf::behavior {
      self->set_down_handler([this](const caf::down_msg& down) {
        const std::optional<Error> failure = handler_failure(down.reason);
        events_.push_back(failure ? failure->what() : "down: " + down_reason(down.reason));
      });
      return {[this](const std::string& text) {
                events_.push_back(thread.loop().is_current() ? text : "on another thread");
              },
              [this, self](int left) {
                if (left > 0 && !is_interrupted) self->send(self, left - 1);
                if (left == 0) events_.emplace_back("counted down");
              },
              [self](std::chrono::milliseconds delay, const std::string& text) {
                self->delayed_send(self, delay, text);
              },
              [self](const caf::actor& other) { self->monitor(other); },
              [this](const proto::ToHead& message) { events_.push_back(message.why()); }};
    };
    thread.call([&] { noter = thread.system().spawn(behavior); });
  }
  ~ActorLoop() override { caf::anon_send_exit(noter, caf::exit_reason::user_shutdown); }

  /// All so far, once there are at least `count`.
  Events events(std::size_t count) {
    Events seen;
    std::ignore = testing::eventually([&] {
      thread.call([&] { seen = events_; });
      return seen.size() >= count;
    });
    return seen;
  }

  void monitor(const caf::actor& other) {
    caf::anon_send(noter, other);
    thread.finish();
  }

 private:
  Events events_;

 protected:
  std::atomic<bool> is_interrupted = false;
  ActorThread thread{"test-actors"};
  caf::actor noter;
};

TEST_F(ActorLoop, RunsHandlersOnItsThreadInTheSendersOrder) {
  Events sent;
  for (int number = 0; number < 1000; ++number) {
    caf::anon_send(noter, sent.emplace_back(std::to_string(number)));
  }
  EXPECT_EQ(events(sent.size()), sent);
}

TEST_F(ActorLoop, AnEarlierTimerThatIsSetLaterFiresFirst) {
  caf::anon_send(noter, std::chrono::milliseconds(1h), std::string("late"));
  thread.finish();
  caf::anon_send(noter, 1ms, std::string("early"));
  EXPECT_THAT(events(1), ElementsAre("early"));
}

TEST_F(ActorLoop, ABusyActorLeavesTheLoopItsOtherWork) {
  thread.call([this] {
    caf::anon_send(noter, 100'000);
    thread.loop().after(1ms, [this] { is_interrupted = true; });
  });
  EXPECT_TRUE(testing::eventually([this] { return is_interrupted.load(); }));
  thread.finish();
  EXPECT_THAT(events(0), ElementsAre());
}

TEST_F(ActorLoop, AnExceptionEndsItsActorAndKeepsItsText) {
  const auto behavior = []() -> caf::behavior {
    return {[](int /*number*/) { throw std::runtime_error("out of luck"); }};
  };
  caf::actor thrower;
  thread.call([&] { thrower = thread.system().spawn(behavior); });
  monitor(thrower);
  caf::anon_send(thrower, 1);
  EXPECT_THAT(events(1), ElementsAre(HasSubstr("out of luck")));
}

/// A monitored proxy, and the far end of its link.
class Proxy : public ActorLoop {
 protected:
  Proxy() {
    std::array<int, 2> sockets{};
    EXPECT_EQ(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()), 0);
    thread.call([&] {
      proxy = make_proxy<proto::ToHead, proto::FromHead>(
          thread.system(), net::adopt(thread.loop(), net::Fd(sockets[0])), noter);
    });
    far = std::make_shared<net::End>(net::adopt(far_thread.loop(), net::Fd(sockets[1])))->start();
    monitor(proxy);
  }
  ~Proxy() override { caf::anon_send_exit(proxy, caf::exit_reason::user_shutdown); }

  net::LoopThread far_thread{"test-far"};
  std::shared_ptr<net::End> far;
  caf::actor proxy;
};

TEST_F(Proxy, CarriesMessagesBothWaysAndGoesDownBehindTheLast) {
  proto::FromHead order;
  order.set_drop_scope("out");
  caf::anon_send(proxy, order);
  EXPECT_THAT(far->frames(1), ElementsAre(order.SerializeAsString()));

  proto::ToHead question;
  question.set_why("in");
  send(*far->link, question);
  far->link->close();
  EXPECT_THAT(events(2), ElementsAre("in", HasSubstr("down: ")));
}

TEST_F(Proxy, GoesDownAndClosesItsLinkAtAFrameThatCannotBeRead) {
  far->link->send("\xff\xff\xff", net::Flush::now);
  EXPECT_THAT(events(1), ElementsAre("down: it sent a message that cannot be read"));
  EXPECT_NE(far->reason(), "");
}

TEST_F(Proxy, AnExitMessageClosesItsLink) {
  caf::anon_send_exit(proxy, caf::exit_reason::user_shutdown);
  EXPECT_THAT(events(1), ElementsAre("down: it was closed"));
  EXPECT_NE(far->reason(), "");
}

}  // namespace
}  // namespace tuned::runtime
