// What the chaos test and its program agree on.
#pragma once

namespace tuned::testing::chaos {

/// So many trials run at once. They are a wave, and the search is one wave after another.
inline constexpr int width = 4;
inline constexpr int iterations = 9;

/// A file in each node's home with a number: how many steps the search may have taken. A step is an
/// iteration of each trial of a wave.
inline constexpr const char* allowance_file = "allowance";

}  // namespace tuned::testing::chaos
