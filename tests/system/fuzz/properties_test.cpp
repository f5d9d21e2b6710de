// Each fuzz target on its seeds, and on the same mutations of them in every run.
#include <gtest/gtest.h>

#include <random>

#include "tests/system/fuzz/target.hpp"

namespace tuned::fuzz {

void PrintTo(const Target& target, std::ostream* out) { *out << target.name; }

namespace {

constexpr int mutations = 400;

std::string mutated(const std::vector<std::string>& seeds, std::mt19937& random) {
  const auto below = [&random](std::size_t limit) { return random() % limit; };
  std::string input = seeds[below(seeds.size())];
  for (std::size_t edits = 1 + below(3); edits > 0; --edits) {
    const std::size_t at = below(input.size() + 1);
    const std::string& other = seeds[below(seeds.size())];
    const std::size_t from = below(other.size());
    const std::string new_text =
        below(2) == 0 ? other.substr(from, below(16)) : std::string(1, static_cast<char>(random()));
    input.replace(at, below(2) == 0 ? new_text.size() : below(4), new_text);
  }
  return input;
}

class Parser : public ::testing::TestWithParam<Target> {};

// --gtest_random_seed=N tries other mutations.
TEST_P(Parser, KeepsItsRulesOnMutatedInput) {
  const Target& target = GetParam();
  std::mt19937 random(static_cast<unsigned>(GTEST_FLAG_GET(random_seed)));
  std::vector<std::string> inputs = target.seeds;
  std::generate_n(std::back_inserter(inputs), mutations,
                  [&] { return mutated(target.seeds, random); });
  for (const std::string& input : inputs) {
    ASSERT_NO_THROW(target.check(input)) << ::testing::PrintToString(input);
  }
}

INSTANTIATE_TEST_SUITE_P(Fuzz, Parser, ::testing::ValuesIn(all_targets()),
                         [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace tuned::fuzz
