// Who gets which of a node's own variables.
#include "tests/runtime/env/scripts.hpp"
#include "tests/system/sharing/shared_cluster.hpp"

namespace tuned::testing {
namespace {

using nlohmann::json;
using ::testing::AllOf;

TestNode node_with_secrets() {
  return {.name = "a",
          .flags = {"--env", "SHOWN", "--hide-env", "PIN"},
          .env = {{"DATABASE_URL", "hunter2"},
                  {"SLURM_JWT", "hunter2"},
                  {"KEYFRAME_DETECTORS", "hunter2"},
                  {"PIN", "hunter2"},
                  {"DISKS", "1"},
                  {"PYTHONPATH", "/opt/site"},
                  {"SHOWN", "1"}}};
}

const std::vector<std::string> names{"DATABASE_URL", "SLURM_JWT",  "KEYFRAME_DETECTORS",
                                     "PIN",          "PYTHONPATH", "SHOWN"};

Variables in_a_worker(const Cluster& cluster) {
  Variables found;
  for (const std::string& name : names) {
    const std::string value = cluster.submit({.env = {.inherit = {}}}, variable, name).get();
    if (value != "(unset)") found[name] = value;
  }
  return found;
}

TEST(NodesOwnVariables, AUserGetsOnlySearchPathsAndWhatIsDeclared) {
  const TestCluster daemons({node_with_secrets()});
  const std::filesystem::path ticket = daemons.add_user("ada");
  const Cluster ada = connect(ticket);
  const Variables expected{{"PYTHONPATH", "/opt/site"}, {"SHOWN", "1"}};
  EXPECT_EQ(in_a_worker(ada), expected);
  EXPECT_EQ(ada.node_env(names).at(ada.nodes().at(1).id), expected);
  std::vector<std::string> command{"env", "--json"};
  command.insert(command.end(), names.begin(), names.end());
  EXPECT_EQ(json::parse(daemons.command_as(ticket, command).out).at("a"), json(expected));
  EXPECT_FALSE(
      ada.submit({}, [] { return connect().env_layers().contains("DATABASE_URL"); }).get());
}

TEST(NodesOwnVariables, TheAdminCanAskForAnyThatIsNotHiddenAndNoneIsKept) {
  TestCluster daemons({node_with_secrets()});
  const Cluster admin = connect(daemons.ticket());
  Variables expected{{"DATABASE_URL", "hunter2"},
                     {"SLURM_JWT", "hunter2"},
                     {"PYTHONPATH", "/opt/site"},
                     {"SHOWN", "1"}};
  EXPECT_EQ(in_a_worker(admin), expected);
  expected["KEYFRAME_DETECTORS"] = "hunter2";
  EXPECT_EQ(admin.node_env(names).at(admin.nodes().at(1).id), expected);
  for (const char* file : {"journal.db", "journal.db-wal"}) {
    EXPECT_THAT(text_of(daemons.state("head") / file), Not(HasSubstr("hunter2")));
  }
  EXPECT_THAT(daemons.logs(), Not(HasSubstr("hunter2")));
}

TEST(NodesOwnVariables, APoolThatNeedsAnUndeclaredOneNamesTheFlag) {
  const TestCluster daemons({node_with_secrets()});
  const Cluster ada = connect(daemons.add_user("ada"));
  const auto add = [](const Cluster& cluster, const NodeVariable& actors) {
    const PoolOptions options{.actors = actors, .placement = {.node = "a"}};
    return cluster.spawn_pool<Counter>(options).call<&Counter::add>(1).get(patience);
  };
  for (const NodeVariable& disks : {NodeVariable{"DISKS"}, NodeVariable{"DISKS", 2}}) {
    EXPECT_TRUE(
        throws(ErrorCode::invalid_argument, "--env DISKS", [&] { return add(ada, disks); }));
  }
  EXPECT_EQ(add(ada, {"SHOWN"}), 1);
  EXPECT_EQ(add(connect(daemons.ticket()), {"DISKS"}), 1);
}

TEST(NodesOwnVariables, TheHooksErrorsShowAUserNone) {
  const TemporaryFolder folder;
  const std::string hook =
      script(folder / "hook", "grep -o 'hunter2\\|/opt/site' >&2; echo \"at $VAULT.\" >&2; exit 1");
  ::setenv("VAULT", "swordfish", 1);
  const TestCluster daemons({node_with_secrets()}, {"--env-hook", hook});
  ::unsetenv("VAULT");
  try {
    connect(daemons.add_user("ada")).submit({.env = {.inherit = {}}}, node_name).get(patience);
    FAIL() << "the hook did not fail";
  } catch (const Error& error) {
    EXPECT_THAT(error.what(),
                AllOf(HasSubstr("/opt/site\nat (hidden)."), Not(HasSubstr("hunter2"))));
  }
}

}  // namespace
}  // namespace tuned::testing
