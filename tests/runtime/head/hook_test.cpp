// The head's --env-hook.
#include <csignal>
#include <nlohmann/json.hpp>
#include <tuned/tune.hpp>

#include "tests/runtime/client/samples.hpp"
#include "tests/runtime/env/scripts.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/test_cluster.hpp"

namespace tuned::testing {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;
using ::testing::Not;

/// A cluster whose hook is whatever the test last wrote.
class EnvHook : public ::testing::Test {
 protected:
  std::string hook(const std::string& body) {
    return script(folder_ / "hook", "cd '" + folder_.path().string() + "'\n" + body);
  }

  TemporaryFolder folder_;
  TestCluster daemons_{{{.name = "a", .env = {{"MANPATH", "a's"}}}}, {"--env-hook", hook("")}};
};

TEST_F(EnvHook, SeesWhoStartsWhatWhereAndRunsWhateverEnvSays) {
  hook(R"(cat > input; echo '{"ADDED": "one"}')");
  const Cluster team = connect(daemons_.add_user("ada")).in_namespace("team");
  const ActorOptions closed{.placement = {.node = "a"},
                            .env = {.vars = {{"ADDED", "mine"}}, .inherit = {}}};
  const auto added = [&] {
    return team.spawn<Counter>(closed).call<&Counter::read>("ADDED").get();
  };
  EXPECT_EQ(added(), "one");
  const json input = json::parse(text_of(folder_ / "input"));
  EXPECT_EQ(input.at("user"), "ada");
  EXPECT_EQ(input.at("namespace"), "team");
  EXPECT_EQ(input.at("node"), "a");
  EXPECT_EQ(input.at("variables").at("MANPATH"), "a's");
  EXPECT_EQ(input.at("variables").at("ADDED"), "mine");
  hook(R"(echo '{"ADDED": "two"}')");
  EXPECT_EQ(added(), "two");
  hook("");
  EXPECT_EQ(added(), "mine");
}

TEST_F(EnvHook, ItsFailureFailsEveryKindOfStartWithItsErrorOutput) {
  hook("echo the vault is sealed >&2; exit 3");
  const Cluster cluster = connect(daemons_.ticket());
  const std::string words = "--env-hook exited with status 3:\nthe vault is sealed";
  EXPECT_TRUE(throws(ErrorCode::failed, words,
                     [&] { return cluster.submit({.max_retries = 9}, node_name).get(patience); }));
  EXPECT_TRUE(throws(ErrorCode::failed, words, [&] {
    return cluster.spawn<Counter>({.max_restarts = 9}).call<&Counter::add>(1).get(patience);
  }));
  EXPECT_TRUE(throws(ErrorCode::unavailable, words, [&] {
    return tune::run(cluster, tune::trainable([](tune::Trial&) { return 0.0; }), {},
                     {.storage = folder_ / "results", .quiet = true});
  }));
  EXPECT_TRUE(eventually([&] { return is_idle(cluster); }));
  hook("");
  EXPECT_EQ(cluster.submit({}, node_name).get(patience), "a");
}

TEST_F(EnvHook, BadOutputFailsTheStartAndIsNotShown) {
  const Cluster cluster = connect(daemons_.ticket());
  const auto failure = [&]() -> std::string {
    try {
      return cluster.submit({}, node_name).get(patience);
    } catch (const Error& error) {
      return error.what();
    }
  };
  for (const char* output :
       {"A=hunter2", R"(["hunter2"])", R"({"A": ["hunter2"]})", R"({"A=hunter2": ""})",
        R"({"A": "hunter2\u0000"})", R"({"A": "hunter2)"}) {
    std::ofstream(folder_ / "output") << output;
    hook("cat output");
    EXPECT_THAT(failure(), ::testing::AllOf(HasSubstr("--env-hook"), Not(HasSubstr("hunter2"))));
  }
  std::filesystem::remove(folder_ / "hook");
  EXPECT_THAT(failure(), HasSubstr("--env-hook did not start"));
  EXPECT_THAT(daemons_.logs(), Not(HasSubstr("hunter2")));
}

TEST_F(EnvHook, AProgramThatEndsWhileItRunsLeavesNothingAndHoldsUpNobody) {
  hook(
      "grep -q SLOW || exit 0; echo $$ > new; mv new started; while [ ! -e go ]; do sleep 0.05; "
      "done");
  const Cluster cluster = connect(daemons_.ticket());
  Process program({SAMPLE_PROGRAM, "versions"},
                  {.env = {{"TUNED_CLUSTER", daemons_.ticket()}, {"SLOW", "1"}}});
  ASSERT_TRUE(appears(folder_ / "started")) << program.err();
  EXPECT_FALSE(is_idle(cluster));
  program.signal(SIGKILL);
  EXPECT_EQ(cluster.submit({}, node_name).get(patience), "a");
  touch(folder_ / "go");
  EXPECT_TRUE(eventually([&] { return is_gone(std::stoi(text_of(folder_ / "started"))); }));
  EXPECT_TRUE(eventually([&] { return is_idle(cluster); }));
  EXPECT_TRUE(daemons_.stop()) << daemons_.logs();
}

TEST_F(EnvHook, TheManualsExampleGivesEachUserTheirOwnVariables) {
  if (run({"python3", "--version"}).status != 0) GTEST_SKIP() << "the example needs python3";
  const std::string example = SOURCE_FOLDER "/docs/examples/env_hook.py";
  EXPECT_THAT(text_of(SOURCE_FOLDER "/docs/environment.md"), HasSubstr(text_of(example)));
  std::filesystem::copy(example, folder_.path());
  hook("exec ./env_hook.py");
  std::ofstream(folder_ / "ada.json") << R"({"S3_TOKEN": "hers"})";
  const auto token_of = [&](const std::string& user) {
    return connect(daemons_.add_user(user)).submit({}, variable, "S3_TOKEN").get(patience);
  };
  EXPECT_EQ(token_of("ada"), "hers");
  EXPECT_EQ(token_of("bob"), "(unset)");
}

}  // namespace
}  // namespace tuned::testing
