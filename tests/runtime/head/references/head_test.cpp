// The whole head, with messages delivered by hand.
#include "runtime/head/head.hpp"

#include <gmock/gmock.h>

#include "runtime/client/connection/reference_counts.hpp"

namespace tuned::runtime {
namespace {

using proto::FromHead;
using proto::ToHead;
using ::testing::ElementsAre;

constexpr PeerId node{1};
constexpr PeerId program{2};
constexpr PeerId other_program{3};

class HeadReferences : public ::testing::Test {
 protected:
  HeadReferences() {
    static_cast<void>(head.on_start());
    head.on_peer(node, {.role = Identity::Role::node});
    ToHead message;
    message.mutable_join()->set_name("only");
    say(node, message);
    for (const PeerId peer : {program, other_program}) {
      head.on_peer(peer, {.user = "admin"});
      message.mutable_hello();
      jobs[peer] = ask(peer, message).welcome().job();
    }
    message.mutable_add_user()->set_name("alice");  // From now on there are bounds.
    message.mutable_add_user()->set_weight(1);
    message.mutable_add_user()->set_public_key(net::KeyPair::generate().public_key);
    ask(program, message);
  }

  void take(const Head::Actions& actions) {
    for (const HeadAction& action : actions) {
      const auto* send = std::get_if<Send>(&action);
      if (send == nullptr) continue;
      last[send->message.kind_case()] = send->message;
      if (send->message.has_drop_scope()) swept.push_back(send->message.drop_scope());
    }
  }
  void say(PeerId peer, const ToHead& message) { take(head.on_message(peer, message)); }
  proto::Reply ask(PeerId peer, ToHead message) {
    last.erase(FromHead::kReply);
    message.set_request(1);
    say(peer, message);
    return last[FromHead::kReply].reply();
  }
  void pass_ticks() {
    for (int tick = 0; tick < 5; ++tick) take(head.on_tick());
  }

  /// One of which the node has objects.
  std::string open_scope(PeerId peer) {
    std::string id = net::random_id();
    ToHead message;
    message.mutable_open_scope()->set_id(id);
    message.mutable_open_scope()->set_parent(jobs.at(peer));
    say(peer, message);
    message.set_scope_used(id);
    say(node, message);
    return id;
  }
  void close_scope(PeerId peer, const std::string& id) {
    ToHead message;
    message.set_close_scope(id);
    say(peer, message);
  }

  /// Gives the actor and its worker.
  std::pair<std::string, std::string> spawn(const std::string& scope) {
    const std::string id = net::random_id();
    ToHead message;
    message.mutable_spawn()->set_id(id);
    message.mutable_spawn()->mutable_demand()->set_scope(scope);
    EXPECT_FALSE(ask(program, message).has_failure());
    const std::string worker = last.at(FromHead::kStartWorker).start_worker().identity().id();
    message.mutable_worker_ready()->set_id(worker);
    say(node, message);
    return {id, worker};
  }

  Head head{Head::Settings{.user_memory_bytes = 100'000}};
  std::map<PeerId, std::string> jobs;
  std::map<FromHead::KindCase, FromHead> last;
  std::vector<std::string> swept;
};

TEST_F(HeadReferences, AnEndedScopeIsSweptOnlyOnceTheCallsOfItsLostWorkersAreRead) {
  const std::string trial = open_scope(program);
  const std::string of_another_job = open_scope(other_program);
  const std::string callee = spawn(jobs.at(program)).first;
  const std::string sender = spawn(trial).second;
  constexpr PeerId senders_link{9};
  head.on_peer(senders_link, {Identity::Role::worker, "admin", sender});
  ToHead message;
  message.set_watch_actor(callee);
  say(senders_link, message);

  // It has put an object and sent it to the callee, which is busy. Its report never comes.
  close_scope(program, trial);
  close_scope(other_program, of_another_job);
  pass_ticks();
  EXPECT_THAT(std::exchange(swept, {}), ElementsAre(of_another_job));
  message.mutable_worker_exited()->set_id(sender);
  say(node, message);
  pass_ticks();
  const std::string later = open_scope(program);
  close_scope(program, later);
  pass_ticks();
  EXPECT_THAT(std::exchange(swept, {}), ElementsAre(later));

  *message.mutable_fence_passed() = last.at(FromHead::kFence).fence();
  say(node, message);
  pass_ticks();
  EXPECT_THAT(swept, ElementsAre(trial));
}

TEST_F(HeadReferences, AProgramThatAsksAgainForItsWelcomeKeepsItsJob) {
  ToHead message;
  message.mutable_hello();
  message.set_is_repeated(true);
  EXPECT_EQ(ask(program, message).welcome().job(), jobs.at(program));
}

TEST_F(HeadReferences, AUserAtTheBoundCanSayAgainWhatTheyHoldAndLetGo) {
  ReferenceCounts counts(jobs.at(program));
  std::vector<proto::Reference> objects(140);
  for (proto::Reference& object : objects) {
    object.set_id(net::random_id());
    object.set_scope(jobs.at(program));
    counts.add_made(object, {});
  }
  ToHead message;
  *message.mutable_references() = counts.report().value();
  say(program, message);
  *message.mutable_references() = counts.restate().value();
  say(program, message);
  for (const proto::Reference& object : objects) counts.remove(object.id());
  *message.mutable_references() = counts.report().value();
  say(program, message);
  EXPECT_FALSE(last.contains(FromHead::kDismissed));
  EXPECT_EQ(last.at(FromHead::kReferences).references().taken(), 3U);
}

TEST_F(HeadReferences, QuestionsToAProgramThatDoesNotAnswerAreBounded) {
  ToHead message;
  message.mutable_find_object()->set_id(net::random_id());
  message.mutable_find_object()->set_scope(jobs.at(program));
  int asked = 0;
  while (asked < 100 && !ask(other_program, message).has_failure()) ++asked;
  EXPECT_EQ(asked, 45);
  EXPECT_THAT(ask(other_program, message).failure().message(),
              ::testing::HasSubstr("--user-head-memory"));

  ToHead answer;
  *answer.mutable_object_found() = last.at(FromHead::kFindObject).find_object();
  say(program, answer);
  EXPECT_FALSE(ask(other_program, message).has_failure());
}

}  // namespace
}  // namespace tuned::runtime
