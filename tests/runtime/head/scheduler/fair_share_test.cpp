// Fair share, large requests and platforms, with real daemons, users and searches.
#include <gmock/gmock.h>

#include <fstream>
#include <future>
#include <nlohmann/json.hpp>
#include <tuned/tune.hpp>

#include "tests/support/test_cluster.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

/// Lasts until the test opens the gate for it.
double wait_at_gate(tune::Trial& trial) {
  const fs::path gate = fs::path(std::getenv("GATE")) / std::to_string(trial.id());
  return eventually([&] { return exists(gate); }, 3 * patience) ? 0 : 1;
}

/// A search of 10,000 trials on a thread of its own. It is stopped with this object.
class Search {
 public:
  Search(const TestCluster& cluster, const fs::path& ticket, const std::string& name,
         tune::Options options = {})
      : cluster_(cluster), name_(name) {
    options.name = name;
    options.storage = storage_.path();
    options.num_samples = 10'000;
    options.env.vars["GATE"] = gate_.path();
    options.quiet = true;
    run_ = std::async(std::launch::async, [ticket, options] {
      tune::run(connect(ticket), tune::trainable(wait_at_gate), {{"x", tune::uniform(0, 1)}},
                options);
    });
  }
  Search(const Search&) = delete;
  Search& operator=(const Search&) = delete;
  ~Search() { static_cast<void>(cluster_.command({"stop", row().value("id", "none")})); }

  /// Its CPUs, once it has asked for the next trial and those that were let through are gone.
  [[nodiscard]] int holds() const {
    const json jobs = json::parse(cluster_.command({"jobs", "--trials", "--json"}).out);
    const json own = row(jobs);
    if (own.value("waiting", 0) == 0) return -1;
    for (const json& job : jobs) {
      if (job.at("parent") != own.at("id")) continue;
      const std::string trial = job.at("name");
      if (std::stoi(trial.substr(trial.rfind('-') + 1)) < ended_) return -1;
    }
    return own.at("holds").at("cpus");
  }
  void end_trials(int count) {
    for (int i = 0; i < count; ++i) std::ofstream(gate_ / std::to_string(ended_++)).put('\n');
  }

 private:
  [[nodiscard]] json row() const {
    return row(json::parse(cluster_.command({"jobs", "--json"}).out));
  }
  [[nodiscard]] json row(const json& jobs) const {
    for (const json& job : jobs) {
      if (job.at("kind") == "experiment" && job.at("name") == name_) return job;
    }
    return json::object();
  }

  const TestCluster& cluster_;
  std::string name_;
  TemporaryFolder gate_;
  TemporaryFolder storage_;
  int ended_ = 0;
  std::future<void> run_;
};

std::vector<TestNode> four_cpus() { return {{.name = "a", .cpus = 2}, {.name = "b", .cpus = 2}}; }

class SecondUser : public ::testing::TestWithParam<bool> {};

TEST_P(SecondUser, GetsHalfWithinTwoTrialLengthsAndKeepsIt) {
  const TestCluster cluster(four_cpus());
  const tune::Options options{.reuse_actors = GetParam()};
  Search first(cluster, cluster.add_user("ann"), "private-plan", options);
  ASSERT_TRUE(eventually([&] { return first.holds() == 4; }));
  const fs::path bob = cluster.add_user("bob");
  Search second(cluster, bob, "second", options);
  const auto is_settled = [&] {
    const int one = first.holds();
    const int other = second.holds();
    return one >= 0 && other >= 0 && one + other == 4 && first.holds() == one;
  };
  ASSERT_TRUE(eventually(is_settled));
  EXPECT_THAT(cluster.command_as(bob, {"why"}).out,
              AllOf(HasSubstr("second/trial-0 (trial) of bob\n"), HasSubstr("ann holds 4 CPUs\n"),
                    Not(HasSubstr("private-plan"))));

  for (int ended = 0; ended < 4; ++ended) {
    first.end_trials(1);
    ASSERT_TRUE(eventually(is_settled));
  }
  for (Search* search : {&second, &first, &second, &second, &first}) {
    EXPECT_EQ(second.holds(), 2);
    search->end_trials(1);
    ASSERT_TRUE(eventually(is_settled));
  }
}

INSTANTIATE_TEST_SUITE_P(FairShare, SecondUser, ::testing::Bool(),
                         [](const auto& reuse) { return reuse.param ? "reused" : "fresh"; });

TEST(FairShare, AQueueOfTasksGivesHalfToASearch) {
  const TestCluster cluster(four_cpus());
  const Cluster ann = connect(cluster.add_user("ann"));
  const auto nap = [] { std::this_thread::sleep_for(std::chrono::milliseconds(50)); };
  std::vector<Future<void>> tasks(10'000);
  for (Future<void>& task : tasks) task = ann.submit({}, nap);
  tasks.at(8).get();
  const Search search(cluster, cluster.add_user("bob"), "search");
  EXPECT_TRUE(eventually([&] { return search.holds() == 2; }));
  tasks.at(60).get();
  EXPECT_EQ(search.holds(), 2);
  for (const Future<void>& task : tasks) task.cancel();
}

TEST(FairShare, AFourBundleGroupIsPlacedWhileOneCpuTrialsKeepArriving) {
  const TestCluster cluster(four_cpus());
  Search search(cluster, cluster.add_user("ann"), "small");
  ASSERT_TRUE(eventually([&] { return search.holds() == 4; }));
  const PlacementGroup group =
      connect(cluster.add_user("bob")).reserve({.bundles = std::vector<Resources>(4, {.cpus = 1})});
  const Future<void> ready = group.ready();
  // One trial length in which it lets the trials have their turn, and one in which they drain.
  for (int ended = 0; ended < 8 && search.holds() != 0; ++ended) {
    search.end_trials(1);
    ASSERT_TRUE(eventually([&] { return search.holds() >= 0; }));
  }
  ready.get(patience);
  group.remove();
  EXPECT_TRUE(eventually([&] { return search.holds() == 4; }));
}

struct Idler {
  [[nodiscard]] int answer() const { return 1; }
  using Methods = tuned::Methods<&Idler::answer>;
};

TEST(FairShare, WhyShowsThousandsOfAlikeRequestsAsOneEntry) {
  const TestCluster cluster({{.name = "a"}});
  EXPECT_EQ(cluster.command({"why"}).out, "Nothing waits.\n");
  const Cluster ann = connect(cluster.add_user("ann"));
  std::vector<Actor<Idler>> actors(1001);
  for (Actor<Idler>& actor : actors) actor = ann.spawn<Idler>({.resources = {.cpus = 1}});
  EXPECT_EQ(actors.front().call<&Idler::answer>().get(), 1);
  const std::string page = cluster.command({"why"}).out;
  EXPECT_THAT(page, AllOf(HasSubstr("and 999 more like it"), HasSubstr("ann holds 1 CPU on a")));
  EXPECT_EQ(std::ranges::count(page, '\n'), 3);
  const json entry = json::parse(cluster.command({"why", "--json"}).out).at(0);
  ASSERT_EQ(entry.at("ids").size(), 1000U);
  const json last = json::parse(cluster.command({"why", entry.at("ids").back(), "--json"}).out);
  EXPECT_EQ(last.at(0).at("ids").size(), 1U);
  EXPECT_EQ(last.at(0).at("reason"), entry.at("reason"));
}

TEST(FairShare, ANodeOfAnotherArchitectureOrWithAnOldCLibraryIsNotUsed) {
  if (run({"setarch", "linux32", "true"}).status != 0) GTEST_SKIP() << "setarch linux32 fails here";
  TestCluster cluster({{.name = "old", .cpus = 4, .env = {{"LD_PRELOAD", TUNED_OLD_LIBC}}}});
  const Process alien({"setarch", "linux32", tuned_binary(), "node", "--join",
                       cluster.node_ticket(), "--state", cluster.state("alien"), "--name", "alien",
                       "--cpus", "4"});
  const Cluster admin = connect(cluster.ticket());
  ASSERT_TRUE(eventually([&] { return admin.nodes().size() == 3; }));

  const Future<int> task = admin.submit({}, [] { return 1; });
  const Actor<Idler> actor = admin.spawn<Idler>({.resources = {.cpus = 1}});
  const Search search(cluster, cluster.ticket(), "pair", {.bundles = {{.cpus = 1}}});
  json entries;
  EXPECT_TRUE(eventually([&] {
    entries = json::parse(cluster.command({"why", "--json"}).out);
    return entries.size() == 3;
  })) << entries;
  for (const json& entry : entries) {
    EXPECT_THAT(entry.at("reason").get<std::string>(),
                AllOf(HasSubstr("alien cannot run it (the program is built for the architecture"),
                      HasSubstr("old cannot run it (the program needs the C library glibc 2."),
                      HasSubstr("2.17 is too old")));
  }

  // The trial's own process would fit here, but its other bundle has nowhere to go.
  cluster.add_node({.name = "good"});
  EXPECT_TRUE(eventually([&] { return admin.actors().at(0).alive; }));
  EXPECT_EQ(search.holds(), 0);
  cluster.add_node({.name = "better", .cpus = 2});
  EXPECT_EQ(task.get(), 1);
  EXPECT_EQ(actor.call<&Idler::answer>().get(), 1);
  EXPECT_TRUE(eventually([&] { return search.holds() == 2; }));
  const PlacementGroup group = admin.reserve({.bundles = {{.cpus = 1}}});
  for (const NodeInfo& node : admin.nodes()) {
    if (node.name == "old" || node.name == "alien") {
      EXPECT_EQ(node.available.cpus, 4);
    }
  }
}

}  // namespace
}  // namespace tuned::testing
