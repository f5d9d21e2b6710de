// The head's References against each process's ReferenceCounts, with reports delivered by hand.
#include <gmock/gmock.h>

#include "runtime/client/connection/reference_counts.hpp"
#include "runtime/head/references/references.hpp"

namespace tuned::runtime {
namespace {

using proto::Reference;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;
using Await = ReferenceCounts::Await;

class ReferenceLogic : public ::testing::Test {
 protected:
  static Reference put(ReferenceCounts& maker, const std::string& id,
                       std::vector<Reference> contents = {}) {
    Reference object;
    object.set_id(id);
    object.set_scope("job");
    maker.add_made(object, std::move(contents));
    maker.insist(id);
    return object;
  }

  void report(ReferenceCounts& process) {
    if (const auto changes = process.report()) head.on_report(process.process(), *changes);
    settle();
  }

  void lose(const ReferenceCounts& process) {
    alive.erase(process.process());
    head.on_lost(process.process());
    settle();
  }

  void settle() {
    References::Actions actions = head.take_actions();
    for (const Reference& thing : actions.freed) freed.push_back(thing.id());
    for (proto::Fence& fence : actions.fences) call_fences[fence.worker()] = fence;
    for (ReferenceCounts* process : {&a, &b, &c}) {
      const proto::ReferenceNews& news = actions.news[process->process()];
      process->on_news(news);
      if (news.fence() != 0) answer_fences[process->process()] = news.fence();
    }
  }

  void pass_calls(ReferenceCounts& worker) {
    proto::Fence fence = call_fences.at(worker.process());
    fence.set_report(worker.stamp());
    head.on_fence_passed(fence);
    settle();
  }

  void pass_answers(ReferenceCounts& caller) {
    caller.pass_fence(answer_fences.at(caller.process()));
    report(caller);
  }

  References make_head(std::uint64_t first_fence) {
    return {{[this](const std::string& process) { return alive.contains(process); },
             [](const Reference& thing) { return thing.made(); }},
            first_fence};
  }

  void restart_head(const std::set<std::string>& actors) {
    References restarted = make_head(100);
    for (const std::string& id : head.ids()) restarted.recover(head.saved(id).value());
    head = std::move(restarted);
    head.on_recovered(actors, alive);
    settle();
  }

  void come_back(ReferenceCounts& process) {
    if (const auto all = process.restate()) head.on_report(process.process(), *all);
    pass_answers(process);
  }

  std::set<std::string> alive{"a", "b", "c"};
  ReferenceCounts a{"a"};
  ReferenceCounts b{"b"};
  ReferenceCounts c{"c"};
  References head = make_head(1);
  std::vector<std::string> freed;
  std::map<std::string, proto::Fence> call_fences;
  std::map<std::string, std::uint64_t> answer_fences;
};

TEST_F(ReferenceLogic, ASendersReleaseWaitsForItsReceiversReport) {
  const Reference x = put(a, "x");
  b.add(x);
  a.hand_over(x, "b", Await::REPORT, b.stamp());
  a.remove("x");
  report(a);
  report(a);
  EXPECT_THAT(freed, IsEmpty());
  report(b);
  report(a);
  EXPECT_TRUE(a.is_empty());
  EXPECT_THAT(freed, IsEmpty());
  b.remove("x");
  report(b);
  EXPECT_THAT(freed, ElementsAre("x"));
}

TEST_F(ReferenceLogic, AReceiverThatIsHeardBeforeTheMakerFreesNothing) {
  b.add(put(a, "x"));
  report(b);
  b.remove("x");
  report(b);
  EXPECT_THAT(freed, IsEmpty());
  a.remove("x");
  report(a);
  EXPECT_THAT(freed, ElementsAre("x"));
}

TEST_F(ReferenceLogic, AHandleThatComesAndGoesBetweenTwoReportsCostsNoMessage) {
  b.add(put(a, "x"));
  b.remove("x");
  EXPECT_EQ(b.stamp(), 0U);
  EXPECT_FALSE(b.report());
  EXPECT_TRUE(b.is_empty());
}

TEST_F(ReferenceLogic, ManyCallsToASilentReceiverShareTwoAwaits) {
  const Reference x = put(a, "x");
  int awaits = 0;
  for (std::uint64_t call = 1; call <= 1000; ++call) {
    a.hand_over(x, "b", Await::REPORT, call);
    if (const auto changes = a.report()) awaits += changes->awaits_size();
  }
  proto::ReferenceNews first_has_passed;
  first_has_passed.add_passed(1);
  a.on_news(first_has_passed);
  EXPECT_EQ(awaits, 1);
  EXPECT_EQ(a.report().value().awaits(0).stamp().report(), 1000U);
}

TEST_F(ReferenceLogic, AnObjectHoldsWhatIsInsideItBeyondItsMakersEnd) {
  const Reference inner = put(a, "inner");
  b.add(put(a, "outer", {inner}));
  report(a);
  report(b);
  lose(a);
  EXPECT_THAT(freed, IsEmpty());
  lose(b);
  EXPECT_THAT(freed, ElementsAre("outer", "inner"));
  EXPECT_TRUE(head.is_empty());
}

TEST_F(ReferenceLogic, ALostSenderHoldsUntilItsCalleeHasReadItsCallsAndReported) {
  head.on_introduced("a", "b");
  const Reference sent = put(a, "sent");
  put(a, "unsent");
  report(a);
  lose(a);
  EXPECT_THAT(call_fences.at("b").callers(), ElementsAre("a"));
  b.add(sent);
  pass_calls(b);
  EXPECT_THAT(freed, IsEmpty());
  report(b);
  EXPECT_THAT(freed, ElementsAre("unsent"));
}

TEST_F(ReferenceLogic, ALostWorkerHoldsUntilItsCallerHasReadItsAnswers) {
  head.on_introduced("a", "b");
  const Reference result = put(b, "result");
  put(b, "own");
  report(b);
  lose(b);
  EXPECT_THAT(freed, IsEmpty());
  a.add(result);
  pass_answers(a);
  EXPECT_THAT(freed, ElementsAre("own"));
}

TEST_F(ReferenceLogic, AHandleSurvivesAChainOfLostSendersInEitherOrder) {
  head.on_introduced("a", "b");
  head.on_introduced("b", "c");
  const Reference x = put(a, "x");
  report(a);
  lose(b);  // It has passed x on, and has never reported.
  lose(a);
  EXPECT_THAT(freed, IsEmpty());
  c.add(x);
  pass_calls(c);
  report(c);
  EXPECT_THAT(freed, IsEmpty());
  lose(c);
  EXPECT_THAT(freed, ElementsAre("x"));
  EXPECT_TRUE(head.is_empty());
}

TEST_F(ReferenceLogic, AProgramThatEndsInOrderWaitsOnlyForWorkersThatItHasSentHandles) {
  head.on_introduced("a", "b");
  put(a, "x");
  head.on_report("a", a.last_report({}).value());
  lose(a);
  EXPECT_THAT(freed, ElementsAre("x"));
}

TEST_F(ReferenceLogic, AnActorHoldsItsArgumentsUntilItCannotRestartAndItsWorkerIsDone) {
  References::Handles arguments;
  *arguments.Add() = put(a, "x");
  head.on_spawned("actor", arguments);
  a.remove("x");
  report(a);
  head.on_placed("actor", "b");
  head.drop_arguments("actor");
  settle();
  EXPECT_THAT(freed, IsEmpty());
  b.add(arguments[0]);
  b.insist("x");
  b.remove("x");
  report(b);
  EXPECT_THAT(freed, ElementsAre("x"));
  EXPECT_THAT(head.ids(), IsEmpty());
}

TEST_F(ReferenceLogic, AFollowerKeepsNothingAndHearsOfTheEnd) {
  b.follow(put(a, "x"));
  report(b);
  a.remove("x");
  report(a);
  EXPECT_THAT(freed, ElementsAre("x"));
  EXPECT_TRUE(b.is_empty());
}

TEST_F(ReferenceLogic, ARestartedHeadFreesNothingUntilEveryHolderIsBackOrLost) {
  b.add(put(a, "kept"));
  c.add(put(a, "orphan"));
  a.remove("kept");
  a.remove("orphan");
  for (ReferenceCounts* process : {&b, &c, &a}) report(*process);
  restart_head({});
  come_back(a);
  lose(c);
  come_back(b);
  EXPECT_THAT(freed, IsEmpty());
  pass_answers(a);  // What c sent may have come later than the first fence.
  pass_answers(b);
  EXPECT_THAT(freed, ElementsAre("orphan"));
  EXPECT_THAT(head.ids(), UnorderedElementsAre("kept"));
}

TEST_F(ReferenceLogic, ARestartedHeadFencesTheSendersThatItHasForgottenButNotThoseThatLive) {
  head.on_introduced("a", "b");
  const Reference x = put(a, "x");
  report(a);
  lose(a);
  EXPECT_FALSE(is_fenced(call_fences.at("b"), "c"));
  restart_head({"b"});
  EXPECT_TRUE(is_fenced(call_fences.at("b"), "a"));
  come_back(b);
  come_back(c);

  head.on_introduced("c", "b");  // It may never pause between its calls.
  const proto::Fence repeated = head.take_actions(true).fences.at(0);
  EXPECT_EQ(repeated.number(), call_fences.at("b").number());
  EXPECT_TRUE(is_fenced(repeated, "a"));
  EXPECT_FALSE(is_fenced(repeated, "c"));
  b.add(x);
  pass_calls(b);
  report(b);
  EXPECT_THAT(freed, IsEmpty());
}

TEST_F(ReferenceLogic, ARestartedHeadKeepsAnObjectOfAForgottenMakerUntilAllHaveReadTheirCalls) {
  const Reference x = put(a, "x");  // Sent to both, and in no report.
  lose(a);
  restart_head({"b", "c"});
  come_back(b);
  come_back(c);
  b.add(x);
  report(b);
  pass_calls(b);
  b.remove("x");
  report(b);
  EXPECT_THAT(freed, IsEmpty());
  pass_calls(c);
  EXPECT_THAT(freed, ElementsAre("x"));
}

}  // namespace
}  // namespace tuned::runtime
