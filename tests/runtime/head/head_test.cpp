#include "runtime/head/head.hpp"

#include <gtest/gtest.h>

#include "runtime/auth/redial.hpp"

namespace tuned::runtime {
namespace {

using proto::FromHead;
using proto::ToHead;

constexpr PeerId node{1};
constexpr PeerId owner{2};
constexpr PeerId stranger{3};
constexpr PeerId admin{4};

/// A head with one node of one CPU, and the programs of two users. Messages are delivered by hand.
class HeadLogic : public testing::Test {
 protected:
  HeadLogic() {
    static_cast<void>(head_.on_start());
    head_.on_peer(admin, {.user = "admin"});
    head_.on_peer(node, {.role = Identity::Role::node});
    ToHead join;
    join.mutable_join()->set_name("only");
    join.mutable_join()->mutable_total()->set_cpus(Amounts::one);
    say(node, join);
    for (const auto& [peer, user] : {std::pair(owner, "owner"), std::pair(stranger, "stranger")}) {
      ToHead add;
      add.mutable_add_user()->set_name(user);
      add.mutable_add_user()->set_weight(1);
      add.mutable_add_user()->set_public_key(net::KeyPair::generate().public_key);
      ask(admin, add);
      head_.on_peer(peer, {.user = user});
      ToHead hello;
      hello.mutable_hello();
      jobs_[peer] = ask(peer, hello).welcome().job();
    }
  }

  /// Gives what the head sends in turn, to anyone.
  std::vector<FromHead> say(PeerId peer, const ToHead& message) {
    return sent(head_.on_message(peer, message));
  }

  std::vector<FromHead> tick() { return sent(head_.on_tick()); }

  /// The owner's program on a link that it may dial again. Gives the number of seconds for which
  /// its job outlasts that link, which ends `silent_s` after its last answer to a ping.
  int seconds_that_a_job_outlasts_its_link(int silent_s) {
    constexpr PeerId link{9};
    head_.on_peer(link, {.user = "owner"});
    say(link, Redial().greeting());
    ToHead message;
    message.mutable_hello();
    EXPECT_TRUE(first(say(link, message), FromHead::kPing).has_ping());
    message.mutable_pong();
    say(link, message);
    for (int second = 0; second < silent_s; ++second) std::ignore = head_.on_second();
    message.mutable_list_jobs()->set_all_users(true);
    const int jobs = ask(admin, message).jobs_size();
    std::ignore = head_.on_peer_lost(link);
    int seconds = 0;
    for (; seconds < 1000 && ask(admin, message).jobs_size() == jobs; ++seconds) {
      std::ignore = head_.on_second();
    }
    return seconds;
  }

  proto::Reply ask(PeerId peer, ToHead message) {
    message.set_request(1);
    return first(say(peer, message), FromHead::kReply).reply();
  }

  /// An empty message where there is none of that kind.
  static FromHead first(const std::vector<FromHead>& messages, FromHead::KindCase kind) {
    const auto found = std::ranges::find(messages, kind, &FromHead::kind_case);
    return found == messages.end() ? FromHead() : *found;
  }

  [[nodiscard]] proto::Demand one_cpu(PeerId peer) const {
    proto::Demand demand;
    demand.set_scope(jobs_.at(peer));
    demand.mutable_amounts()->set_cpus(Amounts::one);
    return demand;
  }

  [[nodiscard]] ToHead lease(PeerId peer, const std::string& id) const {
    ToHead message;
    message.mutable_request_lease()->set_id(id);
    message.mutable_request_lease()->set_owner(jobs_.at(peer));
    message.mutable_request_lease()->set_shape(jobs_.at(peer));
    *message.mutable_request_lease()->mutable_demand() = one_cpu(peer);
    return message;
  }

  /// Reports as ready the worker that `orders` start, and gives its id.
  std::string start(const std::vector<FromHead>& orders) {
    ToHead ready;
    ready.mutable_worker_ready()->set_id(
        first(orders, FromHead::kStartWorker).start_worker().identity().id());
    say(node, ready);
    return ready.worker_ready().id();
  }

  std::vector<FromHead> give_back(PeerId peer, const std::string& id, bool kill) {
    ToHead message;
    message.mutable_return_lease()->set_id(id);
    message.mutable_return_lease()->set_kill(kill);
    return say(peer, message);
  }

 private:
  static std::vector<FromHead> sent(const Head::Actions& actions) {
    std::vector<FromHead> messages;
    for (const HeadAction& action : actions) {
      if (const auto* send = std::get_if<Send>(&action)) messages.push_back(send->message);
    }
    return messages;
  }

  Head head_{Head::Settings{}};
  std::map<PeerId, std::string> jobs_;
};

TEST_F(HeadLogic, AWorkerIsReusedByItsOwnerAlone) {
  const std::string first_lease = net::random_id();
  const std::string worker = start(say(owner, lease(owner, first_lease)));
  give_back(owner, first_lease, false);

  const std::string second_lease = net::random_id();
  EXPECT_EQ(say(owner, lease(owner, second_lease)).back().lease_state().granted().id(), worker);
  give_back(owner, second_lease, false);
  const std::string other = start(say(stranger, lease(stranger, net::random_id())));
  EXPECT_FALSE(other.empty());
  EXPECT_NE(other, worker);
}

TEST_F(HeadLogic, AnIdleWorkerIsStoppedAfterAWhile) {
  const std::string id = net::random_id();
  const std::string worker = start(say(owner, lease(owner, id)));
  give_back(owner, id, false);
  EXPECT_TRUE(tick().empty());
  EXPECT_TRUE(tick().empty());
  EXPECT_EQ(first(tick(), FromHead::kStopWorker).stop_worker().id(), worker);
}

TEST_F(HeadLogic, ALeaseIsRecalledForOtherWorkButNotForMoreOfItsOwn) {
  const std::string id = net::random_id();
  start(say(owner, lease(owner, id)));
  EXPECT_TRUE(say(owner, lease(owner, net::random_id())).empty());
  const FromHead recall =
      first(say(stranger, lease(stranger, net::random_id())), FromHead::kLeaseState);
  EXPECT_TRUE(recall.lease_state().has_recalled());
  EXPECT_EQ(recall.lease_state().id(), id);
}

TEST_F(HeadLogic, AKilledWorkersCpuIsGivenOutOnlyOnceItHasExited) {
  const std::string id = net::random_id();
  ToHead exited;
  exited.mutable_worker_exited()->set_id(start(say(owner, lease(owner, id))));
  say(stranger, lease(stranger, net::random_id()));
  EXPECT_FALSE(first(give_back(owner, id, true), FromHead::kStartWorker).has_start_worker());
  EXPECT_TRUE(first(say(node, exited), FromHead::kStartWorker).has_start_worker());
  EXPECT_TRUE(say(node, exited).empty());  // A late repeat changes nothing.
}

TEST_F(HeadLogic, ASuspendedProgramIsWaitedForAndAKilledOneIsNot) {
  EXPECT_EQ(seconds_that_a_job_outlasts_its_link(4), 3);
  EXPECT_EQ(seconds_that_a_job_outlasts_its_link(30), 301);
}

TEST_F(HeadLogic, ANodeWithAFaultGetsWorkOnlyOnceItHasRecovered) {
  ToHead ping;
  ping.mutable_ping()->set_fault("its disk is full");
  say(node, ping);
  const std::vector<FromHead> answers = say(owner, lease(owner, net::random_id()));
  EXPECT_FALSE(first(answers, FromHead::kStartWorker).has_start_worker());
  EXPECT_NE(first(answers, FromHead::kWarning).warning().find("its disk is full"),
            std::string::npos);
  ping.mutable_ping()->clear_fault();
  EXPECT_TRUE(first(say(node, ping), FromHead::kStartWorker).has_start_worker());
}

TEST_F(HeadLogic, KnowingAnotherUsersIdsIsOfNoUse) {
  ToHead spawn;
  spawn.mutable_spawn()->set_id(net::random_id());
  *spawn.mutable_spawn()->mutable_demand() = one_cpu(owner);
  EXPECT_TRUE(ask(stranger, spawn).has_failure());
  start(say(owner, spawn));

  ToHead message;
  message.mutable_kill_actor()->set_id(spawn.spawn().id());
  EXPECT_TRUE(say(stranger, message).empty());
  message.set_close_scope(one_cpu(owner).scope());
  EXPECT_TRUE(say(stranger, message).empty());
  message.set_watch_actor(spawn.spawn().id());
  EXPECT_TRUE(say(stranger, message).at(0).actor_state().has_dead());
  EXPECT_TRUE(say(owner, message).at(0).actor_state().has_started());
  message.mutable_list_actors();
  EXPECT_TRUE(ask(stranger, message).actors().empty());
}

TEST(GroupLife, QueuesOnceForAnyNumberOfLossesAndAnswersWhenWhole) {
  GroupLife life;
  EXPECT_EQ(life.on_event(GroupLife::Opened{}).size(), 1U);
  EXPECT_TRUE(life.on_event(GroupLife::Placed{}).empty());
  EXPECT_EQ(life.on_event(GroupLife::BundlesLost{}).size(), 1U);
  EXPECT_TRUE(life.on_event(GroupLife::BundlesLost{}).empty());
  EXPECT_TRUE(life.on_event(GroupLife::Awaited{{owner, 7}}).empty());
  const auto answer = std::get<GroupLife::Answer>(life.on_event(GroupLife::Placed{}).at(0));
  EXPECT_EQ(answer.request.number, 7U);
  EXPECT_FALSE(answer.error);
}

}  // namespace
}  // namespace tuned::runtime
