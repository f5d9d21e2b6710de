#include <csignal>
#include <fstream>
#include <future>

#include "runtime/client/connection/connection.hpp"
#include "runtime/proto/convert.hpp"
#include "tests/net/ends.hpp"
#include "tests/system/sharing/shared_cluster.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;
using Users = SharedCluster;

detail::Connection& connection_of(const Cluster& cluster) {
  return *detail::Access::of(cluster)->connection;
}

/// The handle as `thief` would hold it, had they found out all that is in it.
template <class Handle, class Import>
Handle stolen(const Handle& handle, const Cluster& thief, Import import) {
  return Handle(import(&connection_of(thief), detail::export_handle(*detail::Access::of(handle))));
}

TEST_F(Users, AreListedWithTheirWeightsForTheAdminAlone) {
  const auto users = listing(daemons.ticket(), {"user", "list"});
  ASSERT_EQ(users.size(), 3U);
  EXPECT_EQ(users[2].at("name"), "bob");
  EXPECT_EQ(users[2].at("weight"), 2);
  for (const std::vector<std::string>& command : {std::vector<std::string>{"user", "list"},
                                                  {"user", "add", "eve"},
                                                  {"user", "remove", "bob"}}) {
    const Finished refused = daemons.command_as(alices, command);
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.err, HasSubstr("only the admin"));
    EXPECT_THAT(refused.out, IsEmpty());
  }
}

TEST_F(Users, BadNamesAndWeightsAreRefusedAndChangeNothing) {
  const std::vector<std::pair<std::vector<std::string>, std::string>> mistakes{
      {{"user", "add", "alice"}, "already"},
      {{"user", "add", "admin"}, "admin.ticket"},
      {{"user", "add", "../eve"}, "letters"},
      {{"user", "add", ""}, "letters"},
      {{"user", "add", "eve", "--weight", "0"}, "weight"},
      {{"user", "add", "eve", "--weight", "nan"}, "weight"},
      {{"user", "remove", "eve"}, "no user"},
      {{"user", "remove", ""}, "no user"},
      {{"user", "remove", "admin"}, "cannot be removed"}};
  for (const auto& [command, words] : mistakes) {
    const Finished refused = daemons.command(command);
    EXPECT_NE(refused.status, 0) << words;
    EXPECT_THAT(refused.err, HasSubstr(words));
    EXPECT_THAT(refused.out, IsEmpty());
  }
  EXPECT_EQ(listing(daemons.ticket(), {"user", "list"}).size(), 3U);
  EXPECT_THAT(alice.submit({}, node_name).get(), Not(IsEmpty()));
}

TEST_F(Users, AnothersHandlesAndIdsAreOfNoUse) {
  const auto group = alice.reserve({.bundles = {{.cpus = 1}}});
  const auto counter = alice.in_namespace("shared").spawn<Counter>({.name = "counter"}, 5);
  const auto data = alice.put(std::vector<char>(1'000'000, 'a'));
  ASSERT_EQ(counter.call<&Counter::add>(0).get(), 5);

  EXPECT_TRUE(throws(ErrorCode::not_found, "counter",
                     [&] { return bob.in_namespace("shared").find<Counter>("counter"); }));
  const auto his_counter = stolen(counter, bob, detail::import_actor);
  EXPECT_TRUE(throws(ErrorCode::unavailable, "gone",
                     [&] { return his_counter.call<&Counter::add>(1).get(); }));
  his_counter.kill();
  EXPECT_TRUE(throws(ErrorCode::not_found, "gone",
                     [&] { return stolen(data, bob, detail::import_object).get(); }));
  const auto his_group = stolen(group, bob, detail::import_group);
  EXPECT_TRUE(throws(ErrorCode::not_found, "removed", [&] {
    return bob.submit({.placement = {.group = his_group}}, node_name).get();
  }));
  his_group.remove();

  for (const std::string& id : {alice.actors().at(0).id, alice.groups().at(0).id, id_of("job")}) {
    for (std::vector<std::string> command :
         {std::vector<std::string>{"stop"}, {"logs"}, {"why"}, {"env", "--of"}}) {
      command.push_back(id);
      const Finished refused = daemons.command_as(bobs, command);
      EXPECT_EQ(refused.status, 2) << command[0];
      EXPECT_THAT(refused.err, HasSubstr("nothing of yours"));
    }
  }
  EXPECT_THAT(listing(bobs, {"actors"}), IsEmpty());
  EXPECT_THAT(listing(bobs, {"groups"}), IsEmpty());
  for (const auto& job : listing(bobs, {"jobs"})) EXPECT_EQ(job.at("user"), "bob");

  EXPECT_EQ(counter.call<&Counter::add>(0).get(), 5);
  EXPECT_EQ(data.get().back(), 'a');
  EXPECT_EQ(listing(daemons.ticket(), {"actors"}).at(0).at("user"), "alice");
  EXPECT_EQ(listing(daemons.ticket(), {"groups"}).at(0).at("user"), "alice");
  EXPECT_THAT(connect(daemons.ticket()).actors(), IsEmpty());
}

TEST_F(Users, AWorkerAdmitsNoOtherUserDirectlyOrThroughTheRelay) {
  const auto counter = alice.spawn<Counter>({.placement = {.node = "b"}});
  ASSERT_EQ(counter.call<&Counter::add>(1).get(), 1);
  const std::string id = alice.actors().at(0).id;
  std::promise<proto::Endpoint> place;
  connection_of(alice).head().subscribe(
      id,
      {.on_message = [&](auto& sent) { place.set_value(sent.actor_state().started().endpoint()); },
       .on_lost = [](const Error&) {}});
  proto::ToHead watch;
  watch.set_watch_actor(id);
  connection_of(alice).head().tell(watch);
  const net::Endpoint direct = runtime::from_proto(place.get_future().get());
  connection_of(alice).head().unsubscribe(id);
  const net::Endpoint relayed = connection_of(bob).route_to({.public_key = direct.public_key});

  net::LoopThread thread("dialling");
  const auto answers = [&](const net::Endpoint& endpoint, const Cluster& user) {
    const auto end = std::make_shared<net::End>(
        net::dial(thread.loop(), endpoint, connection_of(user).user_keys()));
    runtime::send(*end->start()->link, proto::Call());
    return !end->frames(1).empty();
  };
  EXPECT_TRUE(answers(direct, alice));
  EXPECT_TRUE(answers(relayed, alice));
  EXPECT_FALSE(answers(direct, bob));
  EXPECT_FALSE(answers(relayed, bob));
}

TEST_F(Users, ATicketWorksWithAnyLineEndsButNotInPlaceOfItsPath) {
  std::string text = daemons.command({"user", "add", "carol"}).out;
  const Finished refused = daemons.command_as(text, {"nodes"});
  EXPECT_THAT(refused.err, HasSubstr("in place of its path"));
  EXPECT_THAT(refused.err, Not(HasSubstr("secret-key")));
  std::ranges::replace(text, '\n', '\r');
  std::ofstream(alices) << text;
  EXPECT_EQ(daemons.command_as(alices, {"nodes"}).status, 0);
}

TEST_F(Users, ANodesTicketStartsNothingAndAUsersJoinsNoNode) {
  EXPECT_TRUE(throws(ErrorCode::permission_denied, "can only join",
                     [&] { return connect(daemons.node_ticket()); }));
  const Finished node = run({tuned_binary(), "node", "--join", alices});
  EXPECT_EQ(node.status, 2);
  EXPECT_THAT(node.err, HasSubstr("node.ticket"));
}

TEST_F(Users, RemovalEndsAllOfTheirWorkAndNobodyElses) {
  const auto lasting = alice.spawn<Counter>({.name = "lasting", .detached = true});
  const int process = on_the_host(lasting.call<&Counter::process>().get());
  const auto data = alice.put(std::vector<char>(1'000'000));
  const Future<void> endless = alice.submit({}, sleep_for_ever);
  const Future<void> unplaced = alice.submit({.resources = {.gpus = 1}}, sleep_for_ever);
  const auto his = bob.spawn<Counter>({.name = "lasting", .detached = true}, 7);

  ASSERT_EQ(daemons.command({"user", "remove", "alice"}).status, 0);
  EXPECT_THAT(daemons.command_as(alices, {"nodes"}).err, HasSubstr("may have been removed"));
  EXPECT_THROW(static_cast<void>(data.get()), Error);
  EXPECT_THROW(endless.get(), Error);
  EXPECT_TRUE(throws(ErrorCode::permission_denied, "alice was removed", [&] { unplaced.get(); }));
  EXPECT_TRUE(eventually([&] { return is_gone(process) && is_idle(bob); }));
  EXPECT_EQ(his.call<&Counter::add>(0).get(), 7);

  // The old ticket stays bad when the name is given out again.
  const fs::path old = alices.string() + ".old";
  fs::copy_file(alices, old);
  const Cluster namesake = connect(daemons.add_user("alice"));
  EXPECT_THAT(namesake.actors(), IsEmpty());
  EXPECT_THAT(namesake.submit({}, node_name).get(), Not(IsEmpty()));
  EXPECT_EQ(daemons.command_as(old, {"nodes"}).status, 2);
}

TEST_F(Users, ARemovedUsersWorkerOnAFrozenNodeLosesItsKeyAtOnce) {
  const fs::path folder = alice.submit({.placement = {.node = "a"}}, variable, "HOME").get();
  const auto ask_later = [](const fs::path& marks) {
    touch(marks / "started");
    if (!appears(marks / "go")) return;
    try {
      static_cast<void>(connect().nodes());
    } catch (const Error&) {
      touch(marks / "refused");
    }
  };
  const auto task = alice.submit({.placement = {.node = "a"}}, ask_later, folder);
  ASSERT_TRUE(appears(folder / "started"));
  daemons.daemon("a").signal(SIGSTOP);
  const Process removal({tuned_binary(), "user", "remove", "alice", "--cluster", daemons.ticket()});
  EXPECT_THROW(task.get(), Error);
  touch(folder / "go");
  EXPECT_TRUE(appears(folder / "refused"));
}

TEST_F(Users, AUserWhoCannotBeSavedIsNotAdded) {
  fill_the_heads_disk();
  const Finished failed = daemons.command({"user", "add", "eve"});
  EXPECT_EQ(failed.status, 1);
  EXPECT_THAT(failed.err, HasSubstr("not added"));
  EXPECT_THAT(failed.out, IsEmpty());
  EXPECT_EQ(listing(daemons.ticket(), {"user", "list"}).size(), 3U);
}

TEST_F(Users, LastThroughARestartOfTheHead) {
  ASSERT_EQ(daemons.command({"user", "remove", "alice"}).status, 0);
  daemons.kill("head");
  daemons.restart_head();
  EXPECT_EQ(daemons.command_as(bobs, {"nodes"}).status, 0);
  EXPECT_EQ(daemons.command_as(alices, {"nodes"}).status, 2);
  EXPECT_EQ(listing(daemons.ticket(), {"user", "list"}).at(1).at("weight"), 2);
}

}  // namespace
}  // namespace tuned::testing
