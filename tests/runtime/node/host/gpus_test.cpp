#include "runtime/node/host/gpus.hpp"

#include "tests/runtime/client/samples.hpp"
#include "tests/runtime/env/own_process.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/test_cluster.hpp"

namespace tuned::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

const std::string visible = "CUDA_VISIBLE_DEVICES";

Variables driver(const std::string& gpus, Variables more = {}) {
  more.insert({{"LD_LIBRARY_PATH", DRIVER_FOLDER}, {"STAND_IN_GPUS", gpus}});
  return more;
}

double gpus_of(const Cluster& cluster, const std::string& name) {
  const std::vector<NodeInfo> nodes = cluster.nodes();
  return std::ranges::find(nodes, name, &NodeInfo::name)->total.gpus;
}

/// What a task that asks for all of a node's GPUs sees.
std::string all_gpus_of(const Cluster& cluster, const std::string& node) {
  const TaskOptions all{.resources = {.gpus = gpus_of(cluster, node)}, .placement = {.node = node}};
  return cluster.submit(all, variable, visible).get(patience);
}

TEST(Gpus, TheNodesOwnListIsReadAsCudaReadsIt) {
  const std::vector<runtime::Gpu> found{
      {"GPU-aa11"}, {"GPU-aa22"}, {"GPU-bb33", true, {"MIG-cc44", "MIG-cc55"}}, {}};
  const auto expect = [&](const char* list, const std::vector<std::string>& devices, bool warns) {
    const runtime::GpuChoice choice = runtime::choose_found(found, list);
    EXPECT_EQ(choice.devices, devices) << list;
    EXPECT_EQ(!choice.warning.empty(), warns) << list;
  };
  expect("1,0", {"1", "0"}, false);
  expect("0, 1,", {"0", "1"}, false);
  expect("0,-1,1", {"0"}, false);
  for (const char* none : {"", "-1", "NoDevFiles", ",0", "1.5"}) expect(none, {}, false);
  expect("1,7,0", {"1"}, true);
  expect("3,0", {}, true);
  expect("GPU-aa2,0", {"GPU-aa2", "0"}, false);
  expect("GPU-aa,0", {}, true);
  expect("0,GPU-aa11,1", {"0"}, true);
  expect("MIG-cc55,MIG-GPU-bb33/1/0", {"MIG-cc55", "MIG-GPU-bb33/1/0"}, false);
  expect("MIG-dd66", {}, true);
  expect("MIG-GPU-aa11/1/0", {}, true);
}

TEST(Gpus, DeclaredOnesStayInsideTheNodesOwnList) {
  EXPECT_THAT(runtime::choose_declared(2, {}).devices, ElementsAre("0", "1"));
  EXPECT_THAT(runtime::choose_declared(1, "GPU-a,3").devices, ElementsAre("GPU-a"));
  EXPECT_THAT(runtime::choose_declared(3, "5,5,6").devices, ElementsAre("5"));
  EXPECT_THAT(runtime::choose_declared(1, "").devices, IsEmpty());
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, "--gpus",
                     [] { return runtime::choose_declared(4'000'000'000, {}); }));
}

TEST(Gpus, NodesFindThemThroughNvmlWithinTheirOwnList) {
  ::unsetenv(visible.c_str());
  const TestCluster daemons(
      {{.name = "plain", .env = driver("ggg")},
       {.name = "mixed", .env = driver("gxm")},
       {.name = "hides",
        .flags = {"--hide-env", "CUDA_*"},
        .env = driver("ggg", {{visible, "2,GPU-00,9,1"}})},
       {.name = "declares", .flags = {"--env", visible + "=1"}, .env = driver("gg")},
       {.name = "fewer", .flags = {"--gpus", "1"}, .env = driver("ggg")},
       {.name = "none", .flags = {"--gpus", "0"}, .env = driver("g")},
       {.name = "more", .flags = {"--gpus", "4"}, .env = {{visible, "6,3"}}}});
  const Cluster cluster = connect(daemons.ticket());
  EXPECT_EQ(all_gpus_of(cluster, "plain"), "0,1,2");
  EXPECT_EQ(all_gpus_of(cluster, "mixed"), "GPU-00-cafe,MIG-21-cafe,MIG-23-cafe");
  EXPECT_EQ(all_gpus_of(cluster, "hides"), "2,GPU-00");
  EXPECT_EQ(all_gpus_of(cluster, "declares"), "1");
  EXPECT_EQ(all_gpus_of(cluster, "fewer"), "0");
  EXPECT_EQ(all_gpus_of(cluster, "none"), "");
  EXPECT_EQ(all_gpus_of(cluster, "more"), "6,3");
  EXPECT_EQ(gpus_of(cluster, "more"), 2);
  EXPECT_THAT(daemons.logs(), HasSubstr("4 GPUs are declared, but CUDA_VISIBLE_DEVICES allows 2"));
  EXPECT_THAT(daemons.logs(), HasSubstr("entry 3 of CUDA_VISIBLE_DEVICES"));
  for (const auto& [node, variables] : cluster.node_env({visible})) {
    EXPECT_TRUE(variables.empty() || !variables.at(visible).starts_with("2,"));
  }
  const TaskOptions grabs{.placement = {.node = "plain"}, .env = {.vars = {{visible, "0,1"}}}};
  EXPECT_EQ(cluster.submit(grabs, variable, visible).get(), "");
}

TEST(Gpus, ABrokenDriverCostsANodeOnlyItsGpus) {
  ::unsetenv(visible.c_str());
  TestCluster daemons({{.name = "stale", .env = driver("g", {{"STAND_IN_FAULT", "18"}})},
                       {.name = "crashes", .env = driver("g", {{"STAND_IN_FAULT", "crash"}})},
                       {.name = "absent", .env = driver("g", {{"STAND_IN_FAULT", "9"}})}});
  const Cluster cluster = connect(daemons.ticket());
  for (const char* node : {"stale", "crashes", "absent"}) EXPECT_EQ(gpus_of(cluster, node), 0);
  EXPECT_THAT(daemons.daemon("stale").err(), HasSubstr("version mismatch (error 18)"));
  EXPECT_THAT(daemons.daemon("crashes").err(), HasSubstr("killed by signal"));
  EXPECT_THAT(daemons.daemon("absent").err(), ::testing::Not(HasSubstr("NVML")));
}

TEST(Gpus, APrivateClusterSharesThemOutAndNeverStartsTheDriverInTheProgram) {
  const TemporaryFolder folder;
  if (!is_started_with(driver("gg", {{"STAND_IN_LOG", folder / "log"}}))) return;
  const Cluster cluster = connect();
  std::vector<Actor<Counter>> actors;
  std::vector<std::string> seen;
  for (const double gpus : {0.25, 1.0, 0.75, 0.0}) {
    actors.push_back(cluster.spawn<Counter>({.resources = {.gpus = gpus}}));
    seen.push_back(actors.back().call<&Counter::read>(visible).get());
  }
  EXPECT_THAT(seen, ElementsAre("0", "1", "0", ""));
  std::ifstream log(variable("STAND_IN_LOG"));
  EXPECT_THAT(std::vector<int>(std::istream_iterator<int>(log), {}),
              ElementsAre(::testing::Ne(::getpid())));
}

TEST(Gpus, NvmlIsLeftAloneWhereTheyAreDeclaredOrNoneIsVisible) {
  const TemporaryFolder folder;
  const Variables logged = driver("g", {{"STAND_IN_LOG", folder / "log"}});
  if (is_started_with(driver("g", {{"STAND_IN_LOG", folder / "log"}, {"TUNED_GPUS", "3"}}))) {
    EXPECT_EQ(connect().nodes().at(0).total.gpus, 3);
    return;
  }
  TestNode blind{.name = "blind", .env = logged};
  blind.env[visible] = "-1";
  const TestCluster daemons({blind, {.name = "told", .flags = {"--gpus", "1"}, .env = logged}});
  EXPECT_FALSE(exists(folder / "log"));
}

}  // namespace
}  // namespace tuned::testing
