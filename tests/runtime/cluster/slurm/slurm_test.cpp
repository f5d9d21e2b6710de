// Against a real Slurm of two nodes, on a host of its own.
#include <fmt/format.h>

#include "tests/runtime/cluster/outcomes.hpp"
#include "tests/system/hosts/on_hosts.hpp"

namespace tuned::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Key;

constexpr const char* start_slurm = R"sh(
echo 'root:x:0:' >/etc/group
mkdir -p /etc/slurm /etc/munge /run/munge /var/slurm/state /var/slurm/n1 /var/slurm/n2
head -c 64 /dev/urandom >/etc/munge/munge.key
chmod 600 /etc/munge/munge.key
cat >/etc/slurm/slurm.conf <<END
ClusterName=test
SlurmctldHost=login(127.0.0.1)
SlurmUser=root
StateSaveLocation=/var/slurm/state
SlurmctldPidFile=/var/slurm/controller.pid
SlurmctldLogFile=/var/slurm/controller.log
SlurmdSpoolDir=/var/slurm/%n
SlurmdPidFile=/var/slurm/%n.pid
SlurmdLogFile=/var/slurm/%n.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
AuthInfo=cred_expire=5
NodeName=n1 NodeHostname=login NodeAddr=127.0.0.1 Port=7001 CPUs=2 RealMemory=2048
NodeName=n2 NodeHostname=login NodeAddr=127.0.0.1 Port=7002 CPUs=2 RealMemory=2048
PartitionName=batch Nodes=n1,n2 Default=YES
END
echo CgroupPlugin=cgroup/v1 >/etc/slurm/cgroup.conf # Which needs none to be mounted.
munged --force --log-file=/var/slurm/munge.log --seed-file=/var/slurm/seed
slurmctld
slurmd -N n1
slurmd -N n2
until [ "$(sinfo -h -o %t%D)" = idle2 ]; do sleep 0.1; done
)sh";

/// Counts to 4 with a checkpoint at each step, and stays at 2 while the file `hold` exists.
constexpr const char* count_slowly = R"sh(
step=$(cat "$1/step" 2>/dev/null || echo 0)
echo "from $step" >>/home/login/starts
echo "$SLURMD_NODENAME" >>/home/login/places
while [ "$step" -lt 4 ]; do
  [ "$step" != 2 ] || echo >>/home/login/held
  while [ "$step" = 2 ] && [ -e /home/login/hold ]; do sleep 0.1; done
  step=$((step + 1))
  echo "$step" >"$1/step"; echo "loss=$step"; read -r _ <&3
done
)sh";

class Slurm : public OnHosts {
 protected:
  void SetUp() override {
    OnHosts::SetUp();
    if (IsSkipped()) return;
    login = &network().add("login");
    login->install_tuned(".local");
    login->as_root(start_slurm);
    shell(R"sh(mkdir work; touch hold held
      printf '%s\n' 'command: sh count.sh {checkpoint_dir}' 'space: {x: {uniform: [0, 1]}}' \
        'metric: loss' 'num_samples: 2' 'resources: {cpus: 2}' >work/search.yaml)sh");
    login->write("work/count.sh", count_slowly);
  }

  void TearDown() override {
    if (!HasFailure()) return;
    std::cout << login->as_root(
        R"sh(squeue; tail -n 12 /var/slurm/[cn]*.log /home/login/work/*.out \
      /home/login/.tuned-cluster/*/head/log /home/login/.tuned-cluster/*/head/state/slurm/* || :)sh");
  }

  static std::string prepared(const std::string& script) {
    return "export PATH=~/.local/bin:$PATH "
           "TUNED_CLUSTER=~/.tuned-cluster/campus@login/admin.ticket\n" +
           script;
  }
  std::string shell(const std::string& script) { return login->shell(prepared(script)); }
  Process& start(const std::string& script) {
    return login->start({"bash", "-c", prepared(script)});
  }

  /// Slurm looks at time limits every 30 s.
  [[nodiscard]] bool comes_to_print(const std::string& script, const std::string& output) {
    return eventually([&] { return shell("sleep 0.2; " + script) == output; }, 4 * patience);
  }

  /// Starts the manual's pool, after `edits` by sed.
  void up(const std::string& edits) {
    login->install(EXAMPLES "clusters/campus.yaml", "example.yaml");
    shell(fmt::format(
        "sed -e '{}' example.yaml >campus.yaml; SQUEUE_PARTITION=other tuned up campus.yaml",
        edits));
  }

  Host* login = nullptr;
};

TEST_F(Slurm, ASearchUsesItsWholeAllocationAndGoesOnFromCheckpointsAfterTheTimeLimit) {
  login->install(EXAMPLES "clusters/search.sbatch", "search.sbatch");
  shell("cd work; sbatch ../search.sbatch");
  ASSERT_TRUE(comes_to_print("wc -l <held", "2\n"));
  EXPECT_EQ(shell("sort places"), "n1\nn2\n");

  login->as_root("scontrol update JobId=1 EndTime=now");
  ASSERT_TRUE(comes_to_print("squeue -h -t all -o %T", "TIMEOUT\n"));
  shell("rm hold; scontrol requeue 1");
  ASSERT_TRUE(comes_to_print("squeue -h -t all -o %T", "COMPLETED\n"));
  EXPECT_EQ(login->read("starts"), "from 0\nfrom 0\nfrom 2\nfrom 2\n");
  const nlohmann::json results =
      nlohmann::json::parse(shell("tuned results work/tuned_results/big --json"));
  ASSERT_EQ(results.at("trials").size(), 2U);
  for (const nlohmann::json& trial : results.at("trials")) {
    EXPECT_EQ(trial.at("state"), "completed");
    EXPECT_EQ(trial.at("iteration"), 4);
  }
  EXPECT_TRUE(comes_to_print("grep -ls '^tuned' /proc/*/comm || :", ""));
}

TEST_F(Slurm, AnAllocationEndsWithItsCommandsStatus) {
  EXPECT_EQ(
      shell("salloc -Q -N 2 tuned slurm -- sh -c 'tuned nodes | grep -c alive; exit 7' || echo $?"),
      "3\n7\n");
}

TEST_F(Slurm, APoolGrowsWhileWorkWaitsUpToItsMaximumAndShrinksWhenIdle) {
  up("s/max_nodes: 20/max_nodes: 2/; s/idle_timeout: 5m/idle_timeout: 2s/");
  EXPECT_EQ(shell("squeue -h"), "");
  Process& search = start("tuned run work/search.yaml --num-samples 6");
  ASSERT_TRUE(comes_to_print("wc -l <held", "2\n"));
  EXPECT_THAT(live_nodes_in(shell("tuned nodes --json")),
              ElementsAre(Key("head"), Key("slurm-1"), Key("slurm-2")));
  EXPECT_EQ(shell("squeue -h -t all -o '%T %C %m %l'"),
            "RUNNING 2 1G 4:00:00\nRUNNING 2 1G 4:00:00\n");
  shell("rm hold");
  EXPECT_EQ(search.wait(4 * patience), 0) << search.err();
  EXPECT_TRUE(comes_to_print("squeue -h", ""));
  EXPECT_EQ(shell("squeue -h -t all | wc -l"), "2\n");
}

TEST_F(Slurm, ANodeDrainsBeforeItsTimeLimitAndItsTrialGoesOnInANewJob) {
  up("s/max_nodes: 20/max_nodes: 1\\n  drain_timeout: 10m/");
  // At its first start it counts for ever, and at the next it makes one step.
  login->write("work/count.sh", R"sh(
    first=$(cat "$1/step" 2>/dev/null || echo 0) step=$first
    while [ "$first" = 0 ] || [ "$step" = "$first" ]; do
      step=$((step + 1))
      echo "$step" >>/home/login/steps
      sleep 0.2
      echo "$step" >"$1/step"; echo "loss=$step"; read -r _ <&3
    done)sh");
  Process& search = start("tuned run work/search.yaml --num-samples 1");
  ASSERT_TRUE(comes_to_print("grep -sx 2 steps || :", "2\n"));
  shell("scontrol update JobId=$(squeue -h -o %i) TimeLimit=9");
  EXPECT_EQ(search.wait(6 * patience), 0) << search.err();
  EXPECT_EQ(login->read("steps"), shell("seq $(wc -l <steps)")) << "a step was lost or repeated";
  EXPECT_EQ(shell("squeue -h -t all -S i -o %T"), "COMPLETED\nRUNNING\n");
}

TEST_F(Slurm, ARestartedHeadFindsItsJobAndDownCancelsNoOther) {
  shell("sbatch --job-name=tuned-other --wrap='sleep infinity'");
  up("s/max_nodes: 20/max_nodes: 3\\n  min_nodes: 1/");
  ASSERT_TRUE(comes_to_print("tuned nodes | grep -c alive", "2\n"));
  shell(R"sh(head=$(cut -d ' ' -f 1 .tuned-cluster/*/head/state/pid); kill -KILL "$head"
    while kill -0 "$head" 2>/dev/null; do sleep 0.1; done; rm hold
    tuned up campus.yaml; tuned run work/search.yaml --num-samples 1)sh");
  EXPECT_EQ(shell("squeue -h -t all -o '%k %T' | grep slurm-1"), "slurm-1 RUNNING\n");
  shell("SCANCEL_PARTITION=other tuned down campus.yaml");
  EXPECT_TRUE(comes_to_print("squeue -h -o %j", "tuned-other\n"));
}

TEST_F(Slurm, WhatKeepsJobsFromJoiningIsSaid) {
  login->write("c.yaml", "{name: campus, slurm: {max_nodes: 1, partition: 'no $(touch ran)'}}");
  EXPECT_THAT(shell("! tuned up c.yaml 2>&1"), HasSubstr("invalid partition"));
  EXPECT_FALSE(exists(login->outside("ran")));
  up("s/max_nodes: 20/max_nodes: 1\\n  min_nodes: 1\\n  setup: module load none/");
  EXPECT_TRUE(comes_to_print(
      "grep -m 1 -c 'before slurm-1 had joined.*module load none' .tuned-cluster/*/head/log || :",
      "1\n"));
}

}  // namespace
}  // namespace tuned::testing
