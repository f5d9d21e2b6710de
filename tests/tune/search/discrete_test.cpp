// `auto` in spaces whose parameters have few values.
#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <set>
#include <string>
#include <tuned/tune/ask_tell.hpp>

#include "tune/search/gp/features.hpp"
#include "tune/space/draws.hpp"

namespace tuned::tune::detail {
namespace {

using ::testing::DoubleEq;
using ::testing::ElementsAre;

TEST(Features, SuitOnlySpacesWithFewValues) {
  const auto suit = [](const Space& space) { return is_discrete(Encoding(space)); };
  EXPECT_TRUE(suit({{"a", choice({"x", "y"})}, {"n", uniform_int(1, 64)}}));
  EXPECT_FALSE(suit({{"a", choice({"x", "y"})}, {"n", uniform_int(1, 65)}}));
  EXPECT_FALSE(suit({{"a", choice({"x", "y"})}, {"x", uniform(0, 1)}}));
  EXPECT_FALSE(suit({{"m", uniform_int(1, 30)}, {"n", uniform_int(1, 30)}}));
}

TEST(Features, OfferOrderPowersOfTwoAndSharedChoices) {
  const auto features = [](const Space& space, const Params& params) {
    const Encoding encoding(space);
    return Features(encoding).of(encoding.encode(params));
  };
  EXPECT_THAT(features({{"n", choice({1, 2, 3, 4})}}, {{"n", 2}}), ElementsAre(DoubleEq(0.5)));
  EXPECT_THAT(features({{"n", choice({0, 1, 2, 3})}}, {{"n", 2}}), ElementsAre(2, 0.625));
  const Space sizes{{"n", uniform_int(16, 80).with_step(16)}};
  EXPECT_THAT(features(sizes, {{"n", 48}}), ElementsAre(DoubleEq(0.5), 0));
  EXPECT_THAT(features(sizes, {{"n", 64}}), ElementsAre(DoubleEq(0.7), 0.5));
  const Domain layer = choice({"x", "y", "z"});
  const Space layers{{"a", layer}, {"b", layer}, {"c", layer}, {"d", layer.when("c", "x")}};
  EXPECT_THAT(features(layers, {{"a", "z"}, {"b", "y"}, {"c", "z"}}),
              ElementsAre(2, 1, 2, -1, 0, 0.25, 0.5));
}

TEST(Auto, FindsAKernelsBestSizesAtTheEdgeOfThoseThatFail) {
  const Space space{{"block", uniform_int(16, 256).with_step(16)},
                    {"rows", choice({1, 2, 4, 8, 16})},
                    {"tile", choice({1, 2, 3, 4, 5, 6})},
                    {"cache", choice({true, false})}};
  int found = 0;
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    AskTell search(space, {.num_samples = 50, .seed = seed});
    while (const auto trial = search.ask()) {
      const Params& p = trial->params;
      const auto block = p.get<unsigned>("block");
      const double threads = block * p.get<double>("rows");
      const double time = 256 / threads + std::abs(p.get<double>("tile") - 4) / 4 +
                          (std::has_single_bit(block) ? 0 : 1) + (p.get<bool>("cache") ? 0 : 0.5);
      search.tell(trial->trial_id, threads > 256 ? NAN : time);
    }
    found += search.best().metrics.at("value") == 1 ? 1 : 0;
  }
  EXPECT_GE(found, 7);
}

TEST(Auto, RunsNoisyPointsAgainOnlyWhereAllowedAndThenPicksBetter) {
  constexpr int seeds = 12;
  const auto mean_loss = [](const Params& p) {
    return (std::pow(p.get<double>("x") - 2, 2) + std::pow(p.get<double>("y") - 5, 2)) / 4;
  };
  const auto regret = [&](bool allow_repeats) {
    double sum = 0;
    for (std::uint64_t seed = 0; seed < seeds; ++seed) {
      AskTell search({{"x", uniform_int(0, 7)}, {"y", uniform_int(0, 7)}},
                     {.num_samples = 50, .allow_repeats = allow_repeats, .seed = seed});
      Draws noise(seed, 0);
      std::set<std::string> points;
      while (const auto trial = search.ask()) {
        points.insert(trial->params.text());
        search.tell(trial->trial_id, mean_loss(trial->params) + noise.normal());
      }
      EXPECT_EQ(points.size() < 50, allow_repeats) << seed;
      sum += mean_loss(search.best().params);
    }
    return sum / seeds;
  };
  EXPECT_LT(regret(true), regret(false));
}

}  // namespace
}  // namespace tuned::tune::detail
