#pragma once

#include <csignal>

#include "runtime/base/database.hpp"
#include "tests/tune/program/command_test.hpp"

namespace tuned::testing {

/// A search of four trials of four iterations, each with a checkpoint, which a test can hold up.
class LongSearch : public CommandTest {
 protected:
  LongSearch() {
    write_text(dir / "search.yaml",
               "name: a\ncommand: sh run.sh {checkpoint_dir} {trial_id}\n"
               "space: {x: {grid: [0, 1, 2, 3]}}\nmax_concurrent_trials: 1\n");
    write_text(dir / "run.sh", R"sh(
      n=$TUNED_START_ITERATION
      [ "$n" = 0 ] || [ "$(seq "$n" 9999)" = "$(cat "$1/state")" ] || exit 9
      while [ "$n" -lt 4 ]; do
        n=$((n + 1))
        echo "$2.$n" >> "$MARKS/work"
        while [ -e "$MARKS/hold-$2.$n" ]; do sleep 0.01; done
        seq "$n" 9999 > "$1/state"
        echo "loss=$2 n=$n"
        read -r _ <&3
      done
      seq 9999 > model)sh");
  }

  [[nodiscard]] std::vector<std::string> command(std::vector<std::string> flags = {}) const {
    flags.insert(flags.begin(), {tuned_binary(), "run", dir / "search.yaml", "--storage", storage});
    return flags;
  }

  /// `step` is such as "2.3", for the third iteration of trial 2.
  void hold(const std::string& step) const { write_text(folder / ("hold-" + step), ""); }
  void release(const std::string& step) const { fs::remove(folder / ("hold-" + step)); }
  [[nodiscard]] bool reaches(const std::string& step) const {
    return eventually([&] { return std::ranges::count(lines_of(folder / "work"), step) > 0; });
  }

  static void kill(Process& program) {
    program.signal(SIGKILL);
    program.wait();
  }

  [[nodiscard]] Json recorded() const {
    const Finished shown = run({tuned_binary(), "results", storage / "a", "--json"});
    const Json all = Json::parse(shown.out, nullptr, false);
    if (all.is_discarded()) throw std::runtime_error(shown.err);
    return all.at("trials");
  }

  /// The one number that `sql`, a literal, selects from the record.
  [[nodiscard]] int number_of(const char* sql) const {
    runtime::Database record(storage / "a/experiment.db", runtime::ReadOnly());
    auto rows = record.query(sql);
    return rows.next() ? rows.count(0) : -1;
  }

  static std::string numbers_from(int first) {
    std::string text;
    for (int number = first; number <= 9999; ++number) text += std::to_string(number) + '\n';
    return text;
  }

  /// Runs the same command again, which must end as an undisturbed search does.
  Json finish() {
    last = run(command({"--json"}), surroundings);
    EXPECT_EQ(last.status, 0) << last.err;
    Json trials = Json::parse(last.out).at("trials");
    EXPECT_THAT(each(trials, "/params/x"), ElementsAre(0, 1, 2, 3));
    EXPECT_THAT(each(trials, "/state"), Each("completed")) << last.out;
    for (const Json& trial : trials) {
      EXPECT_THAT(column_of(trial, "/n"), ElementsAre(1, 2, 3, 4)) << trial;
      EXPECT_EQ(lines_of(home_of(trial) / "progress.csv").size(), 5U);
      EXPECT_EQ(Json::parse(text_of(home_of(trial) / "params.json")), trial["params"]);
      EXPECT_TRUE(text_of(home_of(trial) / "model") == numbers_from(1)) << trial;
      EXPECT_THAT(names_in(home_of(trial), ".tuned"), ElementsAre());
    }
    EXPECT_EQ(number_of("SELECT count(*) FROM reports"), 16);
    EXPECT_EQ(number_of("SELECT count(*) FROM ends"), 4);
    return trials;
  }

  fs::path storage = folder / "results";
  ProcessOptions surroundings{
      .env = {{"MARKS", folder.path()}, {"TMPDIR", folder.path()}, {"TERM", "xterm"}}};
};

}  // namespace tuned::testing
