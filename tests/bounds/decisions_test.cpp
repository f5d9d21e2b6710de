// The plain classes behind each user's bounds.
#include <sys/socket.h>

#include "runtime/head/user_links.hpp"
#include "runtime/head/users.hpp"
#include "runtime/node/writers.hpp"
#include "runtime/quota/quota.hpp"
#include "runtime/store/spill_order.hpp"
#include "tests/support/errors.hpp"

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
  EXPECT_THAT(links.overfull(10 * mib), ElementsAre(PeerId{1}));
  EXPECT_THAT(links.overfull(16 * mib), IsEmpty());
}

TEST(Users, AChangeIsSentAndSavedWithoutTheOtherUsers) {
  Outbox outbox(true);
  const Chance chance;
  Users users(outbox, chance);
  users.on_start();
  users.on_node(PeerId{1});
  proto::UserRow row;
  row.set_weight(1);
  for (const char* name : {"alice", "bob", "carol"}) {
    static_cast<void>(outbox.take());
    static_cast<void>(outbox.take_touched());
    row.set_name(name);
    row.set_public_key(chance.keys().public_key);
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
