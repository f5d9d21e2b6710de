#include "tune/program/output/iterations.hpp"

#include "tests/tune/program/output/reading.hpp"

namespace tuned::program {
namespace {

/// The count that stands for each iteration.
using Counts = std::map<int, double>;

Counts numbered(const Values& counts, Iterations iterations) {
  Counts by_number;
  const auto note = [&](const Iteration& each) {
    by_number[each.number] = each.row.metrics.at("n");
  };
  for (const double count : counts) {
    for (const Iteration& each : iterations.add({{{"n", count}}})) note(each);
  }
  if (const auto last = iterations.release()) note(*last);
  return by_number;
}

TEST(Iterations, OnlyACountThatRunsZeroOneTwoGetsOneAddedAlsoAfterAResume) {
  for (const auto& [counts, expected] : std::vector<std::pair<Values, Counts>>{
           {{0, 1, 2, 4}, {{1, 0}, {2, 1}, {3, 2}, {5, 4}}},
           {{0, 0, 1, 1, 2}, {{1, 0}, {2, 1}, {3, 2}}},
           {{1, 2, 3}, {{1, 1}, {2, 2}, {3, 3}}},
           {{0, 0.5, 1, 1.5, 2}, {{1, 1}, {2, 2}}},
           {{0, 100, 200}, {{1, 0}, {100, 100}, {200, 200}}},
           {{0, 1, 100, 200}, {{1, 0}, {2, 1}, {100, 100}, {200, 200}}},
       }) {
    SCOPED_TRACE(::testing::PrintToString(counts));
    for (const std::optional<bool> repeats : {std::optional<bool>{}, {true}, {false}})
      EXPECT_EQ(numbered(counts, Iterations("n", 0, {}, repeats)), expected);
    for (const auto& [start, restored] : expected) {
      const Counts rest(expected.upper_bound(start), expected.end());
      const Values later(std::ranges::upper_bound(counts, restored), counts.end());
      EXPECT_EQ(numbered(later, Iterations("n", start, {{"n", restored}})), rest) << start;
      // One that has not read its checkpoint.
      EXPECT_EQ(numbered(counts, Iterations("n", start, {{"n", restored}})), rest) << start;
    }
  }
}

}  // namespace
}  // namespace tuned::program
