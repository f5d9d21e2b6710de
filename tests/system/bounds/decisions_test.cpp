// The plain classes behind each user's bounds.
#include <sys/resource.h>
#include <sys/socket.h>

#include "net/handshakes.hpp"
#include "runtime/base/descriptors.hpp"
#include "runtime/head/state/users.hpp"
#include "runtime/head/user_links.hpp"
#include "runtime/node/users/writers.hpp"
#include "runtime/store/client/fetcher.hpp"
#include "runtime/store/objects/spill_order.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/eventually.hpp"

namespace tuned::runtime {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

TEST(Quota, HasNoBoundUntilItIsShared) {
  Quota quota;
  quota.set_terms({.bound = 10});
  quota.set_capacity(800);
  EXPECT_TRUE(quota.try_add("admin", 5000));
  quota.set_shared(true);
  EXPECT_FALSE(quota.try_add("admin", 1));
  EXPECT_TRUE(quota.try_add("alice", 10));
}

TEST(Quota, GivesAUserHalfAndKeepsTheLastEighthForThoseWhoHoldLittle) {
  Quota quota;
  quota.set_terms({.what = "seats", .remedy = "raise --seats"});
  quota.set_capacity(800);
  quota.set_shared(true);
  Charge alices(quota, "alice");
  alices.add(400);
  EXPECT_TRUE(
      testing::throws(ErrorCode::limit_exceeded,
                      "bound of 400 seats. End some of their work, or the admin can raise --seats",
                      [&] { alices.add(1); }));
  EXPECT_FALSE(quota.try_add("bob", 301));
  EXPECT_TRUE(quota.try_add("bob", 300));
  EXPECT_TRUE(quota.try_add("carol", 100));
  alices = {};
  EXPECT_TRUE(quota.try_add("bob", 100));
  EXPECT_EQ(quota.total(), 500U);
}

TEST(SpillOrder, MovesTheObjectsOfTheUserWhoHasMost) {
  store::SpillOrder order(100, 10);
  order.on_added("oldest", 20, "bob");
  order.on_added("first", 40, "alice");
  order.on_added("second", 30, "alice");
  EXPECT_EQ(order.take_beyond("alice", 70), std::nullopt);
  order.on_added("newest", 20, "bob");
  EXPECT_EQ(order.take_next(), "first");
  EXPECT_EQ(order.take_next(), std::nullopt);
  EXPECT_EQ(order.take_beyond("bob", 30), "oldest");
}

TEST(Writers, OverrunOnlyByWhatTheyWriteThemselves) {
  const auto reading = [](int held, int written, int capacity) {
    return DiskReading{{held, 0}, {written, 0}, {capacity / 2, 0}, {capacity, 0}};
  };
  EXPECT_FALSE(has_overrun(reading(100, 100, 800), reading(400, 400, 800)));
  EXPECT_TRUE(has_overrun(reading(100, 100, 800), reading(401, 401, 800)));
  EXPECT_FALSE(has_overrun(reading(500, 500, 800), reading(500, 500, 800)));
  // Their objects fill the bound, and a trial writes its log.
  EXPECT_FALSE(has_overrun(reading(400, 0, 800), reading(410, 10, 800)));
  // Something else has filled the disk.
  EXPECT_FALSE(has_overrun(reading(100, 100, 800), reading(110, 110, 110)));
}

TEST(Writers, AreThoseOfTheLargestRecentFiles) {
  const std::vector<Writer> workers{{"one", "/s/job", {"/s/job/worker-1"}},
                                    {"ten", "/s/job", {"/s/job/worker-10"}},
                                    {"other", "/s/job2", {"/s/job2/worker-2"}}};
  const WrittenFile log{"/s", "job/worker-1/log", {5, 1}, true};
  const Blame known =
      find_writers(workers, {log, {"/s", "job/worker-10/big", {90, 1}, true}}, {50, 0}, false);
  EXPECT_THAT(known.workers, ElementsAre("ten"));
  ASSERT_EQ(known.files.size(), 1U);
  EXPECT_EQ(known.files[0].path, "job/worker-10/big");

  const Blame of_outputs =
      find_writers(workers, {log, {"/s", "job/trial-0-0/model", {90, 1}, true}}, {50, 0}, false);
  EXPECT_THAT(of_outputs.workers, ElementsAre("one", "ten"));
  EXPECT_THAT(of_outputs.files, IsEmpty());
}

TEST(UserLinks, TheFullestOfAUserWhoDoesNotReadAreEnded) {
  constexpr std::size_t mib = std::size_t{1} << 20U;
  net::Loop loop;
  UserLinks links;
  std::vector<net::Fd> readers;
  for (const auto& [user, size] : {std::pair("alice", 9U), {"alice", 6U}, {"bob", 9U}}) {
    std::array<int, 2> ends{};
    ASSERT_EQ(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), 0);
    readers.emplace_back(ends[1]);
    const std::shared_ptr<net::Link> link = net::adopt(loop, net::Fd(ends[0]));
    link->send(std::string(size * mib, 'x'), net::Flush::now);
    links.add(PeerId{readers.size()}, user, link);
  }
  constexpr PeerId call{9};
  const auto ended = [&](std::size_t bound, std::size_t bobs_relayed) {
    std::vector<PeerId> peers;
    links.trim(bound, {{"bob", bobs_relayed, [&] { peers.push_back(call); }}},
               [&peers](PeerId peer) { peers.push_back(peer); });
    return peers;
  };
  EXPECT_THAT(ended(10 * mib, 0), ElementsAre(PeerId{1}));
  EXPECT_THAT(ended(16 * mib, mib), IsEmpty());
  EXPECT_THAT(ended(16 * mib, 12 * mib), ElementsAre(call));
}

TEST(Descriptors, TwoUsersProgramsLeaveSomeToAThird) {
  const rlimit files{1024, 1024};
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &files), 0);
  descriptor_quota().set_shared(true);
  std::vector<Charge> links;
  for (const char* user : {"alice", "bob"}) {
    EXPECT_TRUE(testing::throws(ErrorCode::limit_exceeded, "bound", [&] {
      while (true) links.push_back(take_descriptors(user, 1, DescriptorUse::program_link));
    }));
  }
  EXPECT_EQ(links.size(), 360U + 270 + 2 * 16);
  descriptor_quota().set_shared(false);
}

TEST(Handshakes, TheOldestGoAtTheCapAndAllAtTheDeadline) {
  using net::Handshakes;
  Handshakes handshakes;
  const Handshakes::Time start;
  for (int socket = 1; socket <= 10; ++socket) handshakes.add(socket, start);
  handshakes.remove(2);
  EXPECT_THAT(handshakes.take_excess(start, 2), ElementsAre(1));
  handshakes.add(3, start + Handshakes::grace);  // Another connection has its number.
  EXPECT_THAT(handshakes.take_excess(start + Handshakes::grace, 2), ElementsAre(4, 5, 6, 7, 8, 9));
  EXPECT_THAT(handshakes.take_excess(start + Handshakes::deadline, 2), ElementsAre(10));
  EXPECT_FALSE(handshakes.is_empty());
}

TEST(Fetcher, AUsersFetchesWaitForAnEighthOfTheirDescriptors) {
  descriptor_quota().set_terms({.bound = 128});  // Enough for two links.
  descriptor_quota().set_shared(true);
  store::Fetcher fetcher(nullptr);
  for (const char* user : {"alice", "bob"}) fetcher.admit(user, net::KeyPair::generate());
  std::atomic<int> begun = 0;
  std::promise<void> go;
  const auto fetch = [&, gate = go.get_future().share()](int number) {
    fetcher.fetch("alice", std::to_string(number), {.public_key = std::to_string(number % 3)},
                  [&](StoreClient& /*client*/) {
                    ++begun;
                    gate.wait();
                    EXPECT_LE(descriptor_quota().held_by("alice"), 16U);
                  });
  };
  std::vector<std::jthread> threads;
  threads.reserve(12);
  for (int number = 0; number < 12; ++number) threads.emplace_back(fetch, number);
  EXPECT_TRUE(testing::eventually([&] { return begun >= 2; }));
  fetcher.fetch("bob", "x", {}, [&](StoreClient& /*client*/) { EXPECT_EQ(begun, 2); });
  go.set_value();
  threads.clear();
  EXPECT_EQ(begun, 12);

  Charge all(descriptor_quota(), "alice");
  all.set(128);
  fetcher.fetch("alice", "at the bound", {}, [&](StoreClient& /*client*/) { ++begun; });
  EXPECT_EQ(begun, 13);
  EXPECT_EQ(descriptor_quota().held_by("alice"), 128U);
  descriptor_quota().set_shared(false);
}

TEST(Users, AChangeIsSentAndSavedWithoutTheOtherUsers) {
  Outbox outbox(true);
  const RandomSource random;
  Users users(outbox, random);
  users.on_start();
  users.on_node(PeerId{1});
  proto::UserRow row;
  row.set_weight(1);
  for (const char* name : {"alice", "bob", "carol"}) {
    static_cast<void>(outbox.take());
    static_cast<void>(outbox.take_touched());
    row.set_name(name);
    row.set_public_key(random.keys().public_key);
    users.add(row, {});
  }
  const auto sent = [&outbox] {
    for (const HeadAction& action : outbox.take()) {
      if (const auto* send = std::get_if<Send>(&action)) return send->message.user_keys();
    }
    return proto::UserKeys();
  };
  EXPECT_EQ(sent().keys_size(), 1);
  EXPECT_THAT(outbox.take_touched(),
              ElementsAre(EntryKey(Entry::users, ""), EntryKey(Entry::users, "carol")));
  EXPECT_EQ(users.saved("")->users_size(), 1);
  users.remove("carol", {});
  EXPECT_THAT(sent().removed(), ElementsAre("carol-3"));
  EXPECT_FALSE(users.saved("carol"));
  EXPECT_EQ(users.saved("")->last_number(), 3U);
}

}  // namespace
}  // namespace tuned::runtime
