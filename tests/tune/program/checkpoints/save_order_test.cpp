#include "tune/program/checkpoints/save_order.hpp"

#include <sstream>

#include "tests/tune/checks.hpp"

namespace tuned::program {
namespace {

/// Plays a script of `p` (prints the metric), seconds of work, names of files that are saved, and
/// halts, such as `!3` for three seconds.
/// For each line but the last, gives the number of the save that is its checkpoint: 0 for none, or
/// `?` for a doubt.
std::string checkpoints_of(const std::string& script,
                           CheckpointOrder declared = CheckpointOrder::unknown) {
  SaveOrder order(declared);
  std::string chosen;
  double now_s = 0;
  bool has_printed = false;
  std::istringstream words(script);
  for (std::string word; words >> word;) {
    now_s += 0.001;
    if (std::isdigit(word[0]) != 0) {
      now_s += std::stod(word);
    } else if (word[0] == '!') {
      order.halts().on_halt({now_s, std::stod(word.substr(1))});
    } else if (word != "p") {
      order.on_write(now_s, now_s, {word}, word);
      order.on_copied();
    } else {
      if (std::exchange(has_printed, true)) {
        const SaveOrder::Choice choice = order.if_next_line_at(now_s);
        chosen += choice.doubtful_file.empty() ? std::to_string(choice.save) : "?";
      }
      order.on_line(now_s);
    }
  }
  return chosen;
}

TEST(SaveOrder, ASaveBelongsToTheLineThatNoTrainingSeparatesItFrom) {
  EXPECT_EQ(checkpoints_of("9 a p 9 a p 9 a p"), "12");
  EXPECT_EQ(checkpoints_of("9 p a 9 p a 9 p a"), "12");
  EXPECT_EQ(checkpoints_of("9 p 2 a 9 p 2 a 9 p"), "12");
  EXPECT_EQ(checkpoints_of("9 a 2 p 9 a 2 p 9 a 2 p"), "12");
  EXPECT_EQ(checkpoints_of("9 a p b 9 a p 9 a p b 9 p"), "235");
  EXPECT_EQ(checkpoints_of("9 p 9 a p 9 p 9 a p 9 p"), "0102");
  EXPECT_EQ(checkpoints_of("9 p e1 9 p e2 9 p"), "12");
}

TEST(SaveOrder, WhatCameBeforeTheFirstLineDecidesASaveInTheMiddle) {
  EXPECT_EQ(checkpoints_of("4 a 5 p 4 a 5 p 4 a 5 p"), "12");
  EXPECT_EQ(checkpoints_of("5 p 4 a 5 p"), "?");
  EXPECT_EQ(checkpoints_of("1 p 3 a 1 p"), "?");
  EXPECT_EQ(checkpoints_of("9 p 2 a 7 p 9 p"), "1?");
  EXPECT_EQ(checkpoints_of("5 p 4 a 5 p", CheckpointOrder::print_then_save), "1");
  EXPECT_EQ(checkpoints_of("5 p 4 a 5 p 4 a 5 p", CheckpointOrder::save_then_print), "01");
}

TEST(SaveOrder, OfTheSavesOfSeveralEpochsTheFirstIsTheLines) {
  const auto order = CheckpointOrder::print_then_save;
  EXPECT_EQ(checkpoints_of("3 p a 3 a 3 a 3 p a 3 a 3 a 3 p", order), "14");
  EXPECT_EQ(checkpoints_of("3 a p 3 a 3 a 3 p", order), "1") << "the line was seen late";
  EXPECT_EQ(checkpoints_of("9 p a 0.2 a 9 p", order), "2") << "one save in two pieces";
  EXPECT_EQ(checkpoints_of("9 p a1 2 a2 9 p", order), "2") << "one save in two shards";
  EXPECT_EQ(checkpoints_of("1 p 0.04 a 0.04 p 0.04 a 0.04 p", order), "12") << "quick epochs";
}

/// For a watch that begins at the second of two lines, a second apart. The file was saved at
/// `earlier_s`, and is saved again just after that line.
SaveOrder::Choice after_a_long_halt(double earlier_s, bool was_open = false) {
  SaveHistory history;
  history.on_line(1);
  history.on_save("model", {earlier_s, earlier_s});
  history.on_line(2);
  SaveOrder order(CheckpointOrder::unknown);
  if (was_open) order.on_found_open("model");
  order.on_copied();
  order.begin_after(history);
  order.on_write(2.01, 2.01, {"model"}, "model");
  order.on_copied();
  return order.at_end(2.5, false);
}

TEST(SaveOrder, ASecondSaveJustAfterTheLineIsTheNextIterations) {
  EXPECT_EQ(after_a_long_halt(1.99).save, 1);
  EXPECT_EQ(after_a_long_halt(1.99).doubtful_file, "");
  EXPECT_EQ(after_a_long_halt(1.7).save, 1);
  EXPECT_EQ(after_a_long_halt(1.7).doubtful_file, "model");
  EXPECT_EQ(after_a_long_halt(1.01).save, 2) << "it saves after each line";
  EXPECT_EQ(after_a_long_halt(1.99, true).save, 2) << "the halt came in mid-save";
}

TEST(SaveOrder, WhatAProgramWritesAsItStartsIsNoCheckpoint) {
  EXPECT_EQ(checkpoints_of("settings 9 p 9 a p 9 p"), "02");
  EXPECT_EQ(checkpoints_of("settings 9 p a 9 p"), "2");
  EXPECT_EQ(checkpoints_of("a 9 p a 9 p"), "?");
  EXPECT_EQ(checkpoints_of("a 9 p a 9 p", CheckpointOrder::print_then_save), "2");
}

TEST(SaveOrder, ASaveTooEarlyToBeTrainedPutsLaterOnesInDoubt) {
  EXPECT_EQ(checkpoints_of("0.1 a 4 p 5 a 4 p"), "?");
  EXPECT_EQ(checkpoints_of("0.1 a 1 p 5 a 1 p"), "?");
  EXPECT_EQ(checkpoints_of("20 a 4 p 5 a 4 p"), "?");  // The long start hides it.
  EXPECT_EQ(checkpoints_of("20 a 1 p 5 a 1 p"), "1");
  EXPECT_EQ(checkpoints_of("0.1 a 5 a 4 p 5 a 4 p"), "2");
}

TEST(SaveOrder, AFarSaveInOnlySomeIterationsIsInDoubt) {
  EXPECT_EQ(checkpoints_of("9 p 9 p 2 a 7 p"), "0?");
  EXPECT_EQ(checkpoints_of("9 p 2 a 7 p 2 a 7 p 9 p 2 a 7 p"), "1203");
  EXPECT_EQ(checkpoints_of("9 p 9 p a 9 p"), "01");
}

/// A line comes every 10 steps.
std::string by_steps(int steps_a_save, int steps) {
  std::string script;
  for (int step = 1; step <= steps; ++step)
    script +=
        std::string("1 ") + (step % 10 == 0 ? "p " : "") + (step % steps_a_save == 0 ? "a " : "");
  return script;
}

TEST(SaveOrder, SavesByStepsAreInDoubtAndThenCountOnlyAtALine) {
  for (int steps = 2; steps < 30; ++steps) {
    if (steps % 10 != 0) {
      EXPECT_THAT(checkpoints_of(by_steps(steps, 70)), ::testing::HasSubstr("?")) << steps;
    }
  }
  EXPECT_EQ(checkpoints_of(by_steps(4, 40), CheckpointOrder::by_steps), "050");
  EXPECT_EQ(checkpoints_of(by_steps(15, 40), CheckpointOrder::by_steps), "002");
}

TEST(SaveOrder, AProgramTooQuickToHaltGetsNone) { EXPECT_EQ(checkpoints_of("a p a p a p"), "00"); }

TEST(SaveOrder, TrainingThatAHaltHasHiddenStillSeparatesSaves) {
  EXPECT_EQ(checkpoints_of("1 a p 1 a p !2 a p !2 a p 1 a p"), "1234");
  EXPECT_EQ(checkpoints_of("1 a p 1 a p !2 a 0.04 p"), "12") << "and the next line was seen late";
  EXPECT_EQ(checkpoints_of("1 p a 1 p a !2 p !2 a !2 p a 1 p"), "1234");
  EXPECT_EQ(checkpoints_of("1 p a 1 p 0.02 a 0.01 !2 p"), "12") << "it evaluates before it saves";
  EXPECT_EQ(checkpoints_of("1 a p 1 a p !0.1 a p"), "10") << "the halt is too short to explain it";
  EXPECT_EQ(checkpoints_of("1 a p !2 a p !2 a p"), "00") << "it was never seen to take time";
}

TEST(SaveOrder, ChoosesBeforeTheNextLineOnlyOnceASaveCanNoLongerFollow) {
  SaveOrder order(CheckpointOrder::unknown);
  order.on_write(9, 9, {"a"}, "a");
  order.on_copied();
  order.on_line(9);
  EXPECT_EQ(order.if_settled(9.1).save, 0);
  order.on_write(9.2, 11, {"b"}, "b");
  EXPECT_EQ(order.at_end(11, true).save, 0);
  order.on_copied();
  EXPECT_EQ(order.if_settled(13).save, 0);
  EXPECT_EQ(order.if_settled(14.5).save, 2);
}

}  // namespace
}  // namespace tuned::program
