// A worker's variables and files, on real daemons.
#include <nlohmann/json.hpp>
#include <tuned/tune.hpp>

#include "runtime/extension/environment.hpp"
#include "tests/runtime/client/samples.hpp"
#include "tests/runtime/env/own_process.hpp"
#include "tests/runtime/env/scripts.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/test_cluster.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using ::testing::HasSubstr;
using ::testing::Not;

/// Layer N sets the variable LN and all later ones to N, so each shows one layer beating all
/// before.
Variables layer(int number) {
  Variables variables{{"TUNED_NODE_NAME", std::to_string(number)}};
  for (int i = number; i <= 6; ++i) variables['L' + std::to_string(i)] = std::to_string(number);
  return variables;
}

/// Each of those variables with its layer, then the two shipped files.
std::string surroundings() {
  const std::map<std::string, EnvLayer> layers = connect().env_layers();
  std::string text;
  for (const auto& [name, value] : layer(1)) {
    text.append(variable(name)).append(":").append(to_string(layers.at(name))).append(" ");
  }
  for (const auto& [name, value] : runtime::current_variables()) {
    if (!layers.contains(name)) text.append(name).append(" is not listed ");
  }
  return text + text_of("team.txt") + text_of("own.txt");
}

void crash_once(const fs::path& sign) {
  if (exists(sign)) return;
  touch(sign);
  std::abort();
}

enum class Kind { actor, task, trial };
using Kinds = std::vector<Kind>;
using Lines = std::vector<std::string>;
Lines descend(const Cluster& cluster, Kinds kinds, const fs::path& folder, const Env& env);

/// Crashes once, then reports on itself and on the `kinds` of work that it starts in turn.
Lines look_around(const Kinds& kinds, const fs::path& folder) {
  crash_once(folder / std::to_string(kinds.size()));
  Lines lines = descend(connect(), kinds, folder, {.vars = layer(5), .files = {"own.txt"}});
  lines.insert(lines.begin(), surroundings());
  return lines;
}

struct Visitor {
  Visitor(const Kinds& kinds, const fs::path& folder) : lines(look_around(kinds, folder)) {}
  [[nodiscard]] Lines report() const { return lines; }
  using Methods = tuned::Methods<&Visitor::report>;

  Lines lines;
};

double look_as_trial(tune::Trial& /*trial*/, const Kinds& kinds, const fs::path& folder) {
  const Lines lines = look_around(kinds, folder);
  std::ofstream(folder / ("trial" + std::to_string(kinds.size()))) << json(lines);
  return 0;
}

Lines descend(const Cluster& cluster, Kinds kinds, const fs::path& folder, const Env& env) {
  if (kinds.empty()) return {};
  const Kind kind = kinds.back();
  kinds.pop_back();
  if (kind == Kind::task) {
    return cluster.submit({.env = env, .max_retries = 1}, look_around, kinds, folder).get();
  }
  if (kind == Kind::actor) {
    const ActorOptions options{.resources = {.cpus = 1}, .env = env, .max_restarts = 1};
    return cluster.spawn<Visitor>(options, kinds, folder).call<&Visitor::report>().get();
  }
  const tune::Options options{
      .storage = folder / "results", .max_failures = 1, .env = env, .quiet = true};
  static_cast<void>(
      tune::run(cluster, tune::trainable(look_as_trial, kinds, folder), {}, options).best());
  return json::parse(text_of(folder / ("trial" + std::to_string(kinds.size()))));
}

TEST(Layers, AllSevenHoldForEveryKindOfWorkAtAnyDepthAndAfterARestart) {
  const TemporaryFolder folder;
  TestNode node{.name = "a", .cpus = 8, .flags = {"--tcp-only"}, .env = layer(1)};
  for (const auto& [name, value] : layer(3)) {
    node.flags.insert(node.flags.end(), {"--env", std::string(name).append("=").append(value)});
  }
  const TestCluster daemons(
      {node}, {"--env-hook", script(folder / "hook", "echo '" + json(layer(6)).dump() + "'")});
  for (const auto& [name, value] : layer(2)) ::setenv(name.c_str(), value.c_str(), 1);
  std::ofstream(folder / "team.txt") << "team's ";
  std::ofstream(folder / "own.txt") << "own";
  const Cluster team =
      connect(daemons.ticket())
          .in_namespace("team", {.vars = layer(4), .files = {folder / "team.txt"}});

  // Every kind starts every other.
  const Kinds kinds{Kind::task,  Kind::trial, Kind::actor, Kind::task,
                    Kind::actor, Kind::trial, Kind::task};
  EXPECT_EQ(descend(team, kinds, folder.path(), {.vars = layer(5), .files = {folder / "own.txt"}}),
            Lines(kinds.size(),
                  "1:node 2:inherited 3:declared 4:namespace 5:vars 6:hook a:runtime team's own"));
}

TEST(Layers, AWorkerPassesOnWhatItWasGivenButNothingOfItsNodeOrOfWhatWasExcluded) {
  const TestCluster daemons({{.name = "a",
                              .flags = {"--env", "DECLARED=a's"},
                              .env = {{"OWN", "a's"}, {"NODE_TOKEN", "a's"}}},
                             {.name = "b"}});
  for (const char* name : {"AWS_REGION", "AWS_KEY", "OTHER", "DECLARED"}) ::setenv(name, "mine", 1);
  const auto on_a = [] {
    ::setenv("SET", "later", 1);
    std::string seen = variable("NODE_TOKEN");
    for (const char* name : {"AWS_REGION", "AWS_KEY", "OTHER", "DECLARED", "OWN", "GIVEN", "SET"}) {
      seen.append(" ").append(connect().submit({.placement = {.node = "b"}}, variable, name).get());
    }
    return seen;
  };
  const Env env{.vars = {{"GIVEN", "given"}}, .inherit = {"AWS_*", "DECLARED", "!*_KEY"}};
  EXPECT_EQ(connect(daemons.ticket()).submit({.placement = {.node = "a"}, .env = env}, on_a).get(),
            "(unset) mine (unset) (unset) mine (unset) given later");
}

TEST(Layers, ASecretExportedBeforeTheProgramStartsStaysBehindOnAPrivateCluster) {
  if (!is_started_with({{"DATABASE_URL", "hunter2"}, {"SSH_PRIVATE_KEY", "hunter2"}})) return;
  const auto everything = [] {
    return json(runtime::current_variables()).dump() + text_of("/proc/self/environ");
  };
  EXPECT_THAT(connect().submit({}, everything).get(), HasSubstr("hunter2"));
  EXPECT_THAT(connect().submit({.env = {.inherit = {}}}, everything).get(),
              Not(HasSubstr("hunter2")));
}

TEST(Layers, AreListedForAnActorAndATrialWithoutValuesAndOnlyToTheirOwner) {
  const TestCluster daemons({{.name = "a", .env = {{"OWN", "hunter2"}}}});
  const Cluster cluster = connect(daemons.ticket());
  const TemporaryFolder folder;
  const Env env{.vars = {{"GIVEN", "hunter2"}}};
  const auto actor = cluster.spawn<Counter>({.env = env});
  actor.call<&Counter::add>(0).get();
  const auto wait = [](tune::Trial& /*trial*/, const fs::path& signs) {
    touch(signs / "started");
    return appears(signs / "go") ? 0.0 : 1.0;
  };
  const std::jthread search([&] {
    tune::run(cluster, tune::trainable(wait, folder.path()), {},
              {.storage = folder / "results", .env = env, .quiet = true});
  });
  ASSERT_TRUE(appears(folder / "started"));
  Lines ids{cluster.actors().at(0).id};
  for (const json& row : json::parse(daemons.command({"jobs", "--trials", "--json"}).out)) {
    if (row.at("kind") == "trial") ids.push_back(row.at("id"));
  }
  EXPECT_EQ(ids.size(), 2U);
  const fs::path stranger = daemons.add_user("stranger");
  for (const std::string& id : ids) {
    const json layers = json::parse(daemons.command({"env", "--of", id, "--json"}).out);
    EXPECT_EQ(layers.at("OWN"), "node");
    EXPECT_EQ(layers.at("GIVEN"), "vars");
    EXPECT_THAT(
        daemons.command({"env", "--of", id.substr(0, 8)}).out,
        ::testing::AllOf(::testing::ContainsRegex("GIVEN +vars"), Not(HasSubstr("hunter2"))));
    const Finished refused = daemons.command_as(stranger, {"env", "--of", id});
    EXPECT_TRUE(refused.status != 0 && refused.out.empty()) << refused.out;
  }
  touch(folder / "go");
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, "inside", [&] { return cluster.env_layers(); }));
}

TEST(NodesVariables, AnyThatIsNotHiddenCanBeReadWithNoTask) {
  const TestCluster daemons(
      {{.name = "a",
        .flags = {"--hide-env", "MY_*", "--env", "ZONE=north", "--env", "HF_TOKEN"},
        .env = {{"DISKS", "3"},
                {"ZONE", "none"},
                {"ODD", "\xff"},
                {"MY_PIN", "hunter2"},
                {"db_password", "asked for"},
                {"HF_TOKEN", "hunter2"}}}});
  const Cluster cluster = connect(daemons.ticket());
  const Variables shown{{"DISKS", "3"}, {"ZONE", "north"}, {"db_password", "asked for"}};
  EXPECT_EQ(cluster.node_env({"DISKS", "ZONE", "MY_PIN", "db_password", "NEVER_SET"}),
            (std::map<std::string, Variables>{{cluster.nodes().at(0).id, {}},
                                              {cluster.nodes().at(1).id, shown}}));
  const auto listed = [&](Lines words) {
    words.insert(words.begin(), {"env", "--json"});
    return json::parse(daemons.command(words).out);
  };
  EXPECT_EQ(listed({"DISKS", "ZONE", "MY_PIN", "db_password"}),
            (json{{"a", shown}, {"head", json::object()}}));
  EXPECT_EQ(listed({}).at("a"), (json{{"HF_TOKEN", "(hidden)"}, {"ZONE", "north"}}));
  EXPECT_TRUE(listed({"ODD"}).at("a").contains("ODD"));
  EXPECT_THAT(daemons.command({"env", "DISKS"}).out, ::testing::ContainsRegex("a +DISKS=3"));
}

TEST(ShippedFiles, AHugeOneIsRefusedUnreadByItsNameAndWithTheSetting) {
  const TemporaryFolder folder;
  for (const char* name : {"code.py", "dump.bin"}) touch(folder / name);
  fs::resize_file(folder / "dump.bin", std::uint64_t{20} << 30U);
  const Env env{.files = {folder.path()}};
  const std::string words =
      "limit is 8 GiB. Leave files out, or raise TUNED_MAX_SHIPPED_GIB. The "
      "largest:\n  " +
      (folder / "dump.bin").string() + " (20 GiB)";
  const ErrorCode code = ErrorCode::limit_exceeded;
  EXPECT_TRUE(throws(code, words, [&] { return connect().submit({.env = env}, node_name); }));
  EXPECT_TRUE(throws(code, words, [&] { return connect().spawn<Counter>({.env = env}); }));
  EXPECT_TRUE(throws(code, words, [&] {
    return tune::run(connect(), tune::trainable(look_as_trial, Kinds(), folder.path()), {},
                     {.storage = folder / "results", .env = env, .quiet = true});
  }));
  EXPECT_FALSE(exists(folder / "results"));
}

TEST(ShippedFiles, TheLimitIsASettingForAllThatAProgramShips) {
  const TemporaryFolder folder;
  const auto ship = [&](const char* name) {
    std::ofstream(folder / name) << std::string(600'000, 'x');
    const TaskOptions options{.env = {.files = {folder / name}, .inherit = {}}};
    return connect().submit(options, variable, "TUNED_MAX_SHIPPED_GIB").get();
  };
  ::setenv("TUNED_MAX_SHIPPED_GIB", "8G", 1);
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, "must be a number", [&] { return ship("a"); }));
  ::setenv("TUNED_MAX_SHIPPED_GIB", "0.001", 1);
  for (int i = 0; i < 2; ++i) EXPECT_EQ(ship("a"), "0.001");
  EXPECT_TRUE(throws(ErrorCode::limit_exceeded, folder / "a", [&] { return ship("b"); }));
  fs::remove(folder / "a");
  EXPECT_EQ(ship("b"), "0.001");
}

}  // namespace
}  // namespace tuned::testing
