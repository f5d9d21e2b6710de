#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>
#include <tuned/tune.hpp>

#include "tests/support/temporary_folder.hpp"

namespace tuned::testing {
namespace {

using ::testing::HasSubstr;

class TrialExit : public ::testing::Test {
 protected:
  tune::TrialResult run(double (*function)(tune::Trial&), bool reuses = false, Env env = {}) {
    return tune::run(connect(), tune::trainable(function), {},
                     {.storage = storage_.path(),
                      .reuse_actors = reuses,
                      .env = std::move(env),
                      .quiet = true})
        .trials()
        .at(0);
  }

  static std::string text_of(const std::filesystem::path& file) {
    std::string text;
    std::getline(std::ifstream(file), text);
    return text;
  }

  TemporaryFolder storage_;
};

std::ofstream& early_stream() {
  static std::ofstream stream;
  return stream;
}
[[maybe_unused]] const std::ofstream& made_before_main = early_stream();

TEST_F(TrialExit, OutputsAreCollectedAfterStaticDestructorsAndExitHandlers) {
  const tune::TrialResult trial = run([](tune::Trial&) {
    early_stream().open("global.txt");
    early_stream() << "global";
    thread_local std::ofstream own("thread.txt");
    own << "thread";
    static_cast<void>(std::atexit([] {
      std::ofstream("handler.txt") << "handler";
      std::printf("goodbye");
    }));
    return 1.0;
  });
  EXPECT_EQ(trial.error, "");
  EXPECT_EQ(text_of(trial.dir / "global.txt"), "global");
  EXPECT_EQ(text_of(trial.dir / "thread.txt"), "thread");
  EXPECT_EQ(text_of(trial.dir / "handler.txt"), "handler");
  EXPECT_EQ(text_of(trial.dir / "stdout.log"), "goodbye");
}

TEST_F(TrialExit, InAReusedWorkerOutputsAreCollectedAfterStdioIsFlushed) {
  const auto leave_open = [](tune::Trial&) {
    static std::FILE* const file = std::fopen("stdio.txt", "w");
    return static_cast<double>(std::fputs("kept", file));
  };
  EXPECT_EQ(text_of(run(leave_open, true).dir / "stdio.txt"), "kept");
}

TEST_F(TrialExit, AHandlerThatCrashesIsNamedAndCostsNeitherResultNorFiles) {
  const tune::TrialResult trial = run([](tune::Trial&) {
    std::ofstream("model.txt") << "model";
    static_cast<void>(std::atexit(std::abort));
    return 1.0;
  });
  EXPECT_EQ(trial.state, tune::TrialState::completed);
  EXPECT_THAT(trial.error, HasSubstr("in its exit handlers it was killed by SIGABRT"));
  EXPECT_EQ(text_of(trial.dir / "model.txt"), "model");
}

TEST_F(TrialExit, AHandlerGetsLongerThanAnotherWorkersToWriteTheModel) {
  const tune::TrialResult trial = run([](tune::Trial&) {
    static_cast<void>(std::atexit([] {
      ::sleep(6);
      std::ofstream("model.txt") << "model";
    }));
    return 1.0;
  });
  EXPECT_EQ(text_of(trial.dir / "model.txt"), "model");
}

TEST_F(TrialExit, AHandlerThatHangsIsEnded) {
  const tune::TrialResult trial = run(
      [](tune::Trial&) {
        std::ofstream("model.txt") << "model";
        static_cast<void>(std::atexit([] { ::pause(); }));
        return 1.0;
      },
      false, {.vars = {{"TUNED_MAX_WRAP_UP_S", "1"}}});
  EXPECT_EQ(trial.state, tune::TrialState::completed);
  EXPECT_THAT(trial.error, HasSubstr("in its exit handlers it was killed by SIGKILL"));
  EXPECT_EQ(text_of(trial.dir / "model.txt"), "model");
}

}  // namespace
}  // namespace tuned::testing
