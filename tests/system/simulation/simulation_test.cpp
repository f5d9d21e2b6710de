#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>
#include <sstream>

#include "tests/system/simulation/story.hpp"

namespace tuned::simulation {
namespace {

/// TUNED_SEEDS is one seed, or FIRST-LAST.
std::pair<std::uint64_t, std::uint64_t> seeds() {
  const char* setting = std::getenv("TUNED_SEEDS");
  std::istringstream text(setting != nullptr ? setting : "1-300");
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  char dash = 0;
  text >> first;
  return {first, text >> dash >> last ? last : first};
}

TEST(Simulation, KeepsEveryPromiseThroughCrashesPartitionsAndRestarts) {
  const auto [first, last] = seeds();
  Tally tally;
  for (std::uint64_t seed = first; seed <= last; ++seed) {
    try {
      run_story(seed, tally);
    } catch (const std::exception& error) {
      FAIL() << error.what() << "\nTo replay it: TUNED_SEEDS=" << seed;
    }
  }
  for (const auto& [what, times] : tally) std::cout << what << ": " << times << '\n';
  if (last - first < 200) return;
  for (const char* what : {"a checkpoint is restored",
                           "a name is found",
                           "a node is back",
                           "a node is drained",
                           "a node is given up",
                           "a program is back",
                           "a program is given up",
                           "a search is continued",
                           "a trial leaves",
                           "an actor restarts",
                           "a CPU is lent",
                           "a sibling borrows a CPU",
                           "a loan of a handle ends",
                           "a fence is passed",
                           "a handle arrives after its link has closed",
                           "a saved state is loaded",
                           "a durable actor departs",
                           "an actor is woken for a cancel",
                           "a job's objects are freed before its end",
                           "a waiting actor starts"}) {
    EXPECT_GT(tally[what], 0) << "it never came to this: " << what;
  }
}

TEST(Simulation, ASeedAlwaysTellsTheSameStory) {
  Tally tally;
  EXPECT_EQ(run_story(7, tally), run_story(7, tally));
  EXPECT_NE(run_story(7, tally), run_story(8, tally));
}

}  // namespace
}  // namespace tuned::simulation
