#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>
#include <optional>
#include <tuned/tune/schedulers.hpp>
#include <vector>

#include "tune/space/draws.hpp"

namespace tuned::tune::detail {
namespace {

/// Random trials of one parameter, which report in turn.
struct Race {
  struct Ending {
    int iteration = 0;
    double would_be = 0;  ///< Its final value, had it gone on.
  };

  std::function<std::optional<double>(double x, int iteration, double noise)> value;
  int length = 30;
  int trials = 40;
  std::size_t at_once = 1;
  Score score = Score::last;

  [[nodiscard]] std::vector<Ending> run(std::uint64_t seed) const {
    const auto scheduler = auto_schedule()({.space = {{"x", uniform(0, 1)}}, .score = score});
    const auto x_of = [seed](int id) { return Draws(seed, id).unit(); };
    const auto value_of = [&](int id, int iteration) {
      return value(x_of(id), iteration,
                   Draws(Draws::mix(seed + 1), id * length + iteration).normal());
    };
    std::vector<Ending> endings;
    std::deque<int> running;
    while (std::ssize(endings) < trials || !running.empty()) {
      while (std::ssize(endings) < trials && running.size() < at_once) {
        const int id = running.emplace_back(static_cast<int>(endings.size()));
        scheduler->on_start(id, {{"x", x_of(id)}});
        endings.push_back({0, value_of(id, length).value()});
      }
      const int id = running.front();
      running.pop_front();
      const int at = ++endings[static_cast<std::size_t>(id)].iteration;
      if (scheduler->on_report({id, at, value_of(id, at)}) == Decision::proceed && at < length) {
        running.push_back(id);
      } else {
        scheduler->on_end(
            {.id = id, .state = at < length ? TrialState::stopped : TrialState::completed});
      }
    }
    return endings;
  }

  struct Totals {
    double spent = 0;   ///< The share of the iterations that ran.
    double regret = 0;  ///< The mean loss against completing all trials.
  };

  [[nodiscard]] Totals totals(unsigned seeds = 8) const {
    Totals sums;
    for (unsigned seed = 0; seed < seeds; ++seed) {
      const std::vector<Ending> endings = run(seed);
      double best = INFINITY;
      for (const Ending& ending : endings) {
        sums.spent += 1.0 * ending.iteration / length / trials / seeds;
        if (ending.iteration == length) best = std::min(best, ending.would_be);
      }
      sums.regret += (best - std::ranges::min(endings, {}, &Ending::would_be).would_be) / seeds;
    }
    return sums;
  }
};

double falling(double x, int iteration, double noise) { return x + 2.0 / iteration + 0.01 * noise; }

TEST(AutoSchedule, LearnsTheLengthAndSavesMostIterationsWhereEarlyOnesTell) {
  const auto [spent, regret] = Race{falling}.totals();
  EXPECT_LT(spent, 0.35);
  EXPECT_LT(regret, 0.005);
}

TEST(AutoSchedule, KeepsTheSlowStartersWhereCurvesCross) {
  const auto crossing = [](double x, int iteration, double noise) {
    return x + (4 - 3 * x) * std::exp(-iteration / 6.0) + 0.01 * noise;
  };
  const auto [spent, regret] = Race{crossing}.totals();
  EXPECT_LT(spent, 0.5);
  EXPECT_LT(regret, 0.01);
}

TEST(AutoSchedule, StopsFewTrialsOfPureNoise) {
  const Race race{[](double /*x*/, int /*iteration*/, double noise) { return noise; }};
  EXPECT_GT(race.totals().spent, 0.85);
}

TEST(AutoSchedule, KeepsTheWinnerWhereOnlyLateIterationsTell) {
  const auto late = [](double x, int iteration, double noise) {
    return 0.1 * noise + (iteration < 25 ? 1 : std::fmod(1000 * x, 1));
  };
  EXPECT_LT(Race{late}.totals().regret, 0.03);
}

TEST(AutoSchedule, NoticesThatSteadyEarlyValuesAreUnrelatedToTheFinalOnes) {
  const auto unrelated = [](double x, int iteration, double /*noise*/) {
    return iteration < 25 ? 1 + std::fmod(77'777 * x, 1) : std::fmod(1000 * x, 1);
  };
  EXPECT_GT(Race{unrelated}.totals().spent, 0.7);
}

TEST(AutoSchedule, JudgesManyTrialsAtOnceOnceSomeHaveCompleted) {
  const auto [spent, regret] = Race{.value = falling, .trials = 200, .at_once = 32}.totals(2);
  EXPECT_LT(spent, 0.4);
  EXPECT_LT(regret, 0.01);
}

TEST(AutoSchedule, JudgesLongCurvesWithFewValues) {
  const auto sparse = [](double x, int iteration, double noise) {
    return iteration % 100 == 0 ? std::optional(falling(x, iteration / 100, noise)) : std::nullopt;
  };
  const auto [spent, regret] = Race{.value = sparse, .length = 5000}.totals(2);
  EXPECT_LT(spent, 0.35);
  EXPECT_LT(regret, 0.01);
}

TEST(AutoSchedule, IsNotMisledByDivergedTrials) {
  const auto diverging = [](double x, int iteration, double noise) {
    if (x > 0.9 && iteration > 5) return std::nan("");
    return x > 0.7 ? std::exp(10 * x * iteration) : falling(x, iteration, noise);
  };
  Race race{diverging};
  for (unsigned seed = 0; seed < 8; ++seed) {
    double best = INFINITY;
    double possible = INFINITY;
    int iterations = 0;
    for (const auto [iteration, would_be] : race.run(seed)) {
      iterations += iteration;
      possible = std::fmin(possible, would_be);
      if (iteration == race.length) best = std::fmin(best, would_be);
    }
    EXPECT_LT(best - possible, 0.03) << seed;
    EXPECT_LT(iterations, race.trials * race.length * 0.7) << seed;
  }
}

TEST(AutoSchedule, JudgesByTheBestIterationWhereThatIsTheScore) {
  // The lower a trial dips, the more it overfits, so its last value is the highest.
  const auto dipping = [](double x, int iteration, double /*noise*/) {
    return iteration <= 10 ? falling(x, iteration, 0) : 5 - x;
  };
  const auto endings = Race{.value = dipping, .score = Score::best}.run(0);
  EXPECT_GE(std::ranges::max(endings, {}, &Race::Ending::would_be).iteration, 10);
  EXPECT_GT(std::ranges::count_if(endings, [](auto each) { return each.iteration < 10; }), 20);
}

}  // namespace
}  // namespace tuned::tune::detail
