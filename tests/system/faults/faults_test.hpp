#pragma once

#include <optional>

#include "tests/support/eventually.hpp"
#include "tests/support/test_cluster.hpp"
#include "tests/tune/program/command_test.hpp"

namespace tuned::testing {

/// A search over x = 0 to 3, one trial at a time, that a test can hold up and disturb.
class FaultTest : public CommandTest {
 protected:
  /// Its script gets x as $1. It may call `hold NAME`, which waits for release(NAME).
  void write_search(const std::string& script, const std::string& keys = "") const {
    write_text(dir / "run.sh", R"sh(
      hold() { : > "$MARKS/at-$1"; until [ -e "$MARKS/go-$1" ]; do sleep 0.01; done; }
    )sh" + script);
    write_text(dir / "search.yaml",
               "name: a\ncommand: sh run.sh {x}\nspace: {x: {grid: [0, 1, 2, 3]}}\n"
               "max_concurrent_trials: 1\n" +
                   keys);
  }

  /// On `daemons`, if there are any.
  Process& start() {
    std::vector<std::string> argv{tuned_binary(), "run",   dir / "search.yaml",
                                  "--storage",    storage, "--json"};
    if (daemons) argv.insert(argv.end(), {"--cluster", daemons->ticket()});
    fs::create_directories(temporary);
    return program.emplace(
        argv, ProcessOptions{.env = {{"MARKS", folder.path()}, {"TMPDIR", temporary}}});
  }

  [[nodiscard]] bool reaches(const std::string& name) const {
    return eventually([&] { return fs::exists(folder / ("at-" + name)); });
  }
  void release(const std::string& name) const { write_text(folder / ("go-" + name), ""); }

  /// Waits for the search, and gives its trials.
  Json trials() {
    EXPECT_EQ(program->wait(), 0) << program->err();
    return Json::parse(program->out()).at("trials");
  }

  /// It must end as an undisturbed search does, where the loss is x.
  Json expect_right_answers() {
    Json all = trials();
    EXPECT_THAT(each(all, "/state"), Each("completed")) << all;
    EXPECT_THAT(each(all, "/metrics/loss"), ElementsAre(0, 1, 2, 3));
    return all;
  }

  fs::path storage = folder / "results";
  fs::path temporary = folder / "tmp";
  std::optional<TestCluster> daemons;
  std::optional<Process> program;
};

}  // namespace tuned::testing
