// What a command's trial makes: how it comes home, and how a resumed trial finds it again.
#include <sys/stat.h>

#include <csignal>

#include "tests/support/test_cluster.hpp"
#include "tests/tune/program/command_test.hpp"

namespace tuned::testing {
namespace {

using ::testing::Not;

/// With true, trials run on a node that is reached as if it were another host.
class Outputs : public CommandTest, public ::testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    if (!GetParam()) return;
    cluster.emplace(std::vector<TestNode>{{.name = "far", .flags = {"--tcp-only"}}});
    flags = {"--cluster", cluster->add_user("ada")};
    fs::permissions(folder.path(), fs::perms::all);
  }

  Json search(const std::string& script, const std::string& rest = "") {
    return trials_of(script, "{checkpoint_dir} {start_iteration} {trial_id}",
                     "max_concurrent_trials: 1\n" + rest, flags);
  }

  std::optional<TestCluster> cluster;
  std::vector<std::string> flags;
};
INSTANTIATE_TEST_SUITE_P(Node, Outputs, ::testing::Bool(),
                         [](const auto& each) { return each.param ? "far" : "private"; });

/// Runs `before` in each epoch up to 6, saves, prints, and then runs `after`.
std::string epochs(const std::string& before, const std::string& after = ":") {
  return "set -e; e=$2\nwhile [ $e -lt 6 ]; do\ne=$((e + 1))\n" + before +
         "\necho $e > \"$1/e\"; echo loss=$((100 - e * 10 + $3)); read -r _ <&3\n" + after +
         "\ndone";
}

const std::string pausing =
    "num_samples: 3\nmax_iterations: 6\nscheduler: {hyperband: {min_iterations: 2}}\n";
const std::string whole = "1\n2\n3\n4\n5\n6\n";

std::uint64_t bytes_on_disk(const fs::path& file) {
  struct stat status {};
  if (::stat(file.c_str(), &status) != 0) throw std::runtime_error(file.native() + " is missing");
  return static_cast<std::uint64_t>(status.st_blocks) * S_BLKSIZE;
}

TEST_P(Outputs, APausedTrialFindsAllAsItLeftIt) {
  write_text(dir / "shipped", "");
  search(epochs(R"sh(
if [ $e = 1 ]; then mkdir empty ../up; echo best > best.pt; touch -d @1000 best.pt; ln -s /dev/null out; fi
if [ $e != 1 ]; then [ -d empty -a -L latest -a -L out ]; [ $(cat latest/n) = $((e - 1)) ]; fi
[ $(stat -c %Y best.pt) -le 1000 ]
for file in history shipped ../up/history outputs result.json tuned_parent; do echo $e >> $file; done
mkdir e$e; echo $e > e$e/n; ln -sfn e$e latest; rm -rf e$((e - 1)))sh"),
         pausing);
  ASSERT_EQ(best["iteration"], 6) << last.err;
  EXPECT_GT(best["attempts"], 1);
  const fs::path home = home_of(best);
  for (const char* name : {"history", "shipped", "tuned_parent/up/history", "outputs/outputs",
                           "outputs/result.json", "tuned_parent_"}) {
    EXPECT_EQ(text_of(home / name), whole) << name;
  }
  EXPECT_EQ(text_of(home / "best.pt"), "best\n");
  EXPECT_EQ(text_of(home / "latest/n"), "6\n");
  EXPECT_THAT(names_in(home, "e"),
              ElementsAre("e6", "empty", "error.txt", "events.out.tfevents.0.tuned"))
      << "what it removed stays away";
  EXPECT_THAT(best["error"].get<std::string>(), HasSubstr("its link out"));
}

TEST_P(Outputs, WhatKeepLeavesOutLastsUntilTheTrialHasFinished) {
  const Json trials = search(epochs("echo $e >> history; cp history kept"), pausing + "keep: kept");
  EXPECT_GT(best["attempts"], 1);
  EXPECT_EQ(text_of(home_of(best) / "kept"), whole);
  for (const Json& trial : trials) {
    EXPECT_FALSE(fs::exists(home_of(trial) / "history"));
    EXPECT_THAT(names_in(home_of(trial), "tuned"), ElementsAre());
  }
}

TEST_P(Outputs, ACloneFindsWhatItsSourceHadAndChangesNoneOfIt) {
  const Json trials = search(epochs("echo $e >> history; echo $3 >> writers"),
                             "space: {x: {uniform: [0, 1]}}\nnum_samples: 4\nmax_iterations: 6\n"
                             "scheduler: {pbt: {interval: 2}}");
  ASSERT_GT(trials.size(), 4U);
  for (const Json& trial : trials) {
    const auto count = trial["iteration"].get<std::size_t>();
    EXPECT_EQ(text_of(home_of(trial) / "history"), whole.substr(0, 2 * count));
    const auto writers = lines_of(home_of(trial) / "writers");
    EXPECT_EQ(writers.back(), trial["id"].dump());
    EXPECT_EQ(writers.front() == writers.back(), trial["cloned_from"].is_null());
  }
}

TEST_P(Outputs, AWorkerThatDiesLosesNoFile) {
  for (const char* name : {"changed", "unchanged"}) write_text(dir / name, "");
  search(epochs("echo $e >> changed", R"sh(echo $e >> ../late; ln -sf "$PWD/changed" link
if [ $e = 3 -o $e = 6 ]; then kill -9 $PPID; sleep 999; fi)sh"),
         "max_failures: 1");
  const fs::path home = home_of(Json::parse(last.out)["trials"][0]);
  for (const char* name : {"changed", "tuned_parent/late", "link"}) {
    EXPECT_EQ(text_of(home / name), whole) << name;
  }
  EXPECT_FALSE(fs::exists(home / "unchanged"));
}

TEST_P(Outputs, AWorkerThatDiesLeavesTheNextWhatKeepLeavesOut) {
  search(epochs("cat unkept > kept || :", R"sh(echo $e >> unkept
if [ $e = 3 ]; then kill -9 $PPID; sleep 999; fi)sh"),
         "max_failures: 1\nkeep: kept");
  EXPECT_EQ(text_of(home_of(best) / "kept"), "1\n2\n3\n4\n5\n");
  EXPECT_THAT(names_in(home_of(best), "tuned"), ElementsAre());
}

TEST_P(Outputs, AKilledRunGoesOnWithTheFilesOfItsNewestCheckpoint) {
  const std::string script = epochs("echo $e >> history; echo $e >> unkept; cp unkept copy", R"sh(
if [ $e = 3 ]; then touch "$MARKS/stalled"; sleep 999; fi)sh");
  const std::string keys = "name: a\nkeep: [history, copy]";
  write_text(dir / "run.sh", script);
  write_text(dir / "search.yaml",
             "command: sh run.sh {checkpoint_dir} {start_iteration} {trial_id}\n" + keys);
  std::vector<std::string> words{tuned_binary(), "run", dir / "search.yaml"};
  words.insert(words.end(), flags.begin(), flags.end());
  Process program(words, {.env = {{"MARKS", folder.path()}, {"TMPDIR", folder.path()}}});
  ASSERT_TRUE(eventually([&] {
    return fs::exists(folder / "stalled") &&
           fs::exists(dir / "tuned_results/a/trials/000000/checkpoint_000003");
  })) << program.err();
  program.signal(SIGKILL);
  program.wait();
  search(script, keys);
  for (const char* name : {"history", "copy"})
    EXPECT_EQ(text_of(home_of(best) / name), whole) << name;
  EXPECT_THAT(names_in(home_of(best), "tuned"), ElementsAre());
}

TEST_P(Outputs, ATrialThatStartsAfreshFindsNothingOfBeforeNotEvenAfterALaterRestart) {
  search(R"sh(if mkdir "$MARKS/once"; then echo > done; echo old > history; exit 1; fi
)sh" + epochs("[ ! -e done ]; echo $e >> history", "[ $e != 3 ]"),
         "max_failures: 2");
  EXPECT_EQ(best["attempts"], 3);
  EXPECT_EQ(text_of(home_of(best) / "history"), whole);
}

TEST_P(Outputs, WhatIsWrittenAboveTheFolderComesHomeAndReachesNoOtherTrial) {
  const Json trials = search(R"sh(set -e
mkdir ../models ../../logs ../../../far; echo $3 > ../models/m; echo $3 > ../../logs/l; echo loss=1
chmod 0 ../../.. ../.. ..)sh",
                             "num_samples: 3");
  for (const Json& trial : trials) {
    EXPECT_EQ(trial["state"], "completed") << trial["error"];
    for (const char* name : {"tuned_parent/models/m", "tuned_parent/tuned_parent/logs/l"}) {
      EXPECT_EQ(text_of(home_of(trial) / name), trial["id"].dump() + '\n');
    }
  }
}

TEST_P(Outputs, EachOfTheTwelveFoldersAboveIsTheTrialsOwn) {
  const Json trials = search(R"sh(set -e; up=.
for level in $(seq 12); do
  up=$up/..; [ ! -e $up/x ]; if [ $level = $(($3 / 2 + 1)) -a $(($3 % 2)) = 1 ]; then echo $3 > $up/x; fi
done; echo loss=1)sh",
                             "num_samples: 25");
  fs::path above;
  for (std::size_t id = 1; id < 24; id += 2) {
    above /= "tuned_parent";
    EXPECT_EQ(text_of(home_of(trials[id]) / above / "x"), std::to_string(id) + '\n');
    EXPECT_THAT(names_in(home_of(trials[id + 1]), "tuned"), ElementsAre());
  }
  EXPECT_THAT(each(trials, "/state"), Each("completed"));
}

TEST_P(Outputs, AWriteAmongTheNodesOwnFoldersFailsOrIsNamed) {
  // The sixteenth folder up is the node's state, which only a private cluster removes.
  const int levels = GetParam() ? 3 : 4;
  const Json trials = search(R"sh(set -e; up=.
for level in $(seq $((13 + $3 / 3))); do up=$up/..; done
if [ $(($3 % 3)) != 2 ]; then mkdir -p $up/models; echo $3 > $up/models/m; sleep 0.05; fi
echo loss=1)sh",
                             "num_samples: " + std::to_string(3 * levels));
  for (const Json& trial : trials) {
    if (trial["id"].get<int>() % 3 == 2) {
      EXPECT_EQ(trial["error"], "");
    } else {
      EXPECT_THAT(
          trial["error"].get<std::string>(),
          HasSubstr(trial["state"] == "failed" ? "Permission denied" : "../../models, which"));
    }
  }
}

TEST_P(Outputs, ALinkThatCannotWorkAtHomeIsNamedInTheResult) {
  write_text(dir / "large", "");
  fs::resize_file(dir / "large", 64 << 20);
  const Json trials = search(R"sh(case $3 in
  0) ln -s large model;;
  1) ln -s "$MARKS" model;;
  2) ln -s run.sh model;;
esac; echo loss=$3)sh",
                             "num_samples: 3");
  EXPECT_THAT(trials[0]["error"].get<std::string>(),
              HasSubstr("its link model leads to: large is an input"));
  EXPECT_THAT(trials[1]["error"].get<std::string>(), HasSubstr("is outside its folder"));
  EXPECT_EQ(trials[2]["error"], "");
  EXPECT_THAT(last.err, HasSubstr("warning: the best, trial 0"));
}

TEST_P(Outputs, LinksWorkAtHomeAndNoneLeadsOut) {
  write_text(dir / "data/input", "w\n");
  search(R"sh(mkdir e9 junk ../up; for file in e9/w junk/w ../up/w "$1/w"; do echo w > "$file"; done
ln -s e9/w file.pt; ln -s e9 dir.pt; ln -s "$PWD/e9/w" absolute.pt; ln -s dir.pt/w chain.pt
ln -s junk/w unkept.pt; ln -s data/input shipped.pt; ln -s ../up/w up.pt; ln -s "$1/w" saved.pt
ln -s nowhere dangling.pt; ln -s loop.pt loop.pt; ln -s "$MARKS" out.pt
ln -s ../../../../../../../../../../../../../.. far.pt
echo loss=1)sh",
         "keep: ['*.pt']");
  const fs::path home = home_of(best);
  for (const char* name : {"file.pt", "dir.pt/w", "absolute.pt", "chain.pt", "unkept.pt",
                           "shipped.pt", "up.pt", "saved.pt"}) {
    EXPECT_EQ(text_of(home / name), "w\n") << name;
  }
  EXPECT_EQ(fs::read_symlink(home / "dangling.pt"), "nowhere");
  EXPECT_THAT(names_in(home), Each(AllOf(Not("out.pt"), Not("far.pt"))));
  EXPECT_THAT(text_of(home / "outputs/tuned_notes"),
              AllOf(HasSubstr("\"out.pt\" \"" + folder.path().native()), HasSubstr("far.pt")));
}

TEST_P(Outputs, ASparseFileStaysSparseAlsoInACheckpointAndOnItsWayBack) {
  search(epochs(R"sh(
for file in out "$1/state"; do
  if [ $e = 1 ]; then truncate -s 32M "$file"; echo x >> "$file"; truncate -s 70M "$file"; fi
  [ $(stat -c %b "$file") -lt 2048 ]; [ $(stat -c %s "$file") = $((70 << 20)) ]
done)sh",
                "[ $e != 1 ]"),
         "max_failures: 1\nmax_iterations: 2");
  ASSERT_EQ(best["attempts"], 2) << last.err;
  for (const fs::path& file : {home_of(best) / "out", fs::path(best["checkpoint"]) / "state"}) {
    EXPECT_LT(bytes_on_disk(file), 1U << 20U) << file;
    const std::string text = text_of(file);
    EXPECT_EQ(text.size(), 70U << 20U);
    EXPECT_EQ(text.find('x'), 32U << 20U);
  }
}

TEST_P(Outputs, EachRunStartsInACleanFolderAndKeepsItsOutputs) {
  write_text(dir / "shipped", "");
  trials_of(R"sh(echo $1 >> out; echo $1 >> shipped; echo $1 >> ../up; ln -s out link
echo "loss=$(cat out shipped ../up | wc -l)")sh",
            "{seed}", "repeats: 4\ncheckpoint_every: 3\nnum_samples: 3\nscheduler: hyperband",
            flags);
  EXPECT_THAT(column_of(best, "/loss"), ElementsAre(3, 3, 3, 3));
  for (const std::string seed : {"1", "2", "3", "4"}) {
    const fs::path run =
        home_of(best) / "tuned_runs" / ("00000" + seed).append("_seed").append(seed);
    for (const char* name : {"out", "shipped", "tuned_parent/up", "link"}) {
      EXPECT_EQ(text_of(run / name), seed + '\n') << name;
    }
  }
}

using NearOutputs = CommandTest;

TEST_F(NearOutputs, HalfAFileDoesNotReplaceAWholeOneWhileTheTrialRuns) {
  trials_of(epochs(R"sh(case $e in
  1) echo whole > model; exec 5> log; echo 1 >&5;;
  2) exec 4> model; echo h >&4; echo 2 >&5;;
  6) (cd "$MARKS"/*/tuned_results/a/trials/000000; cat model log) > seen; echo alf >&4;;
esac)sh"),
            "{checkpoint_dir} {start_iteration} {trial_id}", "name: a");
  EXPECT_EQ(text_of(home_of(best) / "seen"), "whole\n1\n2\n");
  EXPECT_EQ(text_of(home_of(best) / "model"), "h\nalf\n");
}

TEST_F(NearOutputs, AFileALinkAndAFolderTakeEachOthersPlaceFromOneCheckpointToTheNext) {
  trials_of(epochs(R"sh(case $e in
  1) echo 1 > a; mkdir b c outputs; echo 1 > b/x; echo 1 > c/x; ln -s b d; echo 1 > outputs/error.txt;;
  2) rm -r a b c/x d; mkdir a d; echo 2 > a/x; ln -s a b; echo 2 > d/x; echo 2 > error.txt;;
  4) [ -d c -a -L b -a ! -e c/x ]; cat b/x d/x outputs/error.txt error.txt > seen; rm b; echo 4 > b;;
esac)sh",
                   "[ $e != 3 ]"),
            "{checkpoint_dir} {start_iteration} {trial_id}", "max_failures: 1");
  ASSERT_EQ(best["attempts"], 2) << last.err;
  EXPECT_EQ(text_of(home_of(best) / "seen"), "2\n2\n1\n2\n");
  EXPECT_EQ(text_of(home_of(best) / "b"), "4\n");
  EXPECT_EQ(text_of(home_of(best) / "outputs/error.txt"), "2\n");
  EXPECT_EQ(text_of(home_of(best) / "outputs/outputs/error.txt"), "1\n");
}

TEST_F(NearOutputs, AResumedTrialThatRewritesALargeFileLeavesStoragesCopyWhole) {
  trials_of(epochs(R"sh(case $e in
  1) truncate -s 64M large;;
  3) echo half > large; stat -c %s "$MARKS"/*/tuned_results/a/trials/000000/large > seen;;
esac)sh",
                   "[ $e != 2 ]"),
            "{checkpoint_dir} {start_iteration} {trial_id}", "max_failures: 1\nname: a");
  EXPECT_EQ(text_of(home_of(best) / "seen"), std::to_string(64 << 20) + '\n');
}

TEST_F(NearOutputs, NoTrialCountsThatRanWhileAShippedFileWasGoneFromTheNode) {
  write_text(dir / "offset", "100");
  const Json trials = trials_of(R"sh(
if [ $1 = 1 ] && mkdir "$MARKS/once"; then find "${PWD%%/trial-*}" -name offset -delete; fi
echo loss=$(($1 + $(cat offset || echo 0))))sh",
                                "{trial_id}", "num_samples: 4\nmax_concurrent_trials: 1");
  EXPECT_THAT(each(trials, "/metrics/loss"), ElementsAre(100, 101, 102, 103));
  EXPECT_THAT(each(trials, "/attempts"), ElementsAre(1, 2, 1, 1));
}

/// Root gets copies of all shipped files, and reads any output.
class UnprivilegedOutputs : public CommandTest {
 protected:
  Json search(const std::string& script, const std::string& rest) {
    write_text(dir / "run.sh", script);
    write_text(dir / "search.yaml", "command: sh run.sh {trial_id} {seed}\n" + rest);
    std::vector<std::string> words{tuned_binary(), "run", dir / "search.yaml", "--json"};
    if (::geteuid() == 0) {
      words.insert(words.begin(), {"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
                                   "--pdeathsig=keep"});
    }
    for (const fs::path& open : {folder.path(), dir}) fs::permissions(open, fs::perms::all);
    last = run(words,
               {.env = {{"MARKS", folder.path()}, {"HOME", folder.path()}}, .cwd = folder.path()});
    if (last.status != 0) throw std::runtime_error(last.err);
    return Json::parse(last.out).at("trials");
  }
};

TEST_F(UnprivilegedOutputs, NoTrialCountsThatRanWhileAnotherChangedASharedFile) {
  write_text(dir / "large", "1");
  fs::resize_file(dir / "large", 64 << 20);
  const Json trials = search(R"sh(await() { until [ -e "$MARKS/$1" ]; do sleep 0.01; done; }
case $1 in
  0) await started; chmod u+w large; printf 9 | dd of=large conv=notrunc; : > "$MARKS/changed";;
  1) : > "$MARKS/started"; await changed;;
esac
echo loss=$(head -c1 large))sh",
                             "num_samples: 5\nresources: {cpus: 0.5}\nmax_concurrent_trials: 2");
  EXPECT_THAT(each(trials, "/metrics/loss"), ElementsAre(9, 1, 1, 1, 1));
  EXPECT_THAT(text_of(home_of(trials[1]) / "error.txt"), HasSubstr("shared copy of large"));
  EXPECT_EQ(text_of(home_of(trials[0]) / "large").front(), '9');
  EXPECT_FALSE(fs::exists(home_of(trials[1]) / "large"));
  EXPECT_EQ(text_of(dir / "large").front(), '1');
}

TEST_F(UnprivilegedOutputs, AnUnreadableOutputOfAnEarlierRunIsNamed) {
  if (::geteuid() != 0) GTEST_SKIP() << "only root can be two users";
  write_text(folder / "model", "");
  fs::permissions(folder / "model", fs::perms::owner_read);
  const Json trials = search(R"([ $2 != 1 ] || mv "$MARKS/model" .; echo loss=1)", "repeats: 3");
  EXPECT_THAT(trials[0]["error"].get<std::string>(), HasSubstr("could not keep model"));
}

TEST_F(NearOutputs, ATrialThatMeetsTheUsersQuotaGoesBackToTheQueue) {
  // The quota is used up for as long as the mark is there, and the next attempt removes that.
  const Json trials =
      trials_of(R"sh(rm -f "$MARKS/quota"
if mkdir "$MARKS/once"; then : > "$MARKS/quota"; exit 1; fi; echo loss=1)sh",
                "",
                "failure_value: 9\nenv: {LD_PRELOAD: " FAILING_CALLS ", FAIL_QUOTA: " +
                    (folder / "quota").native() + "}");
  EXPECT_THAT(each(trials, "/metrics/loss"), ElementsAre(1));
  EXPECT_THAT(text_of(home_of(best) / "error.txt"), HasSubstr("quota is used up"));
}

TEST_F(NearOutputs, AStoppedTrialThatMeetsAFaultRunsAgainForItsFiles) {
  write_text(dir / "shipped", "");
  const Json trials = trials_of(R"sh(for e in 1 2 3 4; do
  echo $e > model
  if [ $1$e = 12 ] && mkdir "$MARKS/once"; then find "${PWD%%/trial-*}" -name shipped -delete; fi
  echo loss=$1; read -r _ <&3
done)sh",
                                "{trial_id}",
                                "num_samples: 2\nmax_concurrent_trials: 1\nscheduler: "
                                "{median_rule: {min_iterations: 2, min_trials: 1}}");
  EXPECT_EQ(trials[1]["state"], "stopped");
  EXPECT_EQ(trials[1]["iteration"], 2);
  EXPECT_EQ(trials[1]["attempts"], 2);
  EXPECT_EQ(text_of(home_of(trials[1]) / "model"), "2\n");
}

}  // namespace
}  // namespace tuned::testing
