#include "tune/experiment/progress/render.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "net/fd.hpp"
#include "runtime/base/terminal.hpp"
#include "tests/tune/checks.hpp"
#include "tune/experiment/progress/display.hpp"

namespace tuned::tune::detail {
namespace {

using ::testing::HasSubstr;

Progress halfway() {
  return {.dir = "/results/mlp",
          .metric = "loss",
          .total = 10,
          .running = 1,
          .completed = 4,
          .failed = 1,
          .best = {{3, TrialState::completed, 9, 0.1234567, {{"kind", "relu"}, {"rate", 0.01}}}},
          .live = {{5, TrialState::running, 2, 0.5, {{"kind", "tanh"}, {"rate", 1e-5}}}},
          .last_error = "trial 2 on a failed: no data\nmore"};
}

TEST(Render, TheTableShowsTheBestTheLiveAndTheTimeLeft) {
  EXPECT_THAT(
      render_table(halfway(), 75, {}),
      ::testing::ElementsAre("trial  state      iteration  loss     kind  rate",
                             "3*     completed  9          0.12346  relu  0.01",
                             "5      running    2          0.5      tanh  1e-05",
                             "[#############.............] 5/10 trials  1m15s, 1m15s left",
                             "1 running, 4 completed, 1 failed", "trial 2 on a failed: no data"));
}

TEST(Render, ANarrowWindowKeepsTheMetric) {
  const auto heading = [](std::size_t columns) {
    return render_table(halfway(), 1, {columns, 24}).front();
  };
  EXPECT_EQ(heading(45), "trial  state      iter  loss     kind  rate");
  EXPECT_EQ(heading(30), "trial  iter  loss     kind");
  EXPECT_EQ(heading(16), "trial  loss");
}

TEST(Render, WideAndCombiningCharactersKeepTheColumnsAligned) {
  Progress progress = halfway();
  progress.best.front().params.set("kind", "\u65E5\u672C\u8A9E");
  progress.live.front().params.set("kind", "e\u0301");
  progress.last_error = std::string(57, 'e') + "\u65E5\u672C";
  const std::vector<std::string> lines = render_table(progress, 1, {60, 24});
  EXPECT_EQ(lines.at(0), "trial  state      iteration  loss     kind    rate");
  EXPECT_EQ(lines.at(1), "3*     completed  9          0.12346  \u65E5\u672C\u8A9E  0.01");
  EXPECT_EQ(lines.at(2), "5      running    2          0.5      e\u0301       1e-05");
  EXPECT_EQ(lines.back(), std::string(57, 'e') + "~");
}

TEST(Render, TrialsOfAnEarlierRunDoNotShortenTheTimeLeft) {
  Progress progress = halfway();
  progress.finished_earlier = 4;
  EXPECT_EQ(render_line(progress, 10),
            "5/10 trials in 10s, 50s left (1 running, 4 completed, 1 failed); best loss 0.12346 by "
            "trial 3");
}

TEST(Render, TheTableFitsAnyWindowAndHoldsNoControlCharacter) {
  Progress progress = halfway();
  progress.metric = "\x1b[2Jloss";
  progress.last_error = "\a\r" + std::string(500, 'e');
  progress.live.front().params.set("kind", "a\nb\x1b" + std::string(99, 'x'));
  progress.live.resize(40, progress.live.front());
  for (std::size_t columns = 2; columns < 130; columns += 3) {
    for (std::size_t rows = 2; rows < 40; ++rows) {
      const std::vector<std::string> lines = render_table(progress, 1, {columns, rows});
      ASSERT_LT(lines.size(), rows);
      for (const std::string& line : lines) {
        ASSERT_LT(line.size(), columns);
        ASSERT_TRUE(std::ranges::all_of(line, [](char letter) { return letter >= ' '; })) << line;
      }
    }
  }
}

TEST(Display, ALogGetsFewPlainLinesAndAReaderMayLeave) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe2(ends.data(), O_CLOEXEC), 0);
  net::Fd reader(ends[0]);
  const net::Fd writer(ends[1]);
  Display display(writer.get());
  Progress progress = halfway();
  for (progress.completed = 0; progress.completed < 1000; ++progress.completed) {
    display.show(progress);
  }
  display.finish(halfway(), {"a note"});
  std::string text(1 << 16, '\0');
  text.resize(static_cast<std::size_t>(::read(reader.get(), text.data(), text.size())));
  EXPECT_LT(std::ranges::count(text, '\n'), 20);
  EXPECT_EQ(text.find('\x1b'), std::string::npos);
  EXPECT_THAT(text, HasSubstr("[mlp] a note\n[mlp] best: trial 3 with loss 0.12346 at kind=relu"));
  reader = {};
  display.finish(halfway(), {});  // SIGPIPE would end the test.
}

TEST(Display, ATerminalGetsATableBelowTheCursorThatSparesOtherOutput) {
  const net::Fd screen(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  if (!screen || ::unlockpt(screen.get()) != 0) GTEST_SKIP() << "no pseudo-terminal";
  ::setenv("TERM", "xterm", 1);
  {
    const net::Fd terminal(::open(::ptsname(screen.get()), O_WRONLY | O_NOCTTY | O_CLOEXEC));
    Display display(terminal.get());
    EXPECT_EQ(runtime::room_for_text(terminal.get()), "");
    display.show(halfway());
    EXPECT_EQ(runtime::room_for_text(terminal.get()), "\x1b[J");
    ASSERT_EQ(::write(terminal.get(), "other\n", 6), 6);
    display.show(halfway());
    display.finish(halfway(), {});
  }
  std::string text;
  for (char letter = 0; ::read(screen.get(), &letter, 1) == 1;) text += letter;
  EXPECT_THAT(text, HasSubstr("3*     completed"));
  // Each drawing ends where it began, and goes up only as far as it has gone down.
  EXPECT_THAT(text, HasSubstr("\0338other\r\n\x1b[K\033D\033D\033D\033D\033D\033D\x1b[6A\0337"));
  EXPECT_THAT(text, HasSubstr("\0338\x1b[Jtrial  state"));
  EXPECT_FALSE(runtime::table_is_up());
}

}  // namespace
}  // namespace tuned::tune::detail
