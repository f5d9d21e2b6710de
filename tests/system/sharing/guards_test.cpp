// What one user's mistakes and bad luck must not do, to them or to others.
#include <csignal>
#include <future>
#include <tuned/tune.hpp>

#include "runtime/client/connection/connection.hpp"
#include "tests/runtime/env/scripts.hpp"
#include "tests/system/sharing/shared_cluster.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;
using Guards = SharedCluster;

/// Its tasks' code comes from its own node.
struct Sender {
  void send_to(const std::string& node) {
    sent = connect().submit({.placement = {.node = node}}, node_name);
  }
  [[nodiscard]] std::string outcome() const { return sent.value().get(); }
  using Methods = tuned::Methods<&Sender::send_to, &Sender::outcome>;
  std::optional<Future<std::string>> sent;
};

TEST_F(Guards, TheClusterFlagBeatsTheVariable) {
  const ProcessOptions as_admin{.env = {{"TUNED_CLUSTER", daemons.ticket()}}};
  EXPECT_EQ(run({tuned_binary(), "jobs"}, as_admin).status, 0);
  for (std::vector<std::string> command : {std::vector<std::string>{"status"},
                                           {"jobs"},
                                           {"env"},
                                           {"stop", id_of("job")},
                                           {"user", "remove", "bob"}}) {
    command.insert(command.begin(), tuned_binary());
    command.insert(command.end(), {"--cluster", "missing.ticket"});
    EXPECT_THAT(run(command, as_admin).err, HasSubstr("missing.ticket")) << command[1];
  }
}

TEST_F(Guards, NothingTakesTheIdOfAnothersJobActorOrGroup) {
  const auto actor = alice.spawn<Counter>({});
  const auto group = alice.reserve({.bundles = {{.cpus = 1}}});
  const detail::Context& context = *detail::Access::of(bob);
  const std::string his_job = context.connection->scope_of(context);
  for (const std::string& hers : {id_of("job"), alice.actors().at(0).id, alice.groups().at(0).id}) {
    std::array<proto::ToHead, 3> attempts;
    attempts[0].mutable_spawn()->set_id(hers);
    attempts[0].mutable_spawn()->mutable_demand()->set_scope(his_job);
    attempts[1].mutable_open_scope()->set_id(hers);
    attempts[1].mutable_open_scope()->set_parent(his_job);
    attempts[2].mutable_reserve()->set_id(hers);
    attempts[2].mutable_reserve()->set_scope(his_job);
    attempts[2].mutable_reserve()->add_bundles();
    for (const proto::ToHead& attempt : attempts) {
      EXPECT_TRUE(throws(ErrorCode::invalid_argument, "in use",
                         [&] { return context.connection->head().ask(attempt); }));
    }
  }
}

TEST_F(Guards, StopRefusesADigitOrThreeThoughOnlyOneIdStartsSo) {
  const auto group = alice.reserve({.bundles = {{.cpus = 1}}});
  const std::string id = alice.groups().at(0).id;
  for (const std::size_t digits : {1U, 3U}) {
    EXPECT_THAT(daemons.command_as(alices, {"stop", id.substr(0, digits)}).err,
                HasSubstr("digits"));
  }
  EXPECT_EQ(alice.groups().size(), 1U);
}

TEST_F(Guards, ATrialsLogsKeepTheirTabsAndNameTheResultsFolder) {
  const TemporaryFolder folder;
  const auto train = [](tune::Trial& /*trial*/) {
    std::cout << "\tepoch\t1\a\n" << std::flush;
    sleep_for_ever();
  };
  const auto search = std::async(std::launch::async, [&] {
    return tune::run(alice, tune::trainable(+train), {},
                     {.name = "search", .storage = folder / "results", .quiet = true});
  });
  const std::string trial = id_of("trial");
  Finished logs;
  EXPECT_TRUE(eventually([&] {
    logs = daemons.command_as(alices, {"logs", trial});
    return !logs.out.empty();
  }));
  EXPECT_THAT(logs.out, HasSubstr(") \tepoch\t1?\n"));
  EXPECT_THAT(logs.err, HasSubstr((folder / "results/search/trials").string()));
  EXPECT_EQ(daemons.command_as(alices, {"stop", trial}).status, 0);
}

TEST_F(Guards, AUserWhoseTicketCannotBePrintedIsNotAdded) {
  const TemporaryFolder folder;
  const std::string into_a_closed_pipe = R"(
      { until [ -e closed ]; do sleep 0.01; done; "$0" user add eve --cluster "$1"; } |
      { exec <&-; touch closed; })";
  const Finished failed = run({"sh", "-c", into_a_closed_pipe, tuned_binary(), daemons.ticket()},
                              {.cwd = folder.path()});
  EXPECT_THAT(failed.err, HasSubstr("not added"));
  EXPECT_EQ(listing(daemons.ticket(), {"user", "list"}).size(), 3U);
}

TEST_F(Guards, NodesForgetAUserWhoCouldNotBeSaved) {
  bob.submit({.placement = {.node = "a"}}, node_name).get();  // While there is room for his code.
  fill_the_heads_disk();
  EXPECT_EQ(daemons.command({"user", "add", "eve"}).status, 1);
  // A node takes its orders in turn, so after this it has heard of her.
  const fs::path homes = daemons.state("a") / "user-homes";
  EXPECT_EQ(bob.submit({.placement = {.node = "a"}}, node_name).get(), "a");
  EXPECT_TRUE(fs::exists(homes / "bob-2"));
  EXPECT_TRUE(eventually([&] { return !fs::exists(homes / "eve-3"); }));
}

TEST_F(Guards, OneUsersStalledFetchHoldsUpNobodyElsesStart) {
  const auto in_the_way =
      bob.spawn<Counter>({.resources = {.cpus = 1}, .placement = {.node = "b"}});
  in_the_way.call<&Counter::add>(0).get();
  const auto sender = alice.spawn<Sender>({.resources = {.cpus = 0}, .placement = {.node = "a"}});
  sender.call<&Sender::send_to>("b").get();
  daemons.daemon("a").signal(SIGSTOP);
  in_the_way.kill();
  EXPECT_TRUE(eventually([&] {
    return listing(daemons.ticket(), {"user", "list"}).at(1).at("holds").at("cpus") == 1;
  }));

  const TaskOptions unlike_the_last{
      .resources = {.cpus = 0}, .placement = {.node = "b"}, .env = {.vars = {{"NEW", "1"}}}};
  EXPECT_EQ(bob.submit(unlike_the_last, node_name).get(), "b");
  EXPECT_TRUE(std::ranges::all_of(bob.nodes(), &NodeInfo::alive));
  daemons.daemon("a").signal(SIGCONT);
  EXPECT_EQ(sender.call<&Sender::outcome>().get(), "b");
}

TEST(HookQueue, DropsTheRunsOfWorkersThatAreNoLongerWanted) {
  constexpr std::size_t runs_at_once = 8;
  const TemporaryFolder folder;
  const std::string hook =
      script(folder / "hook", "cd '" + folder.path().string() +
                                  "'; echo >> runs; until [ -e go ]; do sleep 0.1; done");
  const TestCluster daemons({{.name = "a"}}, {"--env-hook", hook});
  const Cluster cluster = connect(daemons.add_user("alice"));
  const auto spawn = [&] { return cluster.spawn<Counter>({.resources = {.cpus = 0.01}}); };
  std::vector<decltype(spawn())> actors;
  std::generate_n(std::back_inserter(actors), 3 * runs_at_once, spawn);
  ASSERT_TRUE(eventually([&] { return text_of(folder / "runs").size() == runs_at_once; }));
  for (const auto& actor : actors) actor.kill();
  ASSERT_TRUE(eventually([&] { return is_idle(cluster); }));

  touch(folder / "go");
  EXPECT_EQ(cluster.submit({}, node_name).get(), "a");
  EXPECT_EQ(text_of(folder / "runs").size(), runs_at_once + 1);
}

}  // namespace
}  // namespace tuned::testing
