#include <gtest/gtest.h>

#include "tests/system/simulation/story.hpp"

namespace tuned::simulation {
namespace {

TEST(Simulation, KeepsEveryPromiseThroughCrashesPartitionsAndRestarts) {
  run_seeds(run_story, {"a checkpoint is restored",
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
                        "a waiting actor starts",
                        "a lost argument is asked for"});
}

TEST(Simulation, ASeedAlwaysTellsTheSameStory) {
  Tally tally;
  EXPECT_EQ(run_story(7, tally), run_story(7, tally));
  EXPECT_NE(run_story(7, tally), run_story(8, tally));
}

}  // namespace
}  // namespace tuned::simulation
