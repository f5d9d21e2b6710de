#include "runtime/cluster/autoscaler/scaling.hpp"

#include <gmock/gmock.h>

#include "runtime/proto/amounts.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

proto::Amounts amounts(const Resources& resources) {
  return runtime::to_proto(runtime::to_amounts(resources, 0));
}

/// A Slurm that takes every job, and a head that says what the test has set.
class Scaling : public ::testing::Test {
 protected:
  Scaling() {
    pools.front().max_nodes = 5;
    pools.front().settings.resources.cpus = 2;
  }

  proto::PendingDemand& demand(const Resources& resources, unsigned count, int parts = 1) {
    proto::PendingDemand& added = *head.add_pending_demand();
    added.set_count(count);
    for (int i = 0; i < parts; ++i) *added.add_parts()->mutable_amounts() = amounts(resources);
    return added;
  }

  proto::NodeRow& join(std::size_t job, bool is_idle) {
    proto::NodeRow& node = *head.add_nodes();
    node.set_id("id of " + jobs.at(job).node);
    node.set_name(jobs.at(job).node);
    node.set_alive(true);
    node.set_is_idle(is_idle);
    *node.mutable_total() = amounts({.cpus = 2});
    *node.mutable_labels() = runtime::to_proto(Variables{{cluster::job_label, jobs.at(job).id}});
    return node;
  }

  /// Carries out the orders, and gives them as +NODE for a submission, -NODE and !NODE.
  std::vector<std::string> round_at(double now_s) {
    const cluster::Scaling::Orders orders = scaling.plan(pools, head, jobs, now_s);
    std::vector<std::string> deeds;
    deeds.reserve(orders.failed.size());
    for (const cluster::Job& job : orders.failed) deeds.push_back('!' + job.node);
    for (const auto& order : orders.release) {
      deeds.push_back('-' + order.job.node);
      scaling.on_released(order.job);
      std::erase_if(jobs, [&](const cluster::Job& job) { return job.id == order.job.id; });
    }
    for (const auto& order : orders.submit) {
      deeds.push_back('+' + order.node);
      jobs.push_back({std::to_string(++last_id), order.node});
      scaling.on_submitted(jobs.back());
    }
    return deeds;
  }

  std::vector<cluster::SlurmPool> pools{1};
  proto::Reply head;
  std::vector<cluster::Job> jobs;
  cluster::Scaling scaling;
  int last_id = 0;
};

TEST_F(Scaling, SubmitsWhatTheWaitingWorkFillsAndOnlyOnce) {
  EXPECT_THAT(round_at(0), IsEmpty());
  demand({.cpus = 1}, 3);
  EXPECT_THAT(round_at(1), ElementsAre("+slurm-1", "+slurm-2"));
  EXPECT_THAT(round_at(1000), IsEmpty());
}

TEST_F(Scaling, JobsThatWaitRunOrDrainAllCountAgainstTheMaximum) {
  demand({.cpus = 2}, 100);
  EXPECT_EQ(round_at(0).size(), 5U);
  join(0, false);
  join(1, false).set_is_draining(true);
  EXPECT_THAT(round_at(1), IsEmpty());
  jobs.erase(jobs.begin() + 1);
  head.mutable_nodes(1)->set_alive(false);
  EXPECT_THAT(round_at(2), ElementsAre("+slurm-2"));
}

TEST_F(Scaling, DoublesWhileTrialsKeepWaiting) {
  demand({.cpus = 2}, 1).set_has_more(true);
  EXPECT_THAT(round_at(0), ElementsAre("+slurm-1"));
  join(0, false);
  EXPECT_THAT(round_at(1), ElementsAre("+slurm-2"));
  join(1, false);
  EXPECT_THAT(round_at(2), ElementsAre("+slurm-3", "+slurm-4"));
}

TEST_F(Scaling, SubmitsNothingForWorkThatNoJobCouldHold) {
  demand({.cpus = 3}, 1);
  demand({.gpus = 1}, 1);
  *demand({.cpus = 1}, 1).mutable_parts(0)->mutable_labels() =
      runtime::to_proto(Variables{{"room", "attic"}});
  *demand({.cpus = 1}, 1).add_parts()->mutable_amounts() = amounts({.cpus = 3});
  EXPECT_THAT(round_at(0), IsEmpty());
}

TEST_F(Scaling, WorkGoesToTheFirstPoolThatCanHoldIt) {
  pools.push_back(pools.front());
  pools.back().name = "gpu";
  pools.back().settings.resources.gpus = 1;
  demand({.cpus = 2}, 1);
  demand({.cpus = 1, .gpus = 1}, 1);
  EXPECT_THAT(round_at(0), ElementsAre("+slurm-1", "+gpu-1"));
}

TEST_F(Scaling, PartsThatMustBeApartGetAJobEach) {
  demand({.cpus = 0.5}, 1, 3).set_apart(true);
  EXPECT_EQ(round_at(0).size(), 3U);
}

TEST_F(Scaling, ReleasesOnlyWhatHasBeenIdleForTheWholeTimeout) {
  demand({.cpus = 2}, 3);
  EXPECT_EQ(round_at(0).size(), 3U);
  head.clear_pending_demand();
  join(0, false);
  join(1, true);
  EXPECT_THAT(round_at(100), IsEmpty());
  EXPECT_THAT(round_at(300), ElementsAre("-slurm-3")) << "it still waited in Slurm's queue";
  EXPECT_THAT(round_at(399), IsEmpty());
  EXPECT_THAT(round_at(400), ElementsAre("-slurm-2"));
  head.mutable_nodes(0)->set_is_idle(true);
  EXPECT_THAT(round_at(699), IsEmpty());
  EXPECT_THAT(round_at(700), ElementsAre("-slurm-1"));
}

TEST_F(Scaling, KeepsTheMinimum) {
  pools.front().min_nodes = 1;
  EXPECT_THAT(round_at(0), ElementsAre("+slurm-1"));
  join(0, true);
  EXPECT_THAT(round_at(1), IsEmpty());
  EXPECT_THAT(round_at(10'000), IsEmpty());
}

TEST_F(Scaling, PausesLongerAfterEachJobThatNeverJoins) {
  demand({.cpus = 1}, 1);
  double now_s = 0;
  for (const double pause_s : {10, 20, 40}) {
    EXPECT_THAT(round_at(now_s), ElementsAre("+slurm-1"));
    jobs.clear();
    EXPECT_THAT(round_at(now_s), ElementsAre("!slurm-1"));
    now_s += pause_s;
    EXPECT_THAT(round_at(now_s - 1), IsEmpty());
  }
}

TEST_F(Scaling, AJobWhosePoolIsGoneFinishesItsWorkFirst) {
  demand({.cpus = 1}, 1);
  EXPECT_EQ(round_at(0).size(), 1U);
  proto::NodeRow& node = join(0, false);
  pools.clear();
  EXPECT_THAT(round_at(1), IsEmpty());
  node.set_is_idle(true);
  EXPECT_THAT(round_at(2), ElementsAre("-slurm-1"));
}

}  // namespace
}  // namespace tuned::testing
