// What holds for every transport.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <csignal>
#include <future>
#include <thread>

#include "tests/net/ends.hpp"
#include "tests/support/process.hpp"

namespace tuned::net {
namespace {

using ::testing::ElementsAre;
using testing::eventually;
using ::testing::HasSubstr;
using testing::Process;

std::vector<std::string> numbers(std::size_t count) {
  std::vector<std::string> texts(count);
  for (std::size_t number = 0; number < count; ++number) texts[number] = std::to_string(number);
  return texts;
}

class Links : public ::testing::TestWithParam<std::string> {
 protected:
  Links() {
    if (GetParam() == "SharedMemory") meeting_.usual_options.shares_memory_after = 0;
  }

  [[nodiscard]] static bool is_local() { return GetParam() != "Tcp"; }
  [[nodiscard]] static std::string listen() { return is_local() ? "" : "127.0.0.1:0"; }

  [[nodiscard]] std::vector<std::string> dialling_peer(const char* then, std::size_t count) const {
    return {LINK_PEER,
            then,
            std::to_string(count),
            to_hex(meeting_.guest.secret_key),
            to_hex(meeting_.host.public_key),
            meeting_.endpoint.local_name,
            meeting_.endpoint.address};
  }

  Meeting meeting_{listen()};
};

INSTANTIATE_TEST_SUITE_P(Over, Links, ::testing::Values("Unix", "SharedMemory", "Tcp"),
                         [](const auto& each) { return each.param; });

TEST_P(Links, FramesArriveInOrderInBothDirections) {
  const auto near = meeting_.dial();
  EXPECT_EQ(near->link->is_local(), is_local());
  const auto far = meeting_.accept()->start();
  std::vector<std::string> sent = numbers(20'000);
  sent[7].clear();
  for (std::size_t index = 0; index < sent.size(); ++index) {
    near->link->send(sent[index], index % 3 == 0 ? Flush::now : Flush::soon);
    far->link->send(sent[index], index % 50 == 0 ? Flush::now : Flush::soon);
  }
  EXPECT_EQ(far->frames(sent.size()), sent);
  EXPECT_EQ(near->frames(sent.size()), sent);
}

TEST_P(Links, EveryRoundTripIsNoticedWithoutFurtherTraffic) {
  const auto link =
      dial(meeting_.dialling.loop(), meeting_.endpoint, meeting_.guest, meeting_.usual_options);
  const auto answers = std::make_shared<std::atomic<int>>(0);
  link->start({.on_frame = [answers](Frame) { ++*answers; }});
  const auto echo = meeting_.accept()->link;
  echo->start({.on_frame = [echo](Frame frame) { echo->send(frame.bytes, Flush::now); }});
  for (int round = 1; round <= 300; ++round) {
    link->send("ping", round % 2 == 0 ? Flush::now : Flush::soon);
    ASSERT_TRUE(eventually([&] { return *answers == round; }));
  }
}

TEST_P(Links, LargeFramesArriveWholeAmongSmallOnes) {
  const auto near = meeting_.dial();
  std::vector<std::string> sent;
  for (const std::size_t size : {65'531U, 65'532U, 65'533U, 1U, 20'000'001U, 3U, 300'000U, 2U}) {
    near->link->send(sent.emplace_back(random_bytes(size)), Flush::soon);
  }
  EXPECT_TRUE(meeting_.accept()->start()->frames(sent.size()) == sent);
}

TEST_P(Links, EachOfManyThreadsKeepsItsOwnOrder) {
  const auto near = meeting_.dial();
  const auto far = meeting_.accept()->start();
  const std::vector<std::string> sent = numbers(2000);
  std::vector<std::jthread> threads;
  for (const char name : {'a', 'b', 'c', 'd'}) {
    threads.emplace_back([&, name] {
      for (const auto& text : sent) {
        near->link->send(name + text, name < 'c' ? Flush::now : Flush::soon);
      }
    });
  }
  std::map<char, std::vector<std::string>> received;
  for (const auto& frame : far->frames(4 * sent.size())) {
    received[frame[0]].push_back(frame.substr(1));
  }
  ASSERT_EQ(received.size(), 4U);
  for (const auto& [name, texts] : received) EXPECT_EQ(texts, sent) << name;
}

TEST_P(Links, WhatADiallerSentBeforeClosingArrivesBeforeTheNews) {
  const auto near = meeting_.dial();
  const std::string large = random_bytes(3'000'000);
  near->link->send(large, Flush::soon);
  near->link->close();
  near->link->send("too late", Flush::now);
  const auto far = meeting_.accept()->start();
  EXPECT_THAT(far->reason(), HasSubstr("closed"));
  EXPECT_TRUE(far->frames() == std::vector{large});
  EXPECT_FALSE(near->has_closed());
}

TEST_P(Links, ClosingAnAcceptedLinkTellsItsDiallerAndNoOther) {
  const auto first = meeting_.dial();
  const auto far = meeting_.accept()->start();
  const auto second = meeting_.dial();
  far->link->send("last", Flush::soon);
  far->link->close();
  EXPECT_THAT(first->reason(), HasSubstr("closed"));
  EXPECT_THAT(first->frames(), ElementsAre("last"));
  meeting_.accept()->link->send("still here", Flush::now);
  EXPECT_THAT(second->frames(1), ElementsAre("still here"));
}

TEST_P(Links, DestroyingTheListenerDeliversWhatWasSentAndClosesItsLinks) {
  const auto near = meeting_.dial();
  const std::string large = random_bytes(3'000'000);
  meeting_.accept()->start()->link->send(large, Flush::now);
  meeting_.stop_listening();
  EXPECT_THAT(near->reason(), HasSubstr("closed"));
  EXPECT_TRUE(near->frames() == std::vector{large});
  EXPECT_THAT(meeting_.dial()->reason(),
              HasSubstr(meeting_.endpoint.local_name + meeting_.endpoint.address));
}

TEST_P(Links, NoHandlerRunsAfterACloseInAHandler) {
  const auto near = meeting_.dial();
  for (const auto& text : numbers(100)) near->link->send(text, Flush::soon);
  const auto far = meeting_.accept()->link;
  const auto calls = std::make_shared<std::atomic<int>>(0);  // use_count() orders nothing.
  far->start({[far, calls](Frame) {
                ++*calls;
                far->close();
              },
              [calls](const net::CloseReason&) { ++*calls; }});
  EXPECT_TRUE(eventually([&] { return calls.use_count() == 1; }));
  EXPECT_EQ(*calls, 1);
}

TEST_P(Links, DestroyingALoopFreesItsLinksAndTellsTheirPeers) {
  std::weak_ptr<Link> link;
  {
    Loop loop;
    link = std::make_shared<End>(dial(loop, meeting_.endpoint, meeting_.guest))->start()->link;
    loop.run_once(std::chrono::seconds(0));
    link.lock()->send("last", Flush::soon);
    ASSERT_TRUE(eventually([&] { return meeting_.accepted_count() == 1; }));
  }
  EXPECT_TRUE(link.expired());
  const auto far = meeting_.accept()->start();
  EXPECT_THAT(far->reason(), HasSubstr("closed"));
  EXPECT_THAT(far->frames(), ElementsAre("last"));
}

TEST_P(Links, AKilledDiallerIsNoticedAndItsSuccessorsAreLeftAlone) {
  const auto bystander = meeting_.dial();
  const auto kept = meeting_.accept()->start();
  for (int round = 0; round < 3; ++round) {
    Process peer(dialling_peer("wait", 10));
    const auto far = meeting_.accept()->start();
    ASSERT_EQ(far->frames(10), numbers(10));
    std::shared_ptr<End> successor;
    {
      // By the time the listener looks, the descriptor's number may be in use again.
      const Busy busy(meeting_.hosting.loop());
      peer.signal(SIGKILL);
      peer.wait();
      successor = meeting_.dial();
      ASSERT_TRUE(successor->link->drain(testing::patience));
    }
    EXPECT_FALSE(far->reason().empty());
    meeting_.accept()->start()->link->send("hello", Flush::now);
    EXPECT_THAT(successor->frames(1), ElementsAre("hello"));
  }
  EXPECT_FALSE(kept->has_closed());
}

TEST_P(Links, AProcessThatCameAndWentWhileTheListenerWasBusyIsHeardInFull) {
  const std::size_t count = is_local() ? 3000 : 900;  // See Listener::Options::heartbeats.
  {
    const Busy busy(meeting_.hosting.loop());
    ASSERT_EQ(Process(dialling_peer("exit", count)).wait(), 0);
  }
  const auto far = meeting_.accept();
  far->link->send("nobody reads this", Flush::now);
  EXPECT_FALSE(far->start()->reason().empty());
  EXPECT_EQ(far->frames(), numbers(count));
}

TEST_P(Links, AKilledListenerIsNoticedAfterAllThatItSent) {
  Process peer({LINK_PEER, "wait", "3000", to_hex(meeting_.host.secret_key), listen()});
  ASSERT_TRUE(eventually([&] { return peer.out().ends_with('\n'); }));
  (is_local() ? meeting_.endpoint.local_name : meeting_.endpoint.address) =
      peer.out().substr(0, peer.out().find('\n'));
  std::shared_ptr<End> near;
  {
    const Busy busy(meeting_.dialling.loop());
    near = meeting_.dial();
    ASSERT_TRUE(eventually([&] { return peer.out().ends_with("sent\n"); }));
    peer.signal(SIGKILL);
    peer.wait();
    near->link->send("nobody reads this", Flush::now);
  }
  EXPECT_FALSE(near->reason().empty());
  EXPECT_EQ(near->frames(), numbers(3000));
}

TEST_P(Links, AKeyThatIsNotAdmittedIsRefused) {
  const auto near = meeting_.dial_as(KeyPair::generate());
  near->link->send("let me in", Flush::now);
  EXPECT_EQ(near->reason(), key_refused);
}

TEST_P(Links, AnAdmittedPublicKeyIsRefusedWithoutItsSecret) {
  const KeyPair forged{meeting_.guest.public_key, KeyPair::generate().secret_key};
  EXPECT_TRUE(meeting_.dial_as(forged)->reason().starts_with(key_refused));
  EXPECT_EQ(meeting_.accepted_count(), 0U);
}

TEST_P(Links, AListenerWithAnotherKeyIsRefused) {
  meeting_.endpoint.public_key = KeyPair::generate().public_key;
  EXPECT_TRUE(meeting_.dial()->reason().starts_with(key_refused));
  EXPECT_EQ(meeting_.accepted_count(), 0U);
}

TEST_P(Links, AnotherVersionIsRefusedWithBothNumbers) {
  const std::string reason = meeting_.dial_as(meeting_.guest, {.version = 77})->reason();
  EXPECT_THAT(reason, HasSubstr("version 77"));
  EXPECT_THAT(reason, HasSubstr("version " + std::to_string(protocol_version)));
  EXPECT_EQ(meeting_.accepted_count(), 0U);
}

TEST_P(Links, AnOversizedFrameCostsItsSenderTheLink) {
  const auto near = meeting_.dial();
  const auto far = meeting_.accept()->start();
  const auto untouched = std::make_unique_for_overwrite<char[]>(max_frame_bytes + 1);
  near->link->send({untouched.get(), max_frame_bytes + 1}, Flush::now);
  EXPECT_THAT(near->reason(), HasSubstr("over the limit"));
  EXPECT_FALSE(far->reason().empty());
  EXPECT_TRUE(far->frames().empty());
}

}  // namespace
}  // namespace tuned::net
