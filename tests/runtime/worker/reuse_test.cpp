// What one task or trial does to its worker must not reach the next.
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <tuned/tune.hpp>

#include "tests/support/temporary_folder.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "(unset)";
}

std::string surroundings() {
  std::set<std::string> seen{variable("MODE"), variable("ADDED")};
  const mode_t mask = ::umask(0);
  ::umask(mask);
  if ((mask & S_IRWXU) != 0) seen.insert("another umask");
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(".")) {
    std::string text;
    if (entry.is_regular_file()) std::ifstream(entry.path()) >> text;
    const bool is_writable = (entry.status().permissions() & fs::perms::owner_write) != fs::perms();
    seen.insert(entry.path().string() + (is_writable ? "=" : " is read-only") + text);
  }
  return ::testing::PrintToString(seen);
}

const std::vector<void (*)()>& damages() {
  static const std::vector<void (*)()> all{
      [] { std::ofstream("data/input.txt") << "spoilt!!"; },  // As long as before.
      [] { fs::remove("data/input.txt"); },
      [] { fs::permissions("data/input.txt", fs::perms::owner_read); },
      [] { fs::rename("data", "elsewhere"); },
      [] { fs::remove_all("data"), std::ofstream("data") << "a file"; },
      [] { std::ofstream("data/added.txt") << "added"; },
      [] { fs::create_directories("added/deep"); },
      [] { fs::remove("data/empty"); },
      [] { std::ofstream("data/empty/added.txt") << "added"; },
      [] { fs::current_path("data"); },
      [] { fs::permissions(".", fs::perms::none); },
      [] { ::umask(0777); },
      [] { ::setenv("MODE", "spoilt", 1); },
      [] { ::unsetenv("MODE"); },
      [] { ::setenv("ADDED", "added", 1); },
      [] { std::ignore = std::strtok(std::getenv("MODE"), ","); },
      [] { ::clearenv(); }};
  return all;
}

class ReusedWorker : public ::testing::Test {
 protected:
  ReusedWorker() {
    fs::create_directories(folder_ / "data/empty");
    std::ofstream(folder_ / "data/input.txt") << "original";
  }

  static constexpr const char* as_asked =
      R"x({ "(unset)", "./data/empty=", "./data/input.txt=original", "./data=", "as,asked" })x";
  TemporaryFolder folder_;
  Env env_{.vars = {{"MODE", "as,asked"}}, .files = {folder_ / "data"}};
};

TEST_F(ReusedWorker, ATaskGetsWhatWasAskedForWhateverAnEarlierOneDid) {
  const auto look_and_spoil = [](std::size_t damage) {
    const std::string seen = surroundings();
    damages().at(damage % damages().size())();
    return std::pair(seen, ::getpid());
  };
  std::set<pid_t> workers;
  for (std::size_t damage = 0; damage <= 2 * damages().size(); ++damage) {
    const auto [seen, worker] = connect().submit({.env = env_}, look_and_spoil, damage).get();
    EXPECT_EQ(seen, as_asked) << damage;
    workers.insert(worker);
  }
  EXPECT_LT(workers.size(), damages().size());
}

TEST_F(ReusedWorker, EachTaskSeesTheTimeOfAShippedFile) {
  const auto look_and_spoil = [] {
    const auto time = fs::last_write_time("data/input.txt");
    damages().front()();
    return std::int64_t{time.time_since_epoch().count()};
  };
  for (const int hours : {1, 1, 1, 2}) {
    const auto time = fs::last_write_time(folder_ / "data") - std::chrono::hours(hours);
    fs::last_write_time(folder_ / "data/input.txt", time);
    EXPECT_EQ(connect().submit({.env = env_}, look_and_spoil).get(),
              time.time_since_epoch().count());
  }
}

TEST(TasksInABatch, EachStartInTheirOwnFolder) {
  const auto step = [](int number) {
    if (number % 16 == 0) return ::chdir("/") == 0;
    return number % 16 < 8 || fs::current_path() != "/";
  };
  std::vector<Future<bool>> tasks;
  tasks.reserve(20'000);
  for (int number = 0; number < 20'000; ++number) {
    tasks.push_back(connect().submit({}, step, number));
  }
  EXPECT_EQ(std::ranges::count(get_all(tasks), false), 0);
}

TEST_F(ReusedWorker, ThatCannotBeRestoredLeavesItsTasksToAnother) {
  const auto look_and_remove = [] {
    std::string seen = surroundings();
    fs::remove_all(fs::current_path());
    return seen;
  };
  std::vector<Future<std::string>> tasks(6);
  for (auto& task : tasks) task = connect().submit({.env = env_}, look_and_remove);
  EXPECT_THAT(get_all(tasks), ::testing::Each(as_asked));
}

TEST_F(ReusedWorker, ATrialGetsWhatWasAskedForWhateverAnEarlierOneDid) {
  const auto look_and_spoil = [](tune::Trial& trial) {
    const std::string seen = surroundings();
    damages().at(static_cast<std::size_t>(trial.id()) % damages().size())();
    if (seen != as_asked) throw std::runtime_error(seen);
    return 1.0;
  };
  const tune::Results results = tune::run(connect(), tune::trainable(look_and_spoil), {},
                                          {.storage = folder_ / "results",
                                           .num_samples = static_cast<int>(damages().size()) + 1,
                                           .max_concurrent_trials = 1,
                                           .reuse_actors = true,
                                           .allow_repeats = true,
                                           .env = env_,
                                           .quiet = true});
  ASSERT_GT(results.trials().size(), damages().size());
  for (const tune::TrialResult& trial : results.trials()) EXPECT_EQ(trial.error, "");
}

}  // namespace
}  // namespace tuned::testing
