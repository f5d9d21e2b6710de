// The event files, as TensorBoard's server shows them.
#include <future>
#include <regex>

#include "tests/support/process.hpp"
#include "tests/tune/storage/tables/restarts.hpp"

namespace tuned::testing {
namespace {

using Json = nlohmann::json;
using Series = std::map<int, double>;
using ::testing::UnorderedElementsAre;
using tune::trainable;

constexpr const char* http_client = R"py(
import http.client, sys
port, path, body = sys.argv[1:]
server = http.client.HTTPConnection("127.0.0.1", int(port))
server.request("POST" if body else "GET", "/data/plugin/" + path, body or None)
sys.stdout.buffer.write(server.getresponse().read()))py";

/// With true, TensorBoard reads with its loader in Rust, and otherwise with that in Python.
class TensorBoard : public RunTest, public ::testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    if (!install()) GTEST_SKIP() << "micromamba cannot install tensorboard from conda-forge";
    fs::create_directories(storage);
    server_.emplace(
        std::vector<std::string>{place_ / "bin/tensorboard", "--logdir", storage, "--host",
                                 "127.0.0.1", "--port", "0", "--reload_interval", "1",
                                 GetParam() ? "--load_fast=true" : "--load_fast=false"},
        ProcessOptions{.env = {{"TMPDIR", folder.path()}}, .unset = {"PYTHONPATH"}});
    const std::regex address(R"(http://127\.0\.0\.1:(\d+)/)");
    const auto has_answered = [&] {
      const std::string said = server_->err();
      if (std::smatch found; std::regex_search(said, found, address)) port_ = found[1];
      return !port_.empty() || !server_->running();
    };
    ASSERT_TRUE(eventually(has_answered, std::chrono::minutes(3)) && !port_.empty())
        << server_->err();
  }

  /// Discarded where the answer is an error.
  [[nodiscard]] Json ask(const std::string& path, const std::string& body = {}) const {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));  // Callers poll.
    const Finished asked =
        testing::run({place_ / "bin/python", "-IS", "-c", http_client, port_, path, body});
    return Json::parse(asked.out, nullptr, false);
  }

  /// Waits for trial 0's series to be just that.
  [[nodiscard]] ::testing::AssertionResult shows(const std::string& metric,
                                                 const Series& wanted) const {
    Json points;
    const bool is_shown = eventually([&] {
      points = ask("scalars/scalars?run=a/trials/000000&tag=tuned/" + metric);
      if (!points.is_array() || points.size() != wanted.size()) return false;
      Series shown;
      for (const Json& point : points) shown[point.at(1).get<int>()] = point.at(2).get<double>();
      return shown == wanted;
    });
    return ::testing::AssertionResult(is_shown) << points;
  }

 private:
  bool install() {
    const char* const home = std::getenv("HOME");
    place_ = (home != nullptr ? home : folder.path()) / fs::path(".cache/tuned/tensorboard");
    if (fs::exists(place_ / "installed")) return true;
    fs::remove_all(place_);  // An install that was cut short would make micromamba refuse.
    Process installer({"micromamba", "create", "-y", "-p", place_, "--override-channels", "-c",
                       "conda-forge", "tensorboard", "setuptools<81"});  // For its pkg_resources.
    if (installer.wait(std::chrono::minutes(20)) != 0) return false;
    write_text(place_ / "installed", "");
    return true;
  }

  fs::path place_;
  std::string port_;
  std::optional<Process> server_;
};
INSTANTIATE_TEST_SUITE_P(Loader, TensorBoard, ::testing::Bool(),
                         [](const auto& each) { return each.param ? "rust" : "python"; });

TEST_P(TensorBoard, FollowsARunningTrialThroughARestart) {
  auto running = std::async(std::launch::async, [this] {
    return run(trainable(restart_once, marks), {},
               {.name = "a", .max_failures = 1, .checkpoint_every = 2});
  });
  EXPECT_TRUE(shows("loss", {{1, 1}, {2, 2}, {3, 103}}));
  write_text(marks / "0", "");
  EXPECT_TRUE(shows("loss", {{1, 1}, {2, 2}, {3, 3}}));
  write_text(marks / "1", "");
  EXPECT_EQ(running.get().best().attempts, 2);
}

TEST_P(TensorBoard, ListsAllParametersAndMetricsOfAllTrials) {
  const auto work = [](Trial& trial) {
    trial.report({{"loss", 0.5}});
    trial.report({{"loss", 0.25}, {"only/" + trial.param<std::string>("kind"), 1}});
  };
  run(trainable(work),
      {{"kind", tune::grid({"a", "b"})},
       {"size", tune::grid({8, "auto"})},
       {"fast", tune::fixed(true)},
       {"rate", tune::fixed(0.125).when("kind", "b")}},
      {.name = "a"});
  EXPECT_TRUE(shows("loss", {{1, 0.5}, {2, 0.25}}));

  Json groups;
  ASSERT_TRUE(eventually([&] {
    groups = ask("hparams/session_groups", R"({"allowedStatuses": ["STATUS_UNKNOWN"],
      "sliceSize": 9, "colParams": [{"hparam": "size", "order": "ORDER_ASC"},
                                    {"hparam": "kind", "order": "ORDER_ASC"}]})");
    const auto is_whole = [](const Json& group) { return group.at("metricValues").size() == 2; };
    return groups.is_object() && groups.value("totalSize", 0) == 4 &&
           std::all_of(groups["sessionGroups"].begin(), groups["sessionGroups"].end(), is_whole);
  })) << groups;
  Json rows;
  for (const Json& group : groups["sessionGroups"]) rows.push_back(group.at("hparams"));
  EXPECT_EQ(rows, Json::parse(R"([{"size": "8", "kind": "a", "fast": true},
                                  {"size": "8", "kind": "b", "fast": true, "rate": 0.125},
                                  {"size": "auto", "kind": "a", "fast": true},
                                  {"size": "auto", "kind": "b", "fast": true, "rate": 0.125}])"));

  const Json experiment = ask("hparams/experiment", "{}");
  Json types;
  for (const Json& info : experiment.at("hparamInfos"))
    types[info.at("name").get<std::string>()] = info.at("type");
  EXPECT_EQ(types, Json::parse(R"({"kind": "DATA_TYPE_STRING", "size": "DATA_TYPE_STRING",
                                   "fast": "DATA_TYPE_BOOL", "rate": "DATA_TYPE_FLOAT64"})"));
  std::vector<std::string> tags;
  for (const Json& info : experiment.at("metricInfos")) tags.push_back(info.at("name").at("tag"));
  EXPECT_THAT(tags, UnorderedElementsAre("tuned/loss", "tuned/only/a", "tuned/only/b"));
}

}  // namespace
}  // namespace tuned::testing
