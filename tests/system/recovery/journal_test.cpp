#include "runtime/head/journal/journal.hpp"

#include "runtime/head/head.hpp"
#include "tests/system/recovery/recovery.hpp"

namespace tuned::testing {
namespace {

using runtime::Entry;
using runtime::Journal;

const fs::path fixture = fs::path(FIXTURES) / "journal-1.db";

Finished start_head(const fs::path& state) {
  return run({tuned_binary(), "head", "--state", state, "--listen", "127.0.0.1:0"});
}

TEST(Journal, OfFormat1OpensWhole) {
  const TemporaryFolder folder;
  fs::copy_file(fixture, folder / "journal.db");
  const std::vector<std::string> entries = Journal(folder / "journal.db").read();
  runtime::Head head({.keeps_journal = true});
  static_cast<void>(head.on_start(entries));
  std::map<Entry, int> kinds;
  for (const auto& [key, body] : head.whole_state()) ++kinds[key.first];
  EXPECT_EQ(kinds, (std::map<Entry, int>{{Entry::users, 2},
                                         {Entry::peer, 3},
                                         {Entry::node, 1},
                                         {Entry::scope, 3},
                                         {Entry::group, 1},
                                         {Entry::actor, 2},
                                         {Entry::worker, 3},
                                         {Entry::tunnel, 1}}));

  const auto ask = [&head](proto::ToHead message) {
    constexpr runtime::PeerId link{1};
    head.on_peer(link, {.user = "admin"});
    message.set_request(1);
    return std::get<runtime::Send>(head.on_message(link, message).back()).message.reply();
  };
  proto::ToHead message;
  message.mutable_list_users();
  const proto::UserRow user = ask(message).users(1);
  EXPECT_EQ(user.name(), "guest");
  EXPECT_EQ(user.weight(), 2.5);
  EXPECT_EQ(user.holds().cpus(), 3 * runtime::Amounts::one);
  EXPECT_EQ(user.holds().gpus(), runtime::Amounts::one);
  message.mutable_list_groups()->set_all_users(true);
  const proto::GroupRow group = ask(message).groups(0);
  EXPECT_EQ(group.name(), "pair");
  EXPECT_TRUE(group.ready());
  message.mutable_list_actors()->set_all_users(true);
  const proto::Reply actors = ask(message);
  for (const proto::ActorRow& actor : actors.actors()) {
    EXPECT_TRUE(actor.alive());
    EXPECT_EQ(actor.name(), actor.detached() ? "lasting" : "sum");
  }
}

TEST(Journal, ANewerFormatOrAnotherFileIsRefusedByNameAndLeftAsItIs) {
  std::string newer = bytes_of(fixture);
  newer.at(63) = 2;  // The last byte of SQLite's user_version.
  for (const auto& [bytes, words] :
       {std::pair(newer, "has format 2, and this tuned reads format 1"),
        {std::string("my notes\n"), "is not a head's journal"}}) {
    const TemporaryFolder state;
    std::ofstream(state / "journal.db") << bytes;
    const Finished refused = start_head(state / ".");
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.err, HasSubstr(words));
    EXPECT_EQ(bytes_of(state / "journal.db"), bytes);
    EXPECT_EQ(std::ranges::distance(fs::directory_iterator(state / ".")), 1);
  }
}

// A loss of power leaves any start of what was written since the last sync.
TEST(Journal, OpensWithWholeWritesWhereverItsLogIsCutShort) {
  const TemporaryFolder folder;
  Journal journal(folder / "journal.db");
  for (int write = 1; write <= 6; ++write) {
    const std::string body(3000, static_cast<char>('0' + write));
    journal.write({{{Entry::scope, "one"}, body}, {{Entry::group, "two"}, body}});
  }
  const std::string log = bytes_of(folder / "journal.db-wal");
  std::set<std::string> states;
  for (std::size_t size = log.size() % 3001; size <= log.size(); size += 3001) {
    const TemporaryFolder after;
    fs::copy_file(folder / "journal.db", after / "journal.db");
    std::ofstream(after / "journal.db-wal") << log.substr(0, size);
    const std::vector<std::string> entries = Journal(after / "journal.db").read();
    ASSERT_TRUE(entries.empty() || (entries.size() == 2 && entries[0] == entries[1]));
    states.insert(entries.empty() ? "" : entries[0]);
  }
  EXPECT_EQ(states.size(), 7U);
}

}  // namespace
}  // namespace tuned::testing
