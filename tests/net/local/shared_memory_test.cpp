// Local links whose frames have moved to rings, and the loops that poll them.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <random>
#include <thread>

#include "net/local/outbox.hpp"
#include "net/polling.hpp"
#include "tests/net/ends.hpp"
#include "tests/support/process.hpp"

namespace tuned::net {
namespace {

using ::testing::ElementsAre;
using testing::eventually;
using ::testing::HasSubstr;

class SharedMemory : public ::testing::Test {
 protected:
  /// Both ends have moved once a frame has gone each way.
  void SetUp() override {
    near_ = meeting_.dial_as(meeting_.guest, {.shares_memory_after = 0});
    far_ = meeting_.accept()->start();
    near_->link->send("there", Flush::now);
    ASSERT_THAT(far_->frames(1), ElementsAre("there"));
    far_->link->send("back", Flush::now);
    ASSERT_THAT(near_->frames(1), ElementsAre("back"));
  }

  Meeting meeting_{""};
  std::shared_ptr<End> near_, far_;
};

TEST_F(SharedMemory, CarriesNoDescriptor) {
  near_->link->send_with_fd("with one", STDIN_FILENO);
  EXPECT_THAT(near_->reason(), HasSubstr("through shared memory"));
}

TEST_F(SharedMemory, FramesOfEverySizeAroundTheRingsArriveWhole) {
  std::mt19937 random(1);
  std::vector<std::string> sent{"there"};
  for (int count = 0; count < 300; ++count) {
    const std::size_t size =
        count % 3 == 0 ? Ring::capacity - 8 + random() % 16 : random() % 70'000;
    near_->link->send(sent.emplace_back(random_bytes(size)), Flush::now);
  }
  EXPECT_TRUE(far_->frames(sent.size()) == sent);
}

TEST_F(SharedMemory, ABacklogIsDeliveredAfterAClose) {
  const std::string large = random_bytes(5'000'000);
  far_->link->send(large, Flush::now);
  far_->link->close();
  EXPECT_THAT(near_->reason(), HasSubstr("closed"));
  EXPECT_TRUE(near_->frames() == (std::vector<std::string>{"back", large}));
}

TEST_F(SharedMemory, DrainNeedsNoLoopAndSaysWhereTheReaderStalls) {
  const Busy own(meeting_.dialling.loop());
  const std::string large = random_bytes(5'000'000);
  {
    const Busy reader(meeting_.hosting.loop());
    near_->link->send(large, Flush::now);
    EXPECT_FALSE(near_->link->drain(std::chrono::milliseconds(5)));
  }
  EXPECT_TRUE(near_->link->drain(testing::patience));
  EXPECT_TRUE(far_->frames(2).back() == large);
}

TEST_F(SharedMemory, AForkedChildCannotDisturbIt) {
  const pid_t child = fork();
  if (child == 0) {
    meeting_.dialling.loop().help_once();
    _exit(0);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  near_->link->send("still", Flush::now);
  EXPECT_THAT(far_->frames(2), ElementsAre("there", "still"));
}

TEST_F(SharedMemory, InputIsTakenWhenAHelperHasLeft) {
  for (std::size_t count = 2; count < 50; ++count) {
    if (count % 2 == 0) meeting_.dialling.loop().help_once();
    if (count % 3 == 0) EXPECT_FALSE(meeting_.dialling.loop().help_until([] { return false; }));
    far_->link->send("more", Flush::now);
    ASSERT_EQ(near_->frames(count).size(), count);
  }
}

TEST(Helpers, TakeTurnsWithTheLoopAndMissNoAnswer) {
  Meeting meeting("");
  Loop& loop = meeting.dialling.loop();
  const auto link = dial(loop, meeting.endpoint, meeting.guest, {.shares_memory_after = 0});
  std::array<std::atomic<int>, 3> answers{};
  std::atomic<int> inside = 0;
  std::atomic<bool> has_overlapped = false;
  link->start({.on_frame = [&](Frame frame) {
    if (++inside > 1 || !loop.is_current()) has_overlapped = true;
    std::atomic<int>& own = answers.at(static_cast<std::size_t>(frame.bytes.front()));
    --inside;
    ++own;
    own.notify_one();
  }});
  const auto echo = meeting.accept()->link;
  echo->start({.on_frame = [echo](Frame frame) { echo->send(frame.bytes, Flush::now); }});
  {
    std::vector<std::jthread> threads;
    for (std::size_t own = 0; own < answers.size(); ++own) {
      threads.emplace_back([&, own] {
        for (int round = 0; round < 2000; ++round) {
          link->send(std::string(1, static_cast<char>(own)), Flush::now);
          if (!loop.help_until([&] { return answers[own] > round; })) answers[own].wait(round);
        }
      });
    }
  }
  meeting.dialling.call([&] { link->close(); });
  EXPECT_FALSE(has_overlapped);
  for (const auto& count : answers) EXPECT_EQ(count, 2000);
}

TEST(SharedMemoryPeer, KilledInMidWriteLeavesOnlyWholeFrames) {
  Meeting meeting("");
  for (std::size_t round = 1; round <= 8; ++round) {
    testing::Process peer({LINK_PEER, "flood", "300007", to_hex(meeting.guest.secret_key),
                           to_hex(meeting.host.public_key), meeting.endpoint.local_name, ""});
    const auto far = meeting.accept()->start();
    far->frames(1);
    far->link->send("go", Flush::now);
    far->frames(round + 1);
    peer.signal(SIGKILL);
    EXPECT_THAT(far->reason(), HasSubstr("closed"));
    const std::vector<std::string> frames = far->frames();
    ASSERT_GT(frames.size(), round);
    for (std::size_t at = 1; at < frames.size(); ++at) {
      ASSERT_TRUE(frames[at] == std::string(300'007, static_cast<char>(at))) << at;
    }
  }
}

/// A peer that is played by hand.
struct ByHand {
  ByHand() {
    std::array<int, 2> ends{};
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
    socket = Fd(ends[0]);
    end = std::make_shared<End>(adopt(thread.loop(), Fd(ends[1])))->start();
  }

  LoopThread thread{"link"};
  Fd socket;
  Outbox outbox;
  std::shared_ptr<End> end;
};

TEST(SharedMemoryPeer, WhoseMemoryCouldShrinkStaysOnTheSocket) {
  Fd sealed;
  ASSERT_TRUE(Rings::make(sealed));
  const Fd memory(memfd_create("unsealed", MFD_CLOEXEC));
  ASSERT_EQ(ftruncate(memory.get(), lseek(sealed.get(), 0, SEEK_END)), 0);
  ByHand peer;
  ASSERT_EQ(peer.outbox.signal(peer.socket.get(), Signal::offer, memory.get()), 0);
  ASSERT_EQ(peer.outbox.signal(peer.socket.get(), Signal::moved), 0);
  ASSERT_EQ(peer.outbox.send(peer.socket.get(), "plain", -1), 0);
  EXPECT_THAT(peer.end->frames(1), ElementsAre("plain"));
}

TEST(SharedMemoryPeer, ThatScribblesOnItLosesOnlyItsLink) {
  std::mt19937 random(2);
  for (int round = 0; round < 20; ++round) {
    Fd memory;
    ASSERT_TRUE(Rings::make(memory));
    std::string noise(static_cast<std::size_t>(lseek(memory.get(), 0, SEEK_END)), 0);
    for (char& byte : noise) byte = static_cast<char>(random());
    ASSERT_EQ(pwrite(memory.get(), noise.data(), noise.size(), 0), std::ssize(noise));
    ByHand peer;
    ASSERT_EQ(peer.outbox.signal(peer.socket.get(), Signal::offer, memory.get()), 0);
    std::ignore = peer.outbox.signal(peer.socket.get(), Signal::moved);
    peer.end->link->send(noise, Flush::now);
    EXPECT_THAT(peer.end->reason(), HasSubstr("protocol"));
  }
}

TEST(SharedMemoryPeer, ThatWipesItLosesItsLinkAndRepeatsNoFrame) {
  Fd memory;
  const std::unique_ptr<Rings> rings = Rings::make(memory);
  ByHand peer;
  ASSERT_EQ(Outbox().send(&rings->out, "once", -1), 0);
  ASSERT_EQ(peer.outbox.signal(peer.socket.get(), Signal::offer, memory.get()), 0);
  ASSERT_EQ(peer.outbox.signal(peer.socket.get(), Signal::moved), 0);
  ASSERT_THAT(peer.end->frames(1), ElementsAre("once"));
  const std::string zeros(static_cast<std::size_t>(lseek(memory.get(), 0, SEEK_END)), 0);
  ASSERT_EQ(pwrite(memory.get(), zeros.data(), zeros.size(), 0), std::ssize(zeros));
  std::ignore = peer.outbox.signal(peer.socket.get(), Signal::wake_up);
  EXPECT_THAT(peer.end->reason(), HasSubstr("protocol"));
  EXPECT_THAT(peer.end->frames(), ElementsAre("once"));
}

TEST(Spinning, AlmostStopsWhereItFailsAndResumesWhereItPays) {
  Spin spin;
  const auto spins_in = [&spin](int waits, bool is_answered) {
    int spins = 0;
    while (waits-- > 0) {
      if (!spin.is_due()) continue;
      ++spins;
      spin.on_end(is_answered);
    }
    return spins;
  };
  EXPECT_EQ(spins_in(1000, true), 1000);
  EXPECT_LT(spins_in(10'000, false), 50);
  EXPECT_GT(spins_in(1000, true), 700);
}

}  // namespace
}  // namespace tuned::net
