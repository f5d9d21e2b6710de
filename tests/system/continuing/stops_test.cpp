// `tuned run` is killed, interrupted, detached or changed, and the same command continues.
#include <fcntl.h>

#include <array>
#include <cstdlib>

#include "tests/system/continuing/continuing_test.hpp"

namespace tuned::testing {
namespace {

using ::testing::Not;

/// A person's terminal.
class Terminal {
 public:
  Terminal() : master_(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK)) {
    if (!master_ || ::unlockpt(master_.get()) != 0) throw std::runtime_error("no terminal");
  }

  /// `words`, in a session whose terminal this is.
  [[nodiscard]] std::vector<std::string> around(std::vector<std::string> words) const {
    words.insert(words.begin(), {"sh", "-c", R"sh(exec setsid --ctty "$@" <>"$0" >&0 2>&0)sh",
                                 ::ptsname(master_.get())});
    return words;
  }

  const std::string& screen() {
    std::array<char, 4096> block{};
    for (ssize_t size = 0; (size = ::read(master_.get(), block.data(), block.size())) > 0;) {
      screen_.append(block.data(), static_cast<std::size_t>(size));
    }
    return screen_;
  }

  [[nodiscard]] bool shows(const std::string& text, std::chrono::milliseconds limit = patience) {
    return eventually([&] { return screen().find(text) != std::string::npos; }, limit);
  }

  int await(Process& program) {
    EXPECT_TRUE(eventually([&] { return screen(), !program.running(); })) << screen_;
    return program.wait();
  }

  void press_ctrl_c() const { EXPECT_EQ(::write(master_.get(), "\x03", 1), 1); }
  void close() { master_ = {}; }

 private:
  net::Fd master_;
  std::string screen_;
};

using Killed = LongSearch;
using Interrupted = LongSearch;
using Detached = LongSearch;
using Continued = LongSearch;

TEST_F(Killed, AProgramLeavesNoTrialRunningAndNoneThatFinishedRunsAgain) {
  hold("2.3");
  Process program(command(), surroundings);
  ASSERT_TRUE(reaches("2.3"));
  EXPECT_THAT(each(recorded(), "/state"), ElementsAre("completed", "completed", "running"));
  const Finished twin = run(command(), surroundings);
  EXPECT_EQ(twin.status, 1);
  EXPECT_THAT(twin.err, HasSubstr("is running"));
  kill(program);
  EXPECT_THAT(each(recorded(), "/state"), ElementsAre("completed", "completed", "pending"));

  release("2.3");
  fs::rename(storage, folder / "moved");
  storage = folder / "moved";
  EXPECT_THAT(each(finish(), "/attempts"), ElementsAre(1, 1, 2, 1));
  EXPECT_EQ(lines_of(folder / "work").size(), 17U) << "only 2.3 was begun twice";
  EXPECT_THAT(last.err, Not(HasSubstr("after a change")));
}

TEST_F(Killed, AtAnyMomentAllThatTheHookOrATableHasShownIsKeptOnce) {
  std::ofstream(dir / "search.yaml", std::ios::app)
      << R"sh(after_sync: [sh, -c, 'echo $0 >> "$MARKS/hooked"', '{trial_id}'])sh";
  std::map<std::size_t, Json> finished;
  for (const char* step : {"0.1", "0.3", "0.4", "1.1", "1.4", "2.1", "2.2", "3.1", "3.4"}) {
    SCOPED_TRACE(step);
    Process program(command(), surroundings);
    ASSERT_TRUE(reaches(step)) << program.err();
    kill(program);
    const std::vector<std::string> hooked = lines_of(folder / "hooked");
    const Json trials = recorded();
    for (const std::string& id : hooked) EXPECT_EQ(trials.at(std::stoul(id))["state"], "completed");
    std::size_t rows = 0;
    for (const Json& trial : trials) {
      rows += lines_of(home_of(trial) / "result.json").size();
      if (trial["state"] == "completed") finished.emplace(trial["id"], trial);
    }
    EXPECT_GE(number_of("SELECT count(*) FROM (SELECT trial, iteration FROM reports "
                        "UNION SELECT trial, iteration FROM dropped_reports)"),
              rows);
  }
  const Json trials = finish();
  for (const auto& [id, trial] : finished) EXPECT_EQ(trials.at(id), trial);
  EXPECT_GE(finished.size(), 3U);
}

TEST_F(Killed, AWorkerCostsOnlyTheIterationThatWasUnderWay) {
  std::ofstream(dir / "search.yaml", std::ios::app) << "max_failures: 1";
  write_text(dir / "run.sh", R"sh(echo $PPID > "$MARKS/worker")sh" + text_of(dir / "run.sh"));
  hold("1.3");
  Process program(command(), surroundings);
  ASSERT_TRUE(reaches("1.3"));
  ::kill(std::stoi(text_of(folder / "worker")), SIGKILL);
  ASSERT_TRUE(eventually([&] { return lines_of(folder / "work").size() == 8; }));
  release("1.3");
  EXPECT_EQ(program.wait(), 0);
  EXPECT_THAT(each(finish(), "/attempts"), ElementsAre(1, 2, 1, 1));
  EXPECT_EQ(lines_of(folder / "work").size(), 17U);
}

TEST_F(Killed, TheLiveTableHasShownNothingThatTheRecordLacks) {
  write_text(dir / "run.sh", R"sh(
    echo held > "$MARKS/work"
    while [ -e "$MARKS/hold-held" ]; do sleep 0.01; done
    echo loss=7654; read -r _ <&3; echo reported > "$MARKS/work"; sleep 999)sh");
  hold("held");
  Terminal terminal;
  Process program(terminal.around(command()), surroundings);
  ASSERT_TRUE(reaches("held") && terminal.shows("running"));
  runtime::Database other_writer(storage / "a/experiment.db");
  other_writer.run_script("BEGIN IMMEDIATE");
  release("held");
  ASSERT_TRUE(reaches("reported"));
  EXPECT_FALSE(terminal.shows(" 7654 ", std::chrono::milliseconds(400)));
  other_writer.run_script("COMMIT");
  ASSERT_TRUE(terminal.shows(" 7654 ")) << terminal.screen();
  kill(program);
  EXPECT_EQ(number_of("SELECT metrics ->> 'loss' FROM reports"), 7654);
}

TEST_F(Interrupted, CtrlCOnATerminalTakesACheckpointThatWasNotDueAndRepeatsNoWork) {
  std::ofstream(dir / "search.yaml", std::ios::app) << "checkpoint_every: 0";
  hold("1.2");
  Terminal terminal;
  Process program(terminal.around(command()), surroundings);
  ASSERT_TRUE(reaches("1.2"));
  ASSERT_TRUE(eventually(
      [&] { return terminal.screen(), number_of("SELECT count(*) FROM reports") == 5; }));
  terminal.press_ctrl_c();
  ASSERT_TRUE(terminal.shows("A second signal stops at once")) << terminal.screen();
  release("1.2");
  EXPECT_EQ(terminal.await(program), 128 + SIGINT);
  EXPECT_THAT(terminal.screen(), HasSubstr("stopped by SIGINT. The name \"a\" continues"));
  EXPECT_THAT(each(recorded(), "/state"), ElementsAre("completed", "pending"));
  EXPECT_THAT(each(finish(), "/attempts"), ElementsAre(1, 2, 1, 1));
  EXPECT_EQ(lines_of(folder / "work").size(), 16U);
}

TEST_F(Interrupted, ASecondSigtermStopsAtOnceWhereATrialHangs) {
  hold("1.2");
  Process program(command(), surroundings);
  ASSERT_TRUE(reaches("1.2"));
  program.signal(SIGTERM);
  ASSERT_TRUE(eventually([&] { return program.err().find("stopping") != std::string::npos; }));
  ASSERT_TRUE(program.running());
  ASSERT_TRUE(eventually([&] { return program.signal(SIGTERM), !program.running(); }));
  EXPECT_EQ(program.wait(), 128 + SIGTERM);
  release("1.2");
  finish();
}

TEST_F(Interrupted, TheBudgetEndsAHungCommandWithAllItStartedAndKeepsItsFiles) {
  Json trials;
  for (int ms = 250; text_of(folder / "daemon").empty() && ms < 20'000; ms *= 2) {
    trials =
        trials_of(R"sh(echo a > out; setsid sleep 999 & echo $! > "$MARKS/daemon"; sleep 999)sh",
                  "", "trial_timeout: 1h\ntime_budget: " + std::to_string(ms) + "ms");
  }
  EXPECT_THAT(trials.at(0)["error"], HasSubstr("was ended at the experiment's time_budget of"));
  EXPECT_EQ(text_of(home_of(trials[0]) / "out"), "a\n");
  EXPECT_FALSE(fs::exists("/proc/" + lines_of(folder / "daemon").at(0)));
}

TEST_F(Detached, ARunOutlivesItsTerminalAndSaysWhereItIsAndHowToStopIt) {
  hold("1.2");
  Terminal terminal;
  std::vector<std::string> words = command({"--detach"});
  words.insert(words.begin(), {"sh", "-c", R"sh("$@"; echo "status $?"; exec sleep 999)sh", "sh"});
  Process shell(terminal.around(words), surroundings);
  ASSERT_TRUE(terminal.shows("status 0")) << terminal.screen();
  const std::string said = terminal.screen();
  const pid_t pid = std::stoi(said.substr(said.find("kill ") + 5));
  const auto has_ended = [&] {
    const std::string status = text_of("/proc/" + std::to_string(pid) + "/stat");
    return status.empty() || status.find(") Z") != std::string::npos;
  };
  const std::shared_ptr<void> clear_up(nullptr,
                                       [&](void*) { has_ended() || ::kill(pid, SIGKILL); });
  EXPECT_THAT(said, AllOf(HasSubstr("tail -f " + (storage / "a.log").native()),
                          HasSubstr("tuned results " + (storage / "a").native())));
  ASSERT_TRUE(reaches("1.2"));
  terminal.close();
  EXPECT_EQ(shell.wait(), 128 + SIGHUP);

  const Finished twin = run(command({"--detach"}), surroundings);
  EXPECT_EQ(twin.status, 1);
  EXPECT_THAT(twin.err, HasSubstr("is running"));
  hold("3.2");
  release("1.2");
  ASSERT_TRUE(reaches("3.2"));
  ::kill(pid, SIGTERM);
  const auto log = [&] { return text_of(storage / "a.log"); };
  ASSERT_TRUE(eventually([&] { return log().find("stopping") != std::string::npos; }));
  release("3.2");
  ASSERT_TRUE(eventually(has_ended));
  EXPECT_THAT(log(), HasSubstr("stopped by SIGTERM"));
  finish();
}

TEST_F(Continued, OtherFilesOrAnotherCommandAreNamedAndRecordedForEachTrial) {
  hold("1.2");
  Process program(command(), surroundings);
  ASSERT_TRUE(reaches("1.2"));
  kill(program);
  release("1.2");
  std::ofstream(dir / "run.sh", std::ios::app) << "\n# Mended.";
  write_text(dir / "data", "");
  std::string search = text_of(dir / "search.yaml");
  write_text(dir / "search.yaml", search.replace(search.find("sh run"), 2, "sh -u"));
  last = run(command({"--accept-earlier"}), surroundings);
  EXPECT_THAT(last.err, HasSubstr("warning: the experiment a goes on after a change: the command "
                                  "has changed, the file run.sh has changed."));
  finish();
  EXPECT_EQ(number_of("SELECT count(*) FROM trials a, trials b, trials c WHERE a.id = 0 AND "
                      "b.id = 1 AND c.id = 2 AND b.code = a.code || ' ' || c.code"),
            1);
  EXPECT_EQ(number_of("SELECT group_concat(id, '') FROM trials JOIN code ON code = version "
                      "WHERE content LIKE 'sh -u run.sh %'"),
            23);
  EXPECT_THAT(lines_of(storage / "a/trials.csv").back(), ::testing::ContainsRegex("[0-9a-f]{12}"));
  EXPECT_EQ(number_of("SELECT count(*) FROM code WHERE kind = 'program'"), 2);
}

TEST_F(Continued, FiftyTrialsBecomeEightyWithThirtyThatLearnFromThem) {
  const auto search = [this](int samples) {
    return trials_of(R"sh(echo "$1" >> "$MARKS/work"; echo "loss=${1#-}")sh", "{x}",
                     "name: a\nspace: {x: {uniform: [-100, 100]}}\nmax_concurrent_trials: 1\n"
                     "seed: 1\nsearcher: {tpe: {initial_trials: 50}}\nnum_samples: " +
                         std::to_string(samples));
  };
  const std::vector<Json> first = search(50);
  const std::vector<Json> all = search(80);
  EXPECT_EQ(lines_of(folder / "work").size(), 80U);
  EXPECT_EQ(std::vector(all.begin(), all.begin() + 50), first);
  EXPECT_THAT(last.err, Not(HasSubstr("after a change"))) << "the search file does not count";
  // A searcher that began afresh would still be drawing at random, and hit one time in four.
  const auto is_near = [](const Json& trial) { return trial["metrics"]["loss"] < 25; };
  EXPECT_GE(std::count_if(all.begin() + 50, all.end(), is_near), 20);
}

TEST_F(Continued, AFolderThatIsFetchedFromTheUploadOfAKilledRunGoesOnFromItsCheckpoint) {
  std::ofstream(dir / "search.yaml", std::ios::app) << "upload: " << (folder / "mirror").native();
  hold("2.3");
  Process program(command(), surroundings);
  ASSERT_TRUE(reaches("2.3"));
  const fs::path home = std::exchange(storage, folder / "mirror");
  ASSERT_TRUE(eventually([&] {
    return fs::exists(storage / "a/experiment.db") &&
           number_of("SELECT newest_checkpoint FROM trials WHERE id = 2") == 2;
  }));
  kill(program);
  release("2.3");
  fs::remove_all(home);
  fs::copy(std::exchange(storage, home), home, fs::copy_options::recursive);
  EXPECT_THAT(each(finish(), "/attempts"), ElementsAre(1, 1, 2, 1));
  EXPECT_EQ(lines_of(folder / "work").size(), 17U);
}

TEST_F(Continued, ARecordOfFormatOneOpensWholeAndGoesOn) {
  dir = folder / "record-1";
  storage = dir / "tuned_results";
  fs::copy(FIXTURES "record-1", dir, fs::copy_options::recursive);
  ASSERT_EQ(number_of("PRAGMA user_version"), 1);
  const Json before = recorded();
  EXPECT_THAT(each(before, "/state"), ElementsAre("completed", "failed", "pending"));
  EXPECT_THAT(each(before, "/params/word"), ElementsAre("good", "bad", "slow"));
  EXPECT_EQ(before[0]["metrics"]["loss"], 0.25);
  EXPECT_THAT(before[1]["error"], HasSubstr("exited with status 3"));

  last = run(command({"--json"}));
  ASSERT_EQ(last.status, 0) << last.err;
  const Json after = Json::parse(last.out).at("trials");
  EXPECT_THAT(each(after, "/state"), ElementsAre("completed", "failed", "completed", "completed"));
  EXPECT_EQ(after[0], before[0]);
  EXPECT_EQ(after[1], before[1]);
  EXPECT_THAT(column_of(after[0], "/loss"), ElementsAre(1, 0.5, 0.25));
  EXPECT_THAT(column_of(after[2], "/from"), ElementsAre(0, 0, 2));
}

TEST_F(Continued, ARecordOfANewerFormatIsRefusedByNameAndLeftAsItIs) {
  fs::copy(FIXTURES "record-1/tuned_results", storage, fs::copy_options::recursive);
  const fs::path record = storage / "a/experiment.db";
  runtime::Database(record).run_script("PRAGMA user_version = 3");
  const auto before = std::pair(text_of(record), names_in(storage / "a"));
  for (const Finished& refused : {run(command()), run({tuned_binary(), "results", storage})}) {
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.err, HasSubstr("experiment.db has format 3"));
  }
  EXPECT_TRUE(std::pair(text_of(record), names_in(storage / "a")) == before);
}

}  // namespace
}  // namespace tuned::testing
