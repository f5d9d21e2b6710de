#include "runtime/extension/environment.hpp"

#include <gmock/gmock.h>

#include <cstdlib>
#include <tuned/error.hpp>

#include "runtime/env/worker_environment.hpp"

namespace tuned::runtime {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

std::string refusal(const Variables& vars) {
  try {
    check({.vars = vars});
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::invalid_argument);
    return error.what();
  }
  return "";
}

TEST(Environment, IsReadAsItIsAtThatMoment) {
  ::setenv("SET_JUST_NOW", "a=b", 1);
  EXPECT_EQ(current_variables().at("SET_JUST_NOW"), "a=b");
  ::unsetenv("SET_JUST_NOW");
  EXPECT_FALSE(current_variables().contains("SET_JUST_NOW"));
}

TEST(Environment, AnExclusionWinsWhereverItStands) {
  EXPECT_TRUE(matches("AWS_REGION", {"AWS_*", "!*_KEY"}));
  EXPECT_FALSE(matches("AWS_KEY", {"AWS_*", "!*_KEY"}));
  EXPECT_FALSE(matches("AWS_KEY", {"!*_KEY", "*"}));
  EXPECT_TRUE(matches("A1", {"B", "?[0-9]"}));
  EXPECT_FALSE(matches("A", {"!B"}));
  EXPECT_FALSE(matches("A", {}));
}

TEST(Environment, BadVariablesAreRefusedWithoutShowingAValue) {
  EXPECT_EQ(refusal({{"A", ""}, {"b.c", "x=y"}}), "");
  EXPECT_THAT(refusal({{"", "x"}}), HasSubstr("empty name"));
  for (const Variables& vars :
       {Variables{{"NAME=hunter2", ""}}, Variables{{std::string("NAME\0hunter2", 12), ""}},
        Variables{{"NAME", std::string("hunter2\0", 8)}}}) {
    EXPECT_THAT(refusal(vars), HasSubstr("NAME"));
    EXPECT_THAT(refusal(vars), Not(HasSubstr("hunter2")));
  }
}

TEST(Environment, AProgramPassesOnAllButWhatDescribesItsHost) {
  Variables now{{"PATH", "/bin"}, {"API_TOKEN", "t"}, {"HOMEWORK", "h"}};
  const Variables portable = now;
  for (const char* name :
       {"HOME", "USER", "HOSTNAME", "TMPDIR", "DISPLAY", "SSH_AUTH_SOCK", "PWD", "_",
        "XDG_RUNTIME_DIR", "SLURM_JOB_ID", "CUDA_VISIBLE_DEVICES", "TUNED_CLUSTER"}) {
    now[name] = "local";
  }
  EXPECT_EQ(inheritable(now, {}, {}, {"*"}), portable);
  EXPECT_EQ(inheritable(now, {}, {}, {"API_*"}), (Variables{{"API_TOKEN", "t"}}));
  EXPECT_EQ(inheritable(now, {}, {}, {}), Variables());
}

TEST(Environment, AWorkerPassesOnWhatItWasGivenOrSetButNothingOfItsNode) {
  const Variables given{{"PATH", "/mine"}, {"KEPT", "1"}, {"UNSET", "1"}, {"DECLARED", "mine"}};
  const Variables at_start = compose({.node = {{"PATH", "/node"}, {"NODE", "1"}, {"CHANGED", "1"}},
                                      .inherited = given,
                                      .declared = {{"DECLARED", "the node's"}}});
  Variables now = at_start;
  now.erase("UNSET");
  now["CHANGED"] = "2";
  now["NEW"] = "3";
  const Variables expected{
      {"PATH", "/mine"}, {"KEPT", "1"}, {"DECLARED", "mine"}, {"CHANGED", "2"}, {"NEW", "3"}};
  EXPECT_EQ(inheritable(now, at_start, given, {"*"}), expected);
}

TEST(WorkerEnvironment, ANodeHidesItsSecrets) {
  const Variables node{{"GH_TOKEN", "1"},  {"SECRET", "1"},        {"db_password", "1"},
                       {"API_KEY_2", "1"}, {"TUNED_CLUSTER", "1"}, {"LANG", "C"}};
  EXPECT_EQ(visible_variables(node, default_hidden()), (Variables{{"LANG", "C"}}));
  EXPECT_EQ(visible_variables(node, {"*", "!SECRET"}), (Variables{{"SECRET", "1"}}));
}

TEST(WorkerEnvironment, APrivateNodeHasOnlyItsHostsVariables) {
  const Variables program{{"HOME", "/h"}, {"PATH", "/bin"}, {"MINE", "1"}, {"TUNED_LOG", "1"}};
  EXPECT_EQ(host_variables(program), (Variables{{"HOME", "/h"}, {"PATH", "/bin"}}));
}

TEST(WorkerEnvironment, LaterLayersWin) {
  EnvironmentLayers layers{};
  int number = 0;
  for (Variables* layer : {&layers.node, &layers.inherited, &layers.declared, &layers.defaults,
                           &layers.vars, &layers.runtime}) {
    (*layer)["X"] = std::to_string(++number);
    EXPECT_EQ(compose(layers).at("X"), std::to_string(number));
  }
}

TEST(WorkerEnvironment, SearchPathsAreTheCreatorsThenTheNodes) {
  EnvironmentLayers layers{.node = {{"PATH", "/bin:/node"}, {"LD_LIBRARY_PATH", "/lib"}},
                           .inherited = {{"PATH", "/mine:/bin"}, {"LD_LIBRARY_PATH", ""}}};
  EXPECT_EQ(compose(layers).at("PATH"), "/mine:/bin:/node");
  EXPECT_EQ(compose(layers).at("LD_LIBRARY_PATH"), "/lib");
  layers.vars["PATH"] = "/only";
  EXPECT_EQ(compose(layers).at("PATH"), "/only");
}

TEST(WorkerEnvironment, OpenMpGetsTheWholeCpusUnlessALayerSaysOtherwise) {
  EXPECT_EQ(compose({.cpus = 0.5}).at("OMP_NUM_THREADS"), "1");
  EXPECT_EQ(compose({.cpus = 3.75}).at("OMP_NUM_THREADS"), "3");
  EXPECT_EQ(compose({.node = {{"OMP_NUM_THREADS", "8"}}, .cpus = 2}).at("OMP_NUM_THREADS"), "8");
}

}  // namespace
}  // namespace tuned::runtime
