#include "runtime/extension/shipped_files.hpp"
#include "tests/support/test_cluster.hpp"
#include "tests/tune/program/command_test.hpp"

namespace tuned::testing {
namespace {

class CommandFiles : public CommandTest {
 protected:
  /// What the trial has brought home.
  static std::set<std::string> own_files(const Json& trial) {
    std::set<std::string> names;
    for (const auto& entry : fs::recursive_directory_iterator(home_of(trial))) {
      names.insert(entry.path().lexically_relative(home_of(trial)));
    }
    for (const char* name : {"params.json", "progress.csv", "result.json", "stdout.log",
                             "stderr.log", "events.out.tfevents.0.tuned"})
      names.erase(name);
    return names;
  }

  void write_large_file() const {
    write_text(dir / "large", "a");
    fs::resize_file(dir / "large", runtime::min_uncopied_bytes);
  }
};

TEST_F(CommandFiles, AScriptImportsItsNeighbourAndReadsDataThatDoesNotComeHome) {
  write_text(dir / "data/a.txt", "4");
  write_text(dir / "neighbour.py", "def half(x): return x / 2\n");
  write_text(dir / "main.py", R"(import neighbour, pathlib
print("loss =", neighbour.half(int(open("data/a.txt").read())))
(pathlib.Path(__file__).resolve().parent / "out" / "model").write_text("m"))");
  fs::create_directory(dir / "out");
  const Json trials = trials_of("exec /usr/bin/python3 main.py", "", "num_samples: 3");
  EXPECT_THAT(each(trials, "/metrics/loss"), ElementsAre(2, 2, 2));
  for (const Json& trial : trials) EXPECT_THAT(own_files(trial), ElementsAre("out", "out/model"));
}

TEST_F(CommandFiles, WhatOneTrialChangesNoOtherSees) {
  for (const char* name : {"same_size", "gone", "sub/replaced"}) write_text(dir / name, "1\n");
  const Json trials = trials_of(R"sh(
echo "loss=$(cat same_size gone sub/replaced | tr -d '\n')$(ls -A | grep -c new)"
echo 2 > same_size; rm gone; rm -r sub; ln -s "$MARKS" sub; mkdir new; echo > new/file; chmod 0 new)sh",
                                "", "num_samples: 4\nmax_concurrent_trials: 1");
  EXPECT_THAT(each(trials, "/metrics/loss"), AllOf(::testing::SizeIs(4), Each(1110)));
  EXPECT_THAT(own_files(trials[3]),
              ElementsAre("error.txt", "new", "new/file", "same_size", "tuned_notes"));
  EXPECT_EQ(text_of(dir / "same_size"), "1\n");
}

TEST_F(CommandFiles, ALargeInputIsNotCopiedForEachTrialAndStaysAsItWas) {
  write_large_file();
  const Json trials = trials_of(
      R"sh(echo "loss=$(head -c1 large | grep -c a) born=$(stat -Lc %.9W large | cut -d. -f2)"
if [ "$1" = 4 ]; then echo b > large; fi; true)sh",
      "{trial_id}", "num_samples: 6\nmax_concurrent_trials: 1");
  EXPECT_THAT(each(trials, "/metrics/loss"), Each(1));
  const auto born = each(trials, "/metrics/born");
  EXPECT_EQ(std::set(born.begin(), born.begin() + 5).size(), 1U);
  EXPECT_THAT(last.err, HasSubstr("large is too large to copy for each trial"));
  EXPECT_EQ(fs::file_size(dir / "large"), runtime::min_uncopied_bytes);
}

TEST_F(CommandFiles, OnASharedClusterALargeInputIsReadOnlyAndResultsComeHome) {
  const TestCluster cluster({{.name = "far", .cpus = 2, .flags = {"--tcp-only"}}});
  write_large_file();
  fs::copy(cluster.add_user("ada"), dir / "key.txt");
  const Json trials = trials_of(
      R"sh(echo "loss=$(head -c1 large | grep -c a) files=$(ls | wc -l)"
if (echo b > large); then exit 1; fi; rm -f large; echo "$1" > out)sh",
      "{trial_id}", "num_samples: 5", {"--cluster", dir / "key.txt"});
  EXPECT_THAT(each(trials, "/state"), Each("completed"));
  EXPECT_THAT(each(trials, "/node"), Each("far"));
  EXPECT_THAT(each(trials, "/metrics/loss"), Each(1));
  EXPECT_THAT(each(trials, "/metrics/files"), Each(4))
      << "with params.json, and without the ticket";
  EXPECT_THAT(own_files(trials[4]), ElementsAre("out"));
  EXPECT_EQ(text_of(home_of(trials[4]) / "out"), "4\n");
}

TEST_F(CommandFiles, LargeInputsThatAreSharedKeepTheOrderOfTheirTimes) {
  const TestCluster cluster({{.name = "far", .cpus = 2, .flags = {"--tcp-only"}}});
  write_text(folder / "key.txt", text_of(cluster.add_user("ada")));
  // The large ones have equal bytes, and so one hash.
  for (const char* name : {"a", "b", "c", "d", "e"}) write_text(dir / name, "a");
  for (const char* name : {"b", "d"}) fs::resize_file(dir / name, runtime::min_uncopied_bytes);
  for (const std::string order : {"abcde", "edcba"}) {
    auto time = fs::file_time_type::clock::now() - std::chrono::hours(1);
    for (const char name : order)
      fs::last_write_time(dir / std::string(1, name), time += std::chrono::seconds(5));
    const Json trials =
        trials_of("[ ! -w b ] && ls -Ltr a b c d e | tr -d '\\n' > order && echo loss=1", "",
                  "num_samples: 3", {"--cluster", folder / "key.txt"});
    for (const Json& trial : trials) EXPECT_EQ(text_of(home_of(trial) / "order"), order);
  }
}

TEST_F(CommandFiles, WhatIsNoInputStaysBehindButEnvironmentsAndOutsidePathsWork) {
  for (const char* name : {".git/a", ".env", "old/a", "b.tmp", "earlier/experiment.db",
                           "state/head.key", ".venv/pyvenv.cfg"}) {
    write_text(dir / name, "");
  }
  write_text(folder / "outside", "loss=5");
  fs::create_directory_symlink("..", dir / "up");
  for (int round = 0; round < 2; ++round) {
    trials_of(R"(ls -A > "$MARKS/seen"; cat .venv/pyvenv.cfg "$1")", "../outside",
              "exclude: [old/, '*.tmp']");
    EXPECT_EQ(best["metrics"]["loss"], 5);
    EXPECT_THAT(lines_of(folder / "seen"),
                ::testing::UnorderedElementsAre(".env", ".tuned-checkpoint", ".venv", "params.json",
                                                "run.sh", "search.yaml"));
  }
}

TEST_F(CommandFiles, ALinkTravelsAsItsFileAndMayBeATemplateButNoTicket) {
  write_text(folder / "template", "loss={x}\n");
  write_text(folder / "key", "tuned-ticket secret-key");
  create_directories(dir);
  fs::create_symlink(folder / "template", dir / "t.ini");
  fs::create_symlink(folder / "key", dir / "secret");
  trials_of("test ! -e secret && cat t.ini", "", "templates: t.ini\nspace: {x: {grid: [5]}}");
  EXPECT_EQ(best["metrics"]["loss"], 5);
}

TEST_F(CommandFiles, AListReplacesTheFolderAndTemplatesAreFilledIn) {
  for (const char* name : {"data/a.txt", "data/b.bin", "other"}) write_text(dir / name, "");
  write_text(dir / "conf/t.ini", "loss={x}\n");
  const Json trials = trials_of("cat conf/t.ini; ls data/* other > a.list; echo > junk; true", "",
                                "files: [run.sh, data/*.txt]\ntemplates: conf/t.ini\nkeep: "
                                "['*.list']\nspace: {x: {grid: [7, 8]}}");
  EXPECT_THAT(each(trials, "/metrics/loss"), ElementsAre(7, 8));
  EXPECT_THAT(own_files(best), ElementsAre("a.list"));
  EXPECT_EQ(text_of(home_of(best) / "a.list"), "data/a.txt\n");
}

TEST_F(CommandFiles, AHugeFileIsRefusedByName) {
  write_text(dir / "mistake.bin", "");
  fs::resize_file(dir / "mistake.bin", std::uintmax_t{20} << 30U);
  const Finished finished = tuned_run("command: 'true'");
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.err, AllOf(HasSubstr("mistake.bin (20 GiB)"), HasSubstr("`exclude`")));
}

}  // namespace
}  // namespace tuned::testing
