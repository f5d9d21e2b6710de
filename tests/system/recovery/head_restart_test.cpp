#include <sys/resource.h>

#include <csignal>

#include "tests/system/recovery/recovery.hpp"

namespace tuned::testing {
namespace {

class HeadRestart : public ::testing::Test {
 protected:
  ~HeadRestart() override {
    if (HasFailure()) std::cerr << daemons.logs();
  }

  void restart() {
    daemons.kill("head");
    daemons.restart_head();
  }

  TestCluster daemons;
  const Cluster cluster = connect(daemons.add_user("alice"));
  const TemporaryFolder folder;
};

TEST_F(HeadRestart, KeepsNamesGroupsAndActorsWhoseCallsGoOnMeanwhile) {
  const PlacementGroup group =
      cluster.reserve({.name = "pair", .bundles = {{.cpus = 1}, {.cpus = 1}}});
  const auto actor = cluster.spawn<Counter>(
      {.name = "sum", .resources = {.cpus = 1}, .placement = {.group = group}}, 5);
  const auto slow = actor.call<&Counter::wait_for>(folder / "started", folder / "go");
  ASSERT_TRUE(appears(folder / "started"));
  const GroupInfo before = cluster.groups().at(0);

  daemons.kill("head");
  touch(folder / "go");
  EXPECT_TRUE(slow.get(patience));
  EXPECT_EQ(actor.call<&Counter::add>(1).get(patience), 6);
  daemons.restart_head();

  EXPECT_EQ(cluster.find<Counter>("sum").call<&Counter::add>(1).get(patience), 7);
  const GroupInfo after = cluster.groups().at(0);
  EXPECT_EQ(after.id, before.id);
  EXPECT_EQ(after.node_ids, before.node_ids);
  EXPECT_EQ(cpus(cluster, &NodeInfo::available), 0);
  group.remove();
  EXPECT_TRUE(eventually([&] { return is_idle(cluster); }));
}

TEST_F(HeadRestart, WhatIsAskedMeanwhileWaitsAndRunsOnce) {
  const auto note = [](const fs::path& file) { std::ofstream(file, std::ios::app) << 'x'; };
  cluster.submit({}, note, folder / "first").get();
  auto unwanted = std::optional(cluster.spawn<Counter>({.resources = {.cpus = 1}}));
  const int process = unwanted->call<&Counter::process>().get();

  daemons.kill("head");
  unwanted.reset();
  const auto task = cluster.submit({}, note, folder / "second");
  auto spawned = std::async(std::launch::async, [&] { return cluster.spawn<Counter>({}, 3); });
  daemons.restart_head();

  task.get(patience);
  EXPECT_EQ(bytes_of(folder / "second"), "x");
  EXPECT_EQ(spawned.get().call<&Counter::add>(1).get(patience), 4);
  EXPECT_TRUE(eventually([&] { return is_gone(process); }));
}

TEST_F(HeadRestart, FilesThatWereOnTheirWayAreSentAgain) {
  cluster.submit({}, node_name).get(patience);
  std::ofstream(folder / "data") << "shipped";
  daemons.daemon("head").signal(SIGSTOP);
  auto read = std::async(std::launch::async, [&] {
    const auto task = [] { return bytes_of("data"); };
    return cluster.submit({.env = {.files = {folder / "data"}}}, task).get(2 * patience);
  });
  EXPECT_EQ(read.wait_for(std::chrono::milliseconds(300)), std::future_status::timeout);
  restart();
  EXPECT_EQ(read.get(), "shipped");
}

TEST_F(HeadRestart, RunningTrialsGoOnAndNewOnesGetTheirData) {
  CountingSearch search(cluster, {.num_samples = 6});
  ASSERT_TRUE(search.advances(0) && search.advances(1));
  daemons.kill("head");
  EXPECT_TRUE(search.advances(0) && search.advances(1));
  daemons.restart_head();
  daemons.add_node({.name = "late"});  // It has neither the code nor the data.
  ASSERT_TRUE(search.advances(2));
  for (const tune::TrialResult& trial : search.finish()) {
    EXPECT_EQ(trial.state, tune::TrialState::completed) << trial.error;
    EXPECT_EQ(trial.metrics.at("loss"), CountingSearch::data_size);
    EXPECT_TRUE(trial.id > 2 || trial.attempts == 1);
    EXPECT_TRUE(has_no_repeat_or_gap(steps_of(search.marks / ".", trial.id)));
  }
}

TEST_F(HeadRestart, ASearchInsideATaskGoesOn) {
  const auto search = [](const fs::path& marks) {
    const tune::Results results =
        tune::run(connect(), tune::trainable(count_until_told, marks, std::vector<int>(3)),
                  {{"x", tune::uniform(0, 1)}},
                  {.storage = marks / "results", .num_samples = 3, .quiet = true});
    return std::ranges::count(results.trials(), tune::TrialState::completed,
                              &tune::TrialResult::state);
  };
  const auto completed = cluster.submit({.resources = {.cpus = 0}}, search, folder / ".");
  for (std::size_t steps = 3; steps < 12; steps += 4) {
    ASSERT_TRUE(eventually([&] { return steps_of(folder / ".", 0).size() >= steps; }));
    restart();
  }
  touch(folder / "finish");
  EXPECT_EQ(completed.get(patience), 3);
  EXPECT_TRUE(has_no_repeat_or_gap(steps_of(folder / ".", 0)));
}

/// Waits for a task like itself, and the second of them first for `go`.
int nest(const fs::path& marks, const std::string& name, int depth) {
  if (depth == 2) {
    touch(marks / name);
    static_cast<void>(appears(marks / "go"));
  }
  return depth == 4 ? depth : connect().submit({}, nest, marks, name, depth + 1).get();
}

TEST_F(HeadRestart, NestedTasksOfTwoJobsKeepTheCpusThatTheyHadBorrowed) {
  daemons.daemon("b").signal(SIGINT);
  daemons.daemon("a").signal(SIGINT);
  ASSERT_TRUE(eventually([&] { return cpus(cluster, &NodeInfo::total) == 0; }));
  daemons.add_node({.name = "both", .cpus = 2});
  const std::array tasks{cluster.submit({}, nest, folder / ".", "one", 1),
                         connect(daemons.ticket()).submit({}, nest, folder / ".", "two", 1)};
  ASSERT_TRUE(appears(folder / "one") && appears(folder / "two"));
  restart();
  touch(folder / "go");
  EXPECT_THAT(get_all(tasks, patience), ::testing::ElementsAre(4, 4));
}

TEST_F(HeadRestart, WorkForTheIdOfItsEarlierNodeFails) {
  const Placement earlier{.node = node_named(cluster, "head").value().id};
  restart();
  const auto task = cluster.submit({.resources = {.cpus = 0}, .placement = earlier}, node_name);
  EXPECT_TRUE(throws(ErrorCode::unavailable, "node that was lost", [&] { task.get(patience); }));
}

TEST_F(HeadRestart, AJournalThatCouldNotBeWrittenCatchesUp) {
  const auto limit_files = [this](rlim_t bytes) {
    const rlimit limit{bytes, RLIM_INFINITY};
    ASSERT_EQ(::prlimit(daemons.daemon("head").pid(), RLIMIT_FSIZE, &limit, nullptr), 0);
  };
  const PlacementGroup removed = cluster.reserve({.name = "removed", .bundles = {{.cpus = 1}}});
  limit_files(0);
  removed.remove();
  const PlacementGroup kept = cluster.reserve({.name = "kept", .bundles = {{.cpus = 1}}});
  limit_files(RLIM_INFINITY);
  ASSERT_TRUE(eventually([&] { return daemons.logs().find("up to date") != std::string::npos; }));
  restart();
  ASSERT_EQ(cluster.groups().size(), 1U);
  EXPECT_EQ(cluster.groups().at(0).name, "kept");
}

TEST_F(HeadRestart, ObjectsComeBackFromTheirCreator) {
  const Ref<std::string> text = cluster.put(std::string(3'000'000, 'x') + "end");
  restart();
  const auto tail = [](const std::string& whole) { return whole.substr(2'999'999); };
  EXPECT_EQ(cluster.submit({.placement = {.node = "b"}}, tail, text).get(patience), "xend");
}

TEST_F(HeadRestart, ActorsOnItsOwnNodeStartAgainWithTheirVariablesWhichOnlyDetachedOnesStore) {
  const auto on_head = [](const char* name, const char* value, bool detached) {
    return ActorOptions{.name = name,
                        .placement = {.node = "head"},
                        .env = {.vars = {{"PHRASE", value}}},
                        .max_restarts = 1,
                        .detached = detached};
  };
  const auto plain = cluster.spawn<Counter>(on_head("plain", "kept-by-its-program", false), 4);
  const auto lasting = cluster.spawn<Counter>(on_head("lasting", "kept-in-the-journal", true));
  const auto mortal = cluster.spawn<Counter>({.placement = {.node = "head"}});
  for (const auto& actor : {plain, lasting, mortal}) actor.call<&Counter::add>(1).get();
  cluster.submit({.env = {.vars = {{"PHRASE", "kept-by-its-program"}}}}, node_name).get();

  daemons.kill("head");
  const fs::path file = daemons.state("head") / "journal.db";
  const std::string journal = bytes_of(file) + bytes_of(file.string() + "-wal");
  EXPECT_THAT(journal, HasSubstr("kept-in-the-journal"));
  EXPECT_THAT(journal, Not(HasSubstr("kept-by-its-program")));
  EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  daemons.restart_head();

  ASSERT_TRUE(eventually([&] {
    return std::ranges::count_if(cluster.actors(), [](const ActorInfo& actor) {
             return actor.alive && actor.restarts == 1;
           }) == 2;
  }));
  EXPECT_EQ(plain.call<&Counter::add>(1).get(patience), 5);
  EXPECT_EQ(plain.call<&Counter::read>("PHRASE").get(patience), "kept-by-its-program");
  EXPECT_EQ(lasting.call<&Counter::read>("PHRASE").get(patience), "kept-in-the-journal");
  EXPECT_TRUE(throws(ErrorCode::unavailable, "lost with its node",
                     [&] { return mortal.call<&Counter::add>(1).get(patience); }));
}

TEST_F(HeadRestart, AWorkerThatEndsMeanwhileIsReportedWithItsCause) {
  const auto actor = cluster.spawn<Counter>({.placement = {.node = "a"}});
  const int process = actor.call<&Counter::process>().get();
  daemons.kill("head");
  ::kill(process, SIGSEGV);
  ASSERT_TRUE(eventually([&] { return is_gone(process); }));
  daemons.restart_head();
  ASSERT_TRUE(eventually([&] { return !cluster.actors().at(0).alive; }));
  EXPECT_TRUE(throws(ErrorCode::unavailable, "SIGSEGV",
                     [&] { return actor.call<&Counter::add>(1).get(patience); }));
}

TEST_F(HeadRestart, AWorkerThatPrintsIsNotHeldUp) {
  const auto chatter = [](const fs::path& marks) {
    touch(marks / "started");
    static_cast<void>(appears(marks / "go"));
    for (int line = 0; line < 10'000; ++line) std::cout << std::string(99, '.') << '\n';
    return true;
  };
  const auto task = cluster.submit({}, chatter, folder / ".");
  ASSERT_TRUE(appears(folder / "started"));
  daemons.kill("head");
  touch(folder / "go");
  EXPECT_TRUE(task.get(patience));
}

TEST(HeadAway, ANodeEndsItsWorkersAfterItsTimeoutAndJoinsAgainLater) {
  TestCluster daemons({{.name = "a", .flags = {"--head-timeout", "1"}}});
  const Cluster cluster = connect(daemons.ticket());
  const auto actor = cluster.spawn<Counter>({.placement = {.node = "a"}, .max_restarts = 1});
  const int process = actor.call<&Counter::process>().get();
  daemons.kill("head");
  EXPECT_TRUE(eventually([&] { return is_gone(process); }));
  daemons.restart_head();
  ASSERT_TRUE(eventually([&] { return cluster.actors().at(0).restarts == 1; }));
  EXPECT_NE(actor.call<&Counter::process>().get(patience), process);
}

TEST(HeadAway, OneThatWasOnlyFrozenKeepsItsNodesAndTheirWorkers) {
  TestCluster daemons({{.name = "a"}}, {"--node-timeout", "3"});
  const Cluster cluster = connect(daemons.ticket());
  const auto actor = cluster.spawn<Counter>({.placement = {.node = "a"}}, 1);
  actor.call<&Counter::add>(1).get();
  const auto has_said = [&daemons](const char* words) {
    return eventually([&] { return daemons.daemon("a").err().find(words) != std::string::npos; });
  };
  daemons.daemon("head").signal(SIGSTOP);
  ASSERT_TRUE(has_said("dials again"));
  daemons.daemon("head").signal(SIGCONT);
  ASSERT_TRUE(has_said("is back"));
  EXPECT_EQ(cluster.submit({}, node_name).get(patience), "a");
  EXPECT_EQ(actor.call<&Counter::add>(1).get(patience), 3);
}

TEST(HeadAway, AMalformedTimeoutIsRefused) {
  const TestCluster daemons(std::vector<TestNode>{});
  ::setenv("TUNED_HEAD_TIMEOUT", "soon", 1);
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, "TUNED_HEAD_TIMEOUT",
                     [&] { return connect(daemons.ticket()); }));
}

}  // namespace
}  // namespace tuned::testing
