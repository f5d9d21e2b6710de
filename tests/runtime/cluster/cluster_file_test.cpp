#include "runtime/cluster/cluster_file.hpp"

#include "runtime/cluster/scripts.hpp"
#include "runtime/cluster/slurm/slurm.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/temporary_folder.hpp"
#include "tests/tune/checks.hpp"

namespace tuned::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsSupersetOf;
using ::testing::UnorderedElementsAre;

class ClusterFile : public ::testing::Test {
 protected:
  [[nodiscard]] cluster::ClusterFile read(const std::string& text) const {
    write_text(folder / "cluster.yaml", text);
    return cluster::read_cluster_file(folder / "cluster.yaml");
  }

  TemporaryFolder folder;
};

TEST_F(ClusterFile, AMachinesOwnKeysGoOnTopOfTheDefaults) {
  const cluster::ClusterFile cluster = read(R"(
name: lab
defaults: {user: lab, key: keys/lab, env: {A: 1, B: 2}, setup: first, resources: {cpus: 4}}
head: 192.0.2.1
nodes:
  - ada@bench:2222
  - {host: tower, name: big, env: {B: no}, setup: [second], resources: {gpus: 0, memory: 1G}}
)");
  EXPECT_EQ(cluster.address, "192.0.2.1");
  EXPECT_EQ(cluster.head.key, folder / "keys/lab");
  const cluster::Machine& bench = cluster.nodes.at(0);
  EXPECT_EQ(std::tie(bench.name, bench.user, bench.port), std::tuple("bench", "ada", 2222));
  EXPECT_FALSE(bench.settings.states_gpus);
  const cluster::Machine& big = cluster.nodes.at(1);
  EXPECT_EQ(std::tie(big.name, big.host, big.user), std::tuple("big", "tower", "lab"));
  EXPECT_EQ(big.settings.env, (Variables{{"A", "1"}, {"B", "no"}}));
  EXPECT_THAT(big.settings.setup, ElementsAre("first", "second"));
  EXPECT_EQ(big.settings.resources.cpus, 4);
  EXPECT_EQ(big.settings.resources.memory_bytes, 1U << 30U);
  EXPECT_TRUE(big.settings.states_gpus);
}

TEST_F(ClusterFile, TheSameNameOnAnotherHeadIsAnotherCluster) {
  const std::string id = read("{name: lab, head: hub}").id();
  EXPECT_EQ(read("{name: lab, head: hub, nodes: [bench]}").id(), id);
  EXPECT_NE(read("{name: lab, head: tower}").id(), id);
  EXPECT_NE(read("{name: lab, head: 'hub:2222'}").id(), id);
  EXPECT_NE(read("{name: lab2, head: hub}").id(), id);
}

TEST_F(ClusterFile, APoolBecomesTheOptionsOfItsJobsAndKeepsTrialsOffTheHead) {
  const cluster::ClusterFile cluster = read(R"(
name: campus
slurm:
  max_nodes: 3
  partition: a b
  resources: {cpus: 4, gpus: 2, memory: 1G}
  time_limit: 1h30m
  drain_timeout: 5m
  options: --constraint=a100
)");
  EXPECT_EQ(cluster.head.settings.resources.cpus, 0);
  EXPECT_THAT(cluster::sbatch_for(cluster.pools.at(0)),
              IsSupersetOf({"--cpus-per-task=4", "--gres=gpu:2", "--mem=1024M", "--time=90",
                            "--signal=B:TERM@300", "--partition=a b", "--constraint=a100"}));
}

TEST_F(ClusterFile, RaysIsReadAndWhatIsIgnoredIsNamed) {
  const cluster::ClusterFile cluster = read(R"(
cluster_name: old
min_workers: 2
docker: {image: any}
provider: {type: local, head_ip: 192.0.2.1, worker_ips: [192.0.2.1, 192.0.2.2], region: none}
auth: {ssh_user: ada, ssh_private_key: /key, ssh_public_key: /key.pub}
setup_commands: [both]
head_setup_commands: [head]
worker_setup_commands: [worker]
head_start_ray_commands: [ray start]
)");
  EXPECT_EQ(cluster.name, "old");
  EXPECT_THAT(cluster.ignored_keys,
              UnorderedElementsAre("min_workers", "docker", "head_start_ray_commands",
                                   "provider.region", "auth.ssh_public_key"));
  EXPECT_THAT(cluster.head.settings.setup, ElementsAre("( both\n)", "( head\n)"));
  ASSERT_EQ(cluster.nodes.size(), 1U);
  const cluster::Machine& worker = cluster.nodes.front();
  EXPECT_EQ(std::tie(worker.host, worker.user, worker.key), std::tuple("192.0.2.2", "ada", "/key"));
  EXPECT_THAT(worker.settings.setup, ElementsAre("( both\n)", "( worker\n)"));
}

TEST_F(ClusterFile, EachMistakeIsRefusedWithItsFix) {
  const std::map<std::string, std::string> fixes{
      {"[a]", "keys and values"},
      {"head: hub", "needs a name"},
      {"name: ../up", "a name of up to 100"},
      {"{name: a, workers: [b]}", "Write nodes"},
      {"{name: a, head: {cpus: 1}}", "under resources"},
      {"{name: a, head: -oProxyCommand=x}", "a host's name"},
      {"{name: a, head: 'b;c'}", "a host's name"},
      {"{name: a, head: -x@b}", "a user's name"},
      {"{name: a, head: 'b:70000'}", "65535"},
      {"{name: a, nodes: [b, b]}", "two nodes are named \"b\""},
      {"{name: a, nodes: [head]}", "two nodes are named \"head\""},
      {"{name: a, nodes: [{user: b}]}", "needs a host"},
      {"{name: a, head: {env: {'A;B': 1}}}", "a variable's name"},
      {R"({name: a, head: {env: {A: "\0"}}})", "NUL byte"},
      {"{name: a, nodes: [{name: b, port: 22}]}", "for ssh needs a host"},
      {"{name: a, slurm: {max_nodes: 1, options: --clusters=b}}", "one plain job"},
      {"{name: a, slurm: {partition: b}}", "needs max_nodes"},
      {"{name: a, slurm: {max_nodes: 1, min_nodes: 2}}", "min_nodes"},
      {"{name: a, slurm: {max_nodes: 1, time_limit: 60}}", "Give it a unit"},
      {"{name: a, slurm: {max_nodes: 1, resources: {cpus: 0.5}}}", "whole number of CPUs"},
      {"{name: a, slurm: {max_nodes: 1, options: [script.sh]}}", "options such as"},
      {"{name: a, slurm: [{max_nodes: 1}, {max_nodes: 2}]}", "two pools"},
      {"provider: {type: aws}", "on-premise"},
      {"provider: {type: local}", "needs head_ip"}};
  for (const auto& mistake : fixes) {
    EXPECT_TRUE(throws(ErrorCode::invalid_argument, mistake.second, [&] {
      return read(mistake.first);
    })) << mistake.first;
  }
}

}  // namespace
}  // namespace tuned::testing
