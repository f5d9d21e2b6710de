#include <fmt/format.h>

#include <random>

#include "tests/tune/program/command_test.hpp"

namespace tuned::testing {
namespace {

constexpr int max_iterations = 4;

/// A well-behaved program and a search of it, both drawn from a seed.
class AnyProgram : public CommandTest, public ::testing::WithParamInterface<int> {
 protected:
  template <class T>
  T one_of(std::initializer_list<T> values) {
    return *(values.begin() + random() % values.size());
  }

  Json draw_style() {
    Json drawn{
        {"form",
         one_of({"pairs", "prose", "json", "indented", "bar", "counted", "file", "two sources"})},
        {"order",
         one_of({"save, print", "print, save", "save, validate, print", "print, evaluate, save"})},
        {"remarks", one_of({"", "before", "after"})},
        {"files", one_of({1, 3})},
        {"epochs", one_of({max_iterations, max_iterations + 2})}};
    for (const char* flag : {"renames", "stderr", "settings"}) drawn[flag] = one_of({false, true});
    const std::string form = drawn["form"];
    if (form == "bar" || form == "counted") drawn["remarks"] = "";
    // Each line with the metric is acknowledged, and this program reads one an epoch.
    drawn["waits"] =
        one_of({false, true}) && drawn["remarks"] == "" && (form == "pairs" || form == "json");
    drawn["untrained"] = one_of({false, false, false, true});
    return drawn;
  }

  std::string draw_search(const Json& style) {
    return fmt::format(
        "command: /usr/bin/python3 -S any_style.py {{x}} {{checkpoint_dir}}\n"
        "space: {{x: {{grid: [3, 1, 2]}}}}\nmax_iterations: {}\nscore: {}\nscheduler: {}\n{}",
        max_iterations, one_of({"last", "best"}),
        one_of({"none", "asha", "{asha: {pause: yes}}", "{hyperband: {reduction_factor: 2}}",
                "{pbt: {interval: 2, quantile: 0.34}}"}),
        style["form"] == "counted" ? "iteration: epoch"
        : style["form"] == "file"  ? "metrics_file: metrics.csv"
                                   : "");
  }

  static void expect_right(const Json& trial) {
    EXPECT_NE(trial["state"], "failed") << trial["error"];
    const std::vector<Json> numbers = column_of(trial, "/training_iteration");
    const std::vector<Json> losses = column_of(trial, "/loss");
    for (std::size_t row = trial["cloned_from"].is_null() ? 0 : 1; row < losses.size(); ++row)
      EXPECT_EQ(losses[row],
                trial["params"]["x"].get<double>() + std::abs(numbers[row].get<double>() - 3) / 8);
    for (const fs::path& entry : fs::directory_iterator(home_of(trial))) {
      const std::string name = entry.filename();
      if (!name.starts_with("checkpoint_")) continue;
      EXPECT_TRUE(fs::exists(entry / "state")) << entry;
      for (const fs::path& file : fs::directory_iterator(entry)) {
        if (file.extension() == ".json") continue;
        EXPECT_EQ(text_of(file), fmt::format("{}\n", std::stoi(name.substr(name.find('_') + 1))))
            << file;
      }
    }
    // Only for a trial that cannot win is a doubt about its files no refusal.
    const std::string error = trial["error"];
    if (numbers.empty() || (trial["state"] == "stopped" && !error.empty())) return;
    EXPECT_EQ(text_of(home_of(trial) / "model"), numbers.back().dump() + '\n');
    Words history;
    for (int epoch = 1; epoch <= numbers.back(); ++epoch) history.push_back(std::to_string(epoch));
    EXPECT_EQ(lines_of(home_of(trial) / "history"), history);
  }

  using Words = std::vector<std::string>;
  std::mt19937 random{static_cast<unsigned>(GetParam())};
};

TEST_P(AnyProgram, GetsTheRightAnswerOrARefusal) {
  const Json style = draw_style();
  const std::string search = draw_search(style);
  SCOPED_TRACE(style.dump() + '\n' + search);
  write_text(dir / "style.json", style.dump());
  fs::copy(PROGRAMS "any_style.py", dir);
  const Finished finished = tuned_run(search, {"--json"});
  // On a busy machine a halt can outlast the program's sleep, and its next epoch then takes no
  // time.
  if (finished.status == 2 && finished.err.find("too quick to halt") != std::string::npos) {
    EXPECT_GT(style["epochs"], max_iterations);
    return;
  }
  if (style["form"] == "two sources" || finished.status == 2) {
    EXPECT_EQ(finished.out, "");
    EXPECT_THAT(finished.err, HasSubstr(style["form"] == "two sources" ? "metric: val loss"
                                                                       : "checkpoint_order"));
    // Only a busy machine can move a save that far from its line, and only one that was apart.
    // An untrained state looks like the save of an iteration.
    EXPECT_TRUE(style["form"] == "two sources" || style["order"] == "save, validate, print" ||
                style["order"] == "print, evaluate, save" || style["untrained"])
        << finished.err;
    return;
  }
  ASSERT_EQ(finished.status, 0) << finished.err;
  const Json all = Json::parse(finished.out);
  for (const Json& trial : all["trials"]) {
    SCOPED_TRACE("trial " + trial["id"].dump());
    expect_right(trial);
  }
  EXPECT_EQ(all["best"]["params"]["x"], 1);
  EXPECT_FALSE(all["best"]["checkpoint"].is_null());
  if (all["best"]["state"] == "completed") {
    EXPECT_EQ(fs::exists(home_of(all["best"]) / "finished"), style["epochs"] == max_iterations);
  }
}

int number_of_programs() {
  const char* const given = std::getenv("TUNED_PROGRAMS");
  return given != nullptr ? std::stoi(given) : 24;
}

INSTANTIATE_TEST_SUITE_P(Seeded, AnyProgram, ::testing::Range(0, number_of_programs()));

}  // namespace
}  // namespace tuned::testing
