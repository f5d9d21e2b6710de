// Limits of time and of logs, and what a trial leaves behind on its node.
#include <sys/stat.h>

#include <csignal>
#include <cstdlib>
#include <iostream>

#include "tests/tune/experiment/run_test.hpp"

namespace tuned::testing {
namespace {

using namespace std::chrono_literals;
using Limits = RunTest;
using tune::trainable;

/// Starts a process in a session of its own, whose parent ends at once, and notes its id.
void start_daemon(const fs::path& note) {
  const std::string line = "setsid sleep 999 & echo $! > " + note.native();
  if (std::system(line.c_str()) != 0) std::abort();  // NOLINT(cert-env33-c): as a user would.
}

bool has_ended(const fs::path& note) {
  const std::string status = text_of("/proc/" + lines_of(note).at(0) + "/stat");
  return status.empty() || status.find(") Z") != std::string::npos;
}

/// Leaves a process and a file, says where, and never reports.
void hang(Trial& trial, const fs::path& marks) {
  write_text(marks / "dir", trial.dir());
  start_daemon(marks / "daemon");
  write_text("left", "here");
  while (true) ::pause();
}

bool has_hung(const tune::TrialResult& trial) { return text_of(trial.dir / "left") == "here"; }

/// With a limit that doubles until the trial has come as far as hanging, however busy the machine.
template <class Search>
tune::Results until_it_hangs(const Search& search) {
  for (auto limit = 250ms;; limit *= 2) {
    tune::Results results = search(limit);
    if (std::ranges::any_of(results.trials(), has_hung)) return results;
    if (limit > 10s) throw std::runtime_error("the trial's file never came home");
  }
}

TEST_F(Limits, TheTimeoutEndsAHungTrialWithAllItStartedAndClearsItsScratchFolder) {
  const auto check = [&](const tune::TrialResult& trial) {
    if (!has_hung(trial)) return;
    EXPECT_TRUE(eventually([&] { return has_ended(marks / "daemon"); }));
    const fs::path dir = text_of(marks / "dir");
    const fs::path scope = scope_above(dir);
    EXPECT_THAT(names_in(scope, "trial-"), ElementsAre()) << "while the search runs";
  };
  const tune::Results results = until_it_hangs([&](auto limit) {
    return run(trainable(hang, marks), {},
               {.reuse_actors = true, .after_sync = check, .trial_timeout = limit});
  });
  EXPECT_THAT(results.trials()[0].error, HasSubstr("was ended at its trial_timeout of"));
}

TEST_F(Limits, TheBudgetEndsAHungTrialWithAllItStartedAndSaysSo) {
  const tune::Results results = until_it_hangs([&](auto limit) {
    return run(trainable(hang, marks), {},
               {.num_samples = 99, .max_concurrent_trials = 1, .time_budget = limit});
  });
  ASSERT_THAT(states(results), ElementsAre(TrialState::failed));
  EXPECT_THAT(results.trials()[0].error, HasSubstr("was ended at the experiment's time_budget of"));
  EXPECT_THAT(results.note(), HasSubstr("time_budget"));
  EXPECT_TRUE(eventually([&] { return has_ended(marks / "daemon"); }));
  EXPECT_FALSE(fs::exists(text_of(marks / "dir")));
}

TEST_F(Limits, TheBudgetCoversAllRunsAndStopsTrialsWithWhatTheyHaveReached) {
  tune::Options options{.name = "a", .num_samples = 99, .max_concurrent_trials = 1};
  const auto search = [&] { return run(trainable(count_up), {{"x", tune::fixed(0)}}, options); };
  const auto has_result = [](const tune::TrialResult& trial) { return trial.iteration > 0; };
  tune::Results first;
  while (std::ranges::none_of(first.trials(), has_result) && options.time_budget < 30s) {
    options.time_budget = 2 * options.time_budget + 300ms;
    first = search();
  }
  EXPECT_EQ(first.best().state, TrialState::stopped);
  EXPECT_EQ(column_of(first.best(), "count").back(), first.best().iteration);

  const tune::Results again = search();
  EXPECT_EQ(each(again, &tune::TrialResult::attempts), each(first, &tune::TrialResult::attempts));
  EXPECT_THAT(again.note(), HasSubstr("is used up"));
  options.time_budget = 1h;
  options.max_iterations = 1;
  options.num_samples = static_cast<int>(first.trials().size()) + 2;
  EXPECT_EQ(search().trials().back().state, TrialState::completed);
}

TEST_F(Limits, ABudgetAloneGoesOnUntilAFiniteSpaceHasBeenTried) {
  const auto count = [&](const tune::Space& space) {
    return run(trainable(just_x), space, {.reuse_actors = true, .time_budget = 1h}).trials().size();
  };
  EXPECT_EQ(count({{"x", tune::fixed(1)}}), 1U);
  EXPECT_EQ(count({{"x", tune::grid({1, 2})}}), 2U);
  EXPECT_EQ(count({{"x", tune::uniform_int(1, 5)}}), 5U);
  EXPECT_EQ(count({{"x", tune::grid({1, 2})}, {"y", tune::choice({1, 2, 3}).when("x", 2)}}), 4U);
}

TEST_F(Limits, ABudgetAloneOrNoLimitLeavesTheEndToAnotherRule) {
  const auto countdown = [](Trial& trial) { return 9.0 - trial.id(); };
  tune::Options options{.max_concurrent_trials = 1, .reuse_actors = true, .stop = {.target = 0}};
  options.time_budget = 1h;
  EXPECT_EQ(run(trainable(countdown), {{"x", tune::uniform(0, 1)}}, options).best().id, 9);
  options.time_budget = {};
  options.num_samples = tune::Options::no_limit;
  EXPECT_EQ(run(trainable(countdown), {{"x", tune::grid({1, 2})}}, options).best().id, 9);
}

TEST_F(Limits, WithNoLimitOnFailuresATrialRestartsUntilItSucceeds) {
  const auto flaky = [](Trial& trial) {
    if (trial.attempt() < 5) throw std::runtime_error("not yet");
    return 1.0;
  };
  EXPECT_EQ(run(trainable(flaky), {}, {.max_failures = tune::Options::no_limit}).best().attempts,
            6);
}

TEST_F(Limits, ABackgroundProcessEndsWithItsTrialAlsoWhereTheWorkerGoesOn) {
  const auto work = [](Trial& trial, const fs::path& note) {
    if (trial.id() == 0) start_daemon(note);
    return trial.id() == 0 || eventually([&] { return has_ended(note); });
  };
  for (const bool reuses : {false, true}) {
    const tune::Results results =
        run(trainable(work, marks), {},
            {.num_samples = 2, .max_concurrent_trials = 1, .reuse_actors = reuses});
    EXPECT_EQ(results.trials().at(1).metrics.at("loss"), 1) << reuses;
  }
}

constexpr std::uintmax_t max_log = 64 << 10;

/// Prints 3 MB, and gives the bytes that this takes on the node's disk once it has been seen to.
double chatter(Trial& trial, const fs::path& home) {
  std::cout << "start of " << trial.attempt() << std::endl;
  if (!home.empty() && !eventually([&] { return !text_of(home).empty(); })) return -1;
  for (int line = 0; line < 3000; ++line) std::cout << std::string(999, 'x') << '\n';
  std::cout << "end of " << trial.attempt() << std::endl;
  if (trial.attempt() < trial.param<int>("crashes")) std::raise(SIGKILL);
  struct stat log {};
  const auto is_bounded = [&] {
    ::fstat(STDOUT_FILENO, &log);
    return log.st_blocks * 512 <= 2 * max_log &&
           (home.empty() ||
            (text_of(home).ends_with("end of 0\n") && text_of(home).size() <= max_log));
  };
  return eventually(is_bounded) ? 0 : -1;
}

TEST_F(Limits, ALogKeepsItsStartAndItsEndAndFillsNeitherDisk) {
  ::setenv("TUNED_MAX_LOG_GIB", std::to_string(max_log / double{1 << 30}).c_str(), 1);
  for (const NodeInfo& node : cluster.nodes()) {
    if (node.total.cpus == 0) continue;
    for (const std::string kind : {"short", "followed", "restarted"}) {
      SCOPED_TRACE(kind + " on " + node.name);
      const fs::path log = storage / (kind + node.name) / "trials/000000/stdout.log";
      const int crashes = kind == "restarted" ? 2 : 0;
      const tune::Results results =
          run(trainable(chatter, kind == "followed" ? log : fs::path()),
              {{"crashes", tune::fixed(crashes)}},
              {.name = kind + node.name, .max_failures = 2, .placement = {.node = node.name}});
      EXPECT_EQ(results.best().metrics.at("loss"), 0);
      const std::string text = text_of(log);
      EXPECT_LE(text.size(), max_log);
      EXPECT_GE(text.size(), max_log * 7 / 10);
      EXPECT_TRUE(text.starts_with("start of 0\nxxx"));
      EXPECT_TRUE(text.ends_with("xxx\nend of " + std::to_string(crashes) + '\n'));
      EXPECT_NE(text.find("grew past TUNED_MAX_LOG_GIB"), std::string::npos);
      EXPECT_EQ(text.find('\0'), std::string::npos);
    }
  }
  ::setenv("TUNED_MAX_LOG_GIB", "much", 1);
  EXPECT_THAT(refusal(ErrorCode::invalid_argument, [&] { run(trainable(just_x), {}, {}); }),
              HasSubstr("TUNED_MAX_LOG_GIB must be a number"));
  ::unsetenv("TUNED_MAX_LOG_GIB");
}

}  // namespace
}  // namespace tuned::testing
