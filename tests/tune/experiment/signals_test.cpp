// SIGINT and SIGTERM, to a program that is inside tune::run().
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <iostream>

#include "net/fd.hpp"
#include "tests/tune/experiment/run_test.hpp"

namespace tuned::testing {
namespace {

std::atomic<int> handled = 0;

/// Its first attempt counts until it is told to return, and a later one adds one iteration.
void work(Trial& trial) {
  const fs::path marks = std::getenv("MARKS");
  int count = trial.checkpoint() ? std::stoi(text_of(*trial.checkpoint() / "count")) : 0;
  const auto save = [&](const fs::path& to) { write_text(to / "count", std::to_string(count)); };
  while (trial.report({{"loss", 1}, {"count", ++count}}, save)) {
    while (fs::exists(marks / "hang")) ::pause();
    if (trial.attempt() > 0 || fs::exists(marks / "end")) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

/// While it lives, the process's error output goes to a file.
class ErrorOutput {
 public:
  explicit ErrorOutput(fs::path file) : file_(std::move(file)) {
    const net::Fd target(::open(file_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    ::dup2(target.get(), STDERR_FILENO);
  }
  ErrorOutput(const ErrorOutput&) = delete;
  ErrorOutput& operator=(const ErrorOutput&) = delete;
  ~ErrorOutput() { ::dup2(former_.get(), STDERR_FILENO); }

  /// Waits until a search has acted on a first signal.
  [[nodiscard]] bool says_that_it_waits() const {
    return eventually([this] { return text_of(file_).find("stopping once") != std::string::npos; });
  }

 private:
  fs::path file_;
  net::Fd former_{::dup(STDERR_FILENO)};
};

class Signals : public ::testing::Test {
 protected:
  Signals() {
    ::setenv("MARKS", folder.path().c_str(), 0);  // A death test's child gets its parent's.
    marks = std::getenv("MARKS");
    handled = 0;
    for (const int number : {SIGINT, SIGTERM}) std::signal(number, SIG_DFL);
  }
  ~Signals() override { ::unsetenv("MARKS"); }

  tune::Results search(const std::string& name, bool quiet = true) const {
    return tune::run(connect(), tune::trainable(work), {},
                     {.name = name,
                      .storage = marks / "results",
                      .resources = {.cpus = 0.1},
                      .checkpoint_every = 0,
                      .quiet = quiet});
  }

  [[nodiscard]] std::size_t rows_of(const std::string& name) const {
    return lines_of(marks / "results" / name / "trials/000000/result.json").size();
  }

  [[nodiscard]] bool runs(const std::string& name) const {
    return eventually([&] { return rows_of(name) > 0; });
  }

  /// Every iteration of the interrupted run is in a checkpoint, though none was due.
  void expect_to_go_on(const std::string& name) const {
    const std::size_t before = rows_of(name);
    EXPECT_GT(before, 0U);
    const tune::TrialResult trial = search(name).best();
    EXPECT_EQ(trial.attempts, 2);
    EXPECT_EQ(trial.metrics.at("count"), before + 1);
    EXPECT_EQ(column_of(trial, "count").size(), before + 1);
  }

  TemporaryFolder folder;
  fs::path marks;
};

TEST_F(Signals, OneEndsTheProgramOnlyAfterAllItsSearchesHaveSavedCheckpoints) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto program = [&] {
    fs::remove(folder.path());  // The child's own, which no destructor will reach.
    const std::jthread first([&] { search("a"); });
    const std::jthread second([&] { search("b"); });
    if (runs("a") && runs("b")) ::kill(::getpid(), SIGTERM);
  };
  EXPECT_EXIT(program(), ::testing::KilledBySignal(SIGTERM), "");
  expect_to_go_on("a");
  expect_to_go_on("b");
}

TEST_F(Signals, TheProgramsOwnHandlerGetsItOnceAfterTheStopAndStaysInPlace) {
  const auto handler = +[](int) { ++handled; };
  std::signal(SIGINT, handler);
  const std::jthread person([&] { runs("a") && ::kill(::getpid(), SIGINT); });
  EXPECT_THAT(refusal(ErrorCode::cancelled, [&] { search("a"); }), HasSubstr("stopped by SIGINT"));
  EXPECT_TRUE(eventually([] { return handled == 1; }));
  expect_to_go_on("a");
  EXPECT_EQ(handled, 1);
  EXPECT_EQ(std::signal(SIGINT, SIG_DFL), handler);
  EXPECT_EQ(std::signal(SIGTERM, SIG_DFL), SIG_DFL);
}

TEST_F(Signals, ASecondOneWaitsForNoTrial) {
  std::signal(SIGTERM, [](int) { ++handled; });
  write_text(marks / "hang", "");
  const ErrorOutput output(marks / "output");
  auto running = std::async(std::launch::async, [&] { search("a", false); });
  ASSERT_TRUE(runs("a"));
  ::kill(::getpid(), SIGTERM);
  EXPECT_TRUE(output.says_that_it_waits());
  EXPECT_EQ(running.wait_for(std::chrono::seconds(0)), std::future_status::timeout);
  EXPECT_EQ(handled, 0);
  EXPECT_TRUE(eventually([] { return ::kill(::getpid(), SIGTERM) == 0 && handled > 0; }));
  ASSERT_EQ(running.wait_for(patience), std::future_status::ready);
  refusal(ErrorCode::cancelled, [&] { running.get(); });
}

TEST_F(Signals, AClassThatCanSaveIsWaitedForEvenInItsFirstStep) {
  struct Model {
    Model(Trial& /*trial*/, fs::path file) : mark(std::move(file)) {}
    [[nodiscard]] tune::Metrics step() const {
      std::cout << "began\n";
      return {{"loss", eventually([this] { return fs::exists(mark); })}};
    }
    static void save(const fs::path& to) { write_text(to / "w", ""); }
    static void load(const fs::path& /*from*/) {}
    fs::path mark;
  };
  std::signal(SIGTERM, [](int) { ++handled; });
  const ErrorOutput output(marks / "output");
  auto running = std::async(std::launch::async, [&] {
    tune::run(connect(), tune::trainable<Model>(marks / "go"), {},
              {.name = "a", .storage = marks, .checkpoint_every = 0});
  });
  const fs::path home = marks / "a/trials/000000";
  EXPECT_TRUE(eventually([&] { return !text_of(home / "stdout.log").empty(); }));
  ::kill(::getpid(), SIGTERM);
  EXPECT_TRUE(output.says_that_it_waits());
  write_text(marks / "go", "");
  refusal(ErrorCode::cancelled, [&] { running.get(); });
  EXPECT_EQ(names_in(home, "checkpoint").size(), 1U);
}

TEST_F(Signals, OneThatTheProgramIgnoresStaysIgnored) {
  std::signal(SIGINT, SIG_IGN);
  auto running = std::async(std::launch::async, [&] { return search("a"); });
  ASSERT_TRUE(runs("a"));
  EXPECT_EQ(std::signal(SIGINT, SIG_IGN), SIG_IGN);
  ::kill(::getpid(), SIGINT);
  write_text(marks / "end", "");
  EXPECT_EQ(running.get().best().attempts, 1);
}

}  // namespace
}  // namespace tuned::testing
