#include <sys/stat.h>

#include <csignal>
#include <fstream>
#include <iostream>

#include "tests/tune/experiment/run_test.hpp"

namespace tuned::testing {
namespace {

using Checkpoints = RunTest;
using tune::trainable;

/// With true, storage is on another file system than the nodes, so all passes through their stores.
class Files : public RunTest, public ::testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    if (!GetParam()) return;
    struct stat memory {};
    struct stat disk {};
    if (::stat("/dev/shm", &memory) != 0 || ::stat(folder.path().c_str(), &disk) != 0 ||
        memory.st_dev == disk.st_dev) {
      GTEST_SKIP() << "/dev/shm is not a file system of its own";
    }
    storage = "/dev/shm" / folder.path().filename();
  }
  void TearDown() override { fs::remove_all(storage); }
};
INSTANTIATE_TEST_SUITE_P(Disk, Files, ::testing::Bool(),
                         [](const auto& each) { return each.param ? "apart" : "shared"; });

class SameDisk : public RunTest {
 protected:
  /// On daemons, `b` acts as if it were on another host.
  [[nodiscard]] std::string near_node() const { return cluster.nodes().size() > 1 ? "a" : ""; }
};

double inode_of(const fs::path& file) {
  struct stat status {};
  if (::stat(file.c_str(), &status) != 0) throw std::runtime_error(file.native() + " is missing");
  return static_cast<double>(status.st_ino);
}

/// Crashes in its first attempt, on its way to the sixth step.
class Fragile {
 public:
  explicit Fragile(Trial& trial) : is_first_(trial.attempt() == 0) {
    std::cout << "attempt " << trial.attempt() << '\n';
  }
  tune::Metrics step() {
    if (is_first_ && steps_ == 5) std::raise(SIGKILL);
    ++steps_;
    return {{"loss", 1.0 / steps_}, {"steps", steps_}, {"first", is_first_}, {"done", steps_ == 7}};
  }
  void save(const fs::path& to) const {
    write_text(to / "deep/steps", std::to_string(steps_));
    fs::create_directory(to / "empty");
  }

 protected:
  bool is_first_;
  int steps_ = 0;
};

struct Restorable : Fragile {
  using Fragile::Fragile;
  void load(const fs::path& from) {
    steps_ = fs::is_directory(from / "empty") ? std::stoi(text_of(from / "deep/steps")) : -100;
  }
};

TEST_P(Files, OutputsAndLogsAreInStorageBeforeTheHookRunsOnTheCallersThread) {
  const auto write = [](Trial& trial) {
    write_text("out/model.bin", std::string(3'000'000, static_cast<char>('a' + trial.id())));
    write_text("run.sh", "");
    fs::permissions("run.sh", fs::perms::owner_exec, fs::perm_options::add);
    std::printf("out %d", trial.id());
    std::cerr << "err " << trial.id();
    return 0;
  };
  std::set<int> synced;
  const auto hook = [&, caller = std::this_thread::get_id()](const tune::TrialResult& trial) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    EXPECT_TRUE(text_of(trial.dir / "out/model.bin") ==
                std::string(3'000'000, static_cast<char>('a' + trial.id)));
    EXPECT_EQ(::access((trial.dir / "run.sh").c_str(), X_OK), 0);
    EXPECT_EQ(text_of(trial.dir / "stdout.log"), "out " + std::to_string(trial.id));
    EXPECT_EQ(text_of(trial.dir / "stderr.log"), "err " + std::to_string(trial.id));
    EXPECT_TRUE(synced.insert(trial.id).second);
  };
  run(trainable(write), {}, {.num_samples = 4, .reuse_actors = true, .after_sync = hook});
  EXPECT_EQ(synced.size(), 4U);
}

TEST_P(Files, ATrialCanNeitherReplaceStoragesFilesNorLinkOutOfItsFolder) {
  const auto meddle = [](Trial& /*trial*/) {
    for (const char* name : {"result.json", "checkpoint_000001/a", "outputs/result.json"}) {
      write_text(name, name);
    }
    fs::create_directory_symlink("..", "up");
    ::mkfifo("pipe", 0600);
    return 1;
  };
  const tune::TrialResult trial = run(trainable(meddle), {}, {}).best();
  EXPECT_THAT(names_in(trial.dir),
              ElementsAre("error.txt", "events.out.tfevents.0.tuned", "outputs", "params.json",
                          "progress.csv", "result.json", "stderr.log", "stdout.log"));
  EXPECT_THAT(column_of(trial, "loss"), ElementsAre(1));
  for (const char* name : {"result.json", "checkpoint_000001/a", "outputs/result.json"}) {
    EXPECT_EQ(text_of(trial.dir / "outputs" / name), name);
  }
}

TEST_P(Files, NoLinkOfEitherKindLeadsIntoOrOutOfStorage) {
  const fs::path outside = folder / "outside";
  write_text(outside / "file", "private");
  const auto meddle = [](Trial& trial, const fs::path& home, const fs::path& other) {
    const std::string stem = (scope_above(trial.dir()) / "trial-0-0");
    if (trial.attempt() == 1) {
      for (const char* name : {"out/file", "model", "a\nb \xff-*:"}) write_text(name, "new");
      fs::create_hard_link(other / "file", "hard");
      std::cout << "second\n";
      return 1;
    }
    // As if it, or what it left running, had got them there.
    if (!eventually([&] { return fs::exists(home / "progress.csv"); })) return 2;
    fs::create_directory_symlink(other, home / "out");
    fs::create_symlink(other / "file", home / "model");
    ::mkfifo((home / "error.txt").c_str(), 0600);
    fs::remove(stem + ".stdout");
    fs::create_symlink(other / "file", stem + ".stdout");
    fs::remove(stem + ".stderr");
    ::mkfifo((stem + ".stderr").c_str(), 0600);
    fs::remove(trial.dir());
    fs::create_directory_symlink(other, trial.dir());
    fs::create_directory_symlink(other, stem);
    throw std::runtime_error("once more");
  };
  const fs::path home = storage / "x/trials/000000";
  const auto trial =
      run(trainable(meddle, home, outside), {}, {.name = "x", .max_failures = 1}).best();
  EXPECT_EQ(trial.attempts, 2);
  EXPECT_THAT(names_in(outside), ElementsAre("file"));
  EXPECT_EQ(text_of(outside / "file"), "private");
  EXPECT_EQ(text_of(home / "stdout.log"), "second\n");
  EXPECT_FALSE(fs::exists(home / "file"));
  for (const char* name : {"out/file", "model", "a\nb \xff-*:"})
    EXPECT_EQ(text_of(home / name), "new");
  for (const auto& entry : fs::recursive_directory_iterator(home)) {
    const fs::file_status status = entry.symlink_status();
    EXPECT_TRUE(fs::is_directory(status) ||
                (fs::is_regular_file(status) && entry.hard_link_count() == 1))
        << entry;
  }
}

TEST_P(Files, ATreeThatIsTooDeepFailsOnlyItsOwnTrial) {
  const auto dig = [](Trial& trial) {
    std::cout << "log";
    for (int depth = 0; depth < (trial.id() == 0 ? 300 : 40); ++depth) {
      fs::create_directory("d");
      fs::current_path("d");
    }
    return 1;
  };
  const tune::Results results = run(trainable(dig), {}, {.num_samples = 2});
  EXPECT_THAT(each(results, &tune::TrialResult::error), ElementsAre(HasSubstr("256 levels"), ""));
  EXPECT_EQ(text_of(results.trials().at(0).dir / "stdout.log"), "log");
}

TEST_P(Files, ATrialThatWritesOverWhatItRestoredLeavesTheCheckpointWhole) {
  const auto spoil = [](Trial& trial) {
    if (!trial.checkpoint()) {
      trial.report({{"loss", 1}}, [](const fs::path& to) { write_text(to / "w", "5"); });
    } else if (trial.attempt() == 1) {
      write_text(*trial.checkpoint() / "w", "6");
    } else {
      trial.report({{"loss", std::stod(text_of(*trial.checkpoint() / "w"))}});
      return;
    }
    throw std::runtime_error("once more");
  };
  EXPECT_THAT(column_of(run(trainable(spoil), {}, {.max_failures = 2}).best(), "loss"),
              ElementsAre(1, 5));
}

TEST_F(SameDisk, NothingIsCopiedOnTheWayHome) {
  const auto work = [](Trial& trial, const fs::path& home) {
    tune::Metrics inodes{{"stdout.log", inode_of("/dev/stdout")},
                         {"stderr.log", inode_of("/dev/stderr")}};
    trial.report({{"loss", 1}}, [&](const fs::path& to) {
      write_text(to / "w", "weights");
      inodes["checkpoint_000001/w"] = inode_of(to / "w");
    });
    write_text("out/model", "model");
    inodes["out/model"] = inode_of("out/model");
    std::cout << "followed\n";
    inodes["loss"] = eventually([&] { return text_of(home / "stdout.log") == "followed\n"; });
    return inodes;
  };
  const auto trial = run(trainable(work, storage / "x/trials/000000"), {},
                         {.name = "x", .placement = {.node = near_node()}})
                         .best();
  EXPECT_EQ(trial.metrics.at("loss"), 1);
  for (const char* name : {"stdout.log", "stderr.log", "checkpoint_000001/w", "out/model"}) {
    EXPECT_EQ(inode_of(trial.dir / name), trial.metrics.at(name)) << name;
  }
}

TEST_F(SameDisk, EvenAReadOnlyFileIsRestoredAsACopy) {
  const auto work = [](Trial& trial) {
    if (trial.checkpoint()) return inode_of(*trial.checkpoint() / "w");
    trial.report({{"loss", 1}}, [](const fs::path& to) {
      write_text(to / "w", "weights");
      fs::permissions(to / "w", fs::perms::owner_read);
    });
    throw std::runtime_error("once more");
  };
  const auto trial =
      run(trainable(work), {}, {.max_failures = 1, .placement = {.node = near_node()}}).best();
  EXPECT_NE(trial.metrics.at("loss"), inode_of(trial.dir / "checkpoint_000001/w"));
}

TEST_P(Files, WritesAmongShippedFilesAreKeptAndReachNoOtherTrial) {
  for (const char* name : {"data/data.txt", "data/gone.txt", "data/deep/only/read.txt"}) {
    write_text(folder / name, "shipped");
  }
  const auto scribble = [](Trial& trial) {
    std::cout << text_of("data/data.txt") << text_of("data/gone.txt")
              << text_of("data/deep/only/read.txt") << fs::exists("data/model.bin");
    write_text("data/data.txt", "trial " + std::to_string(trial.id()));
    write_text("data/model.bin", "model");
    fs::remove("data/gone.txt");
    return ::getpid();
  };
  const tune::Results results = run(trainable(scribble), {},
                                    {.num_samples = 3,
                                     .max_concurrent_trials = 1,
                                     .reuse_actors = true,
                                     .env = {.files = {folder / "data"}}});
  for (const tune::TrialResult& trial : results.trials()) {
    EXPECT_EQ(column_of(trial, "loss"), column_of(results.best(), "loss")) << "one process";
    EXPECT_EQ(text_of(trial.dir / "stdout.log"), "shippedshippedshipped0");
    EXPECT_THAT(names_in(trial.dir / "data"), ElementsAre("data.txt", "model.bin"));
    EXPECT_EQ(text_of(trial.dir / "data/data.txt"), "trial " + std::to_string(trial.id));
  }
}

TEST_P(Files, ACrashLosesNoFileAndTheNextAttemptFindsThemAll) {
  for (const char* name : {"data/changed", "data/read"}) write_text(folder / name, "");
  const auto append = [](Trial& trial) {
    for (int step = trial.iteration() + 1; step <= 4; ++step) {
      trial.report({{"loss", 1}}, [](const fs::path& /*to*/) {});
      for (const char* name : {"history", "data/changed", "../above"}) {
        std::ofstream(name, std::ios::app) << step;
      }
      if (step % 2 == 0) std::raise(SIGKILL);
    }
  };
  const tune::TrialResult trial =
      run(trainable(append), {}, {.max_failures = 1, .env = {.files = {folder / "data"}}})
          .trials()
          .at(0);
  EXPECT_EQ(trial.attempts, 2);
  for (const char* name : {"history", "data/changed", "tuned_parent/above"}) {
    EXPECT_EQ(text_of(trial.dir / name), "1234") << name;
  }
  EXPECT_THAT(names_in(trial.dir / "data"), ElementsAre("changed"));
}

TEST_P(Files, WhatIsDoneAboveTheFolderReachesNoOtherTrialOfTheWorker) {
  const auto climb = [](Trial& trial) {
    const bool is_clean = !fs::exists("../model") && !fs::exists("../../model");
    for (const char* name : {"../model", "../../model"})
      write_text(name, std::to_string(trial.id()));
    fs::create_symlink("../model", "latest");
    fs::permissions("..", fs::perms::none);
    return tune::Metrics{{"loss", ::getpid()}, {"is_clean", is_clean}};
  };
  const tune::Results results = run(
      trainable(climb), {}, {.num_samples = 3, .max_concurrent_trials = 1, .reuse_actors = true});
  for (const tune::TrialResult& trial : results.trials()) {
    EXPECT_EQ(column_of(trial, "loss"), column_of(results.best(), "loss")) << "one process";
    EXPECT_THAT(column_of(trial, "is_clean"), ElementsAre(1));
    for (const char* name : {"latest", "tuned_parent/model", "tuned_parent/tuned_parent/model"}) {
      EXPECT_EQ(text_of(trial.dir / name), std::to_string(trial.id)) << name;
    }
  }
}

TEST_P(Files, ClosedFoldersCostATrialNothing) {
  const auto lock_up = [](Trial& trial) {
    const auto save = [](const fs::path& to) {
      write_text(to / "closed/inner/file", "kept");
      fs::permissions(to / "closed/inner/file", fs::perms::none);
      fs::permissions(to / "closed/inner", fs::perms::owner_read | fs::perms::owner_exec);
      fs::permissions(to / "closed", fs::perms::none);
    };
    while (trial.report({{"loss", 1}}, save)) std::cout << "saved\n";
    save(trial.dir());
    fs::permissions(trial.dir(), fs::perms::none);
  };
  const tune::TrialResult trial =
      run(trainable(lock_up), {}, {.max_iterations = 2, .checkpoint_every = 1}).best();
  EXPECT_EQ(text_of(trial.dir / "stdout.log"), "saved\n");
  for (const fs::path& home : {trial.dir, trial.checkpoint.value()}) {
    const fs::path file = home / "closed/inner/file";
    EXPECT_EQ(text_of(file), "kept");
    EXPECT_NE(fs::status(file).permissions() & fs::perms::owner_read, fs::perms::none);
  }
}

TEST_P(Files, ALinkInACheckpointBecomesACopyOrIsRefusedByName) {
  const auto link = [](Trial& trial) {
    trial.report({{"loss", 1}}, [&](const fs::path& to) {
      write_text(to / "w/weights", "weights");
      fs::create_symlink("weights", to / "w/alias");
      fs::create_symlink(trial.param<std::string>("target"), to / "w/odd");
      fs::create_directory_symlink("w", to / "latest");
    });
  };
  const tune::Results results =
      run(trainable(link), {{"target", tune::grid({"alias", "missing", "../..", "../latest"})}},
          {.checkpoint_every = 1});
  EXPECT_EQ(text_of(results.best().checkpoint.value() / "latest/odd"), "weights");
  const auto refused = HasSubstr("checkpoint's w/odd is a symbolic link");
  EXPECT_THAT(each(results, &tune::TrialResult::error), ElementsAre("", refused, refused, refused));
}

TEST_P(Files, LogsAndTablesGrowWhileATrialRuns) {
  const auto watch = [](Trial& trial, const fs::path& home) {
    std::cout << "early\n";
    trial.report({{"loss", 1}});
    const bool seen = eventually([&] {
      return text_of(home / "stdout.log") == "early\n" &&
             lines_of(home / "progress.csv").size() == 2;
    });
    std::cout << (seen ? "late\n" : "never\n");
  };
  const fs::path home = storage / "live/trials/000000";
  run(trainable(watch, home), {}, {.name = "live"});
  EXPECT_EQ(text_of(home / "stdout.log"), "early\nlate\n");
}

TEST_P(Files, ACrashedTrialGoesOnFromItsCheckpointWithEachIterationOnce) {
  const tune::TrialResult trial =
      run(trainable<Restorable>(), {}, {.max_failures = 1, .checkpoint_every = 2}).best();
  EXPECT_EQ(trial.attempts, 2);
  EXPECT_EQ(trial.error, "");
  EXPECT_THAT(column_of(trial, "steps"), ElementsAre(1, 2, 3, 4, 5, 6, 7));
  EXPECT_THAT(column_of(trial, "first"), ElementsAre(1, 1, 1, 1, 0, 0, 0));
  EXPECT_EQ(lines_of(trial.dir / "progress.csv").size(), 8U);
  EXPECT_EQ(text_of(trial.checkpoint.value() / "deep/steps"), "7");
  EXPECT_THAT(names_in(trial.dir, "checkpoint"), ElementsAre("checkpoint_000007"));
  EXPECT_EQ(text_of(trial.dir / "stdout.log"), "attempt 0\nattempt 1\n");
  EXPECT_THAT(text_of(trial.dir / "error.txt"), HasSubstr("SIGKILL"));
}

TEST_P(Files, ACrashNamesItsSignalAndQuotesTheEndOfTheErrorOutput) {
  const auto crash = [](Trial& trial) {
    for (int line = 0; line < 999; ++line) std::cerr << "line " << line << '\n';
    std::cerr << "last words of attempt " << trial.attempt() << '\n';
    std::raise(SIGSEGV);
  };
  const tune::TrialResult trial = run(trainable(crash), {}, {.max_failures = 2}).trials().at(0);
  EXPECT_EQ(trial.state, TrialState::failed);
  EXPECT_EQ(trial.attempts, 3);
  EXPECT_THAT(trial.error, AllOf(HasSubstr("trial 0 on " + trial.node + " was killed by SIGSEGV"),
                                 ::testing::EndsWith("line 998\nlast words of attempt 2"),
                                 ::testing::Not(HasSubstr("line 5\n"))));
}

TEST_F(Checkpoints, AClassThatCannotLoadStartsAfresh) {
  const tune::TrialResult trial = run(trainable<Fragile>(), {}, {.max_failures = 1}).best();
  EXPECT_THAT(column_of(trial, "steps"), ElementsAre(1, 2, 3, 4, 5, 6, 7));
  EXPECT_EQ(text_of(trial.checkpoint.value() / "deep/steps"), "7");
}

TEST_P(Files, AFunctionThatRunsOneMoreRoundAfterItsLastSaysSo) {
  const auto work = [](Trial& trial) {
    count_up(trial);
    if (trial.attempt() == 0) throw std::runtime_error("once");
  };
  const tune::TrialResult trial =
      run(trainable(work), {{"x", tune::fixed(0)}}, {.max_iterations = 2, .max_failures = 1})
          .best();
  EXPECT_EQ(trial.iteration, 2);
  EXPECT_THAT(trial.error, HasSubstr("ran one more"));
}

}  // namespace
}  // namespace tuned::testing
