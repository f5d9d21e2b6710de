#include "tune/space/expression.hpp"

#include <fmt/format.h>

#include <map>
#include <tuned/tune/ask_tell.hpp>
#include <tuned/tune/searchers.hpp>

#include "tests/tune/checks.hpp"
#include "tune/search/model/encoding.hpp"
#include "tune/space/check.hpp"
#include "tune/space/combinations.hpp"
#include "tune/space/draws.hpp"
#include "tune/storage/database/json.hpp"

namespace tuned::tune {
namespace {

using detail::Draws;
using ::testing::HasSubstr;

TEST(Expression, HoldsFailsOrIsUnknown) {
  const Params params{{"a", 7},      {"zero", 0},   {"x", 0.1},          {"top-k", 3},
                      {"on", false}, {"v", "1.10"}, {"net.act", "relu"}, {"big", INT64_MAX},
                      {"skip", "no"}};
  const auto holds = [&](const std::string& text) {
    const detail::Expression expression(text);
    EXPECT_EQ(expression.fault(), "");
    return expression.holds(params);
  };
  for (const std::string text : {"1 + 2 * a == 15",
                                 "a-1-1 == 5",
                                 "a / 2 == 3.5",
                                 "-a // 2 == -4",
                                 "-a % 4 == 1",
                                 "-2 ** 2 == -4",
                                 "2 ** 3 ** 2 == 512",
                                 "1 <= a < 8",
                                 "not 1 <= a < 7",
                                 "x + 0.2 == 0.3",
                                 "3 * x <= 0.3",
                                 "0.3 % x == 0",
                                 "0.3 // x == 3",
                                 "x + 1e-12 > 0.1",
                                 "big - 1 != big",
                                 "big * 4 > big",
                                 "`top-k` in [1, 3]",
                                 "net.act not in ('tanh', \"elu\")",
                                 "!on && !skip",
                                 "on == False",
                                 "v == 1.1 AND v != '1.1'",
                                 "min(a, 3, 5) + abs(-x) == max(3.1, 2)",
                                 "(a > 1) + (x > 1) == 1",
                                 "gone > 1 or a == 7",
                                 "not (gone > 1 and on)",
                                 "a == 7 or on and on"}) {
    EXPECT_TRUE(holds(text)) << text;
    EXPECT_FALSE(holds("not (" + text + ")")) << text;
  }
  for (const std::string text : {"gone", "gone != 1", "gone * 0 == 0", "gone in []", "a / zero > 1",
                                 "a % zero == 0", "zero ** -1 > 0", "net.act < 1", "gone or on"}) {
    EXPECT_FALSE(holds(text)) << text;
    EXPECT_FALSE(holds("not (" + text + ")")) << text;
  }
}

TEST(Expression, AFaultQuotesItsPlace) {
  const Space space{{"a", uniform_int(1, 9)}, {"solver", choice({"sgd", "adam"})}};
  const auto fault = [](const Space& faulty) {
    return testing::refusal(ErrorCode::invalid_argument, [&] { return AskTell(faulty); });
  };
  for (const auto& [text, wanted] : std::map<std::string, std::string>{
           {"a * * 2 > 1", R"(at "* 2 > 1" in "a * * 2 > 1": a parameter or a value must come)"},
           {"(a > 1", R"x(at the end of "(a > 1": ")" must come here.)x"},
           {"a = 1", "Compare with =="},
           {"", "at the end of"},
           {"solver == 'sgd", "never closed"},
           {"solver == sgd", "the space lacks sgd. A text needs quotes"},
           {"solver == 'sdg'", "sdg is not among the values of solver."},
           {"solver == a", "a text never equals a number"},
           {"solver > 1", "only numbers have an order"},
           {"solver + 1 > 1", "arithmetic needs numbers"},
           {"a == 1 or 2", R"(at "2" in "a == 1 or 2": this is neither true nor false)"},
           {"not solver", "neither true nor false"},
           {"log(a) > 1", "the only functions"},
           {std::string(100'000, '('), "over 64 levels deep"},
           {std::string(100'000, '-'), "over 64 levels deep"}}) {
    EXPECT_THAT(fault(Space(space).forbid(text)), AllOf(HasSubstr("forbid: "), HasSubstr(wanted)));
    EXPECT_THAT(fault(Space(space).add("b", fixed(1).when(text))),
                AllOf(HasSubstr("space.b: in `when`, "), HasSubstr(wanted)));
  }
  EXPECT_THAT(fault(Space(space).add("b", fixed(1).when("1 < 2"))), HasSubstr("no parameter"));
  EXPECT_THAT(fault(Space(space).add("b", fixed(1).when("a > 1 or b"))), HasSubstr("circle"));
  EXPECT_THAT(fault(Space(space).add("b", grid({1, 2}).when("a > 1"))),
              HasSubstr("only on a grid"));
  Space either = Space(space).add("b", choice({1, 2}).when("a > 5 or solver == 'sgd'"));
  EXPECT_NO_THROW(detail::check_space(either.try_first({{"a", 6}, {"b", 1}})));
  EXPECT_THAT(fault(either.try_first({{"a", 5}, {"b", 1}})), HasSubstr("b depends on solver"));
}

TEST(Expression, IsStoredInOneSpellingBesidePlainConditions) {
  EXPECT_EQ(detail::exact_json(fixed(1).when("k", 2)),
            R"({"choice":[1],"when":{"k":[{"choice":[2]}]}})");
  EXPECT_EQ(detail::exact_json(fixed(1).when(R"x(((a+1)*b>2)||!(s=="x"))x")),
            R"x({"choice":[1],"when":{"":["(a + 1) * b > 2 or not s == 'x'"]}})x");
}

using Values = std::map<std::string, int>;  ///< Of the parameters that have one.

/// An expression, beside code that computes it. Unset is unknown.
struct Formula {
  std::string text;
  std::function<std::optional<int>(const Values&)> compute;
};

Formula any_name(Draws& draws, std::size_t num_names) {
  const std::string name = fmt::format("p{}", draws.below(num_names));
  return {name, [name](const Values& values) {
            return values.contains(name) ? std::optional(values.at(name)) : std::nullopt;
          }};
}

Formula any_comparison(Draws& draws, std::size_t num_names) {
  const Formula left = any_name(draws, num_names);
  const Formula right = any_name(draws, num_names);
  const std::size_t kind = draws.below(4);
  const std::array texts{"{} + {} > 2", "{} * {} != 0", "{} % {} == 0", "{} < {}"};
  return {fmt::format(fmt::runtime(texts.at(kind)), left.text, right.text),
          [=](const Values& values) -> std::optional<int> {
            const std::optional<int> x = left.compute(values);
            const std::optional<int> y = right.compute(values);
            if (!x || !y || (kind == 2 && y == 0)) return std::nullopt;
            return std::array{*x + *y > 2, *x * *y != 0, *y != 0 && *x % *y == 0, *x < *y}.at(kind);
          }};
}

Formula any_formula(Draws& draws, std::size_t num_names, int depth) {
  const std::size_t kind = draws.below(depth > 0 ? 6 : 2);
  if (kind < 2) return (kind == 0 ? any_name : any_comparison)(draws, num_names);
  const Formula left = any_formula(draws, num_names, depth - 1);
  if (kind == 2) {
    return {fmt::format("not ({})", left.text), [=](const Values& values) {
              const std::optional<int> x = left.compute(values);
              return x ? std::optional<int>(*x == 0) : x;
            }};
  }
  const Formula right = any_formula(draws, num_names, depth - 1);
  const bool is_or = kind > 3;
  return {fmt::format("({}) {} ({})", left.text, is_or ? "or" : "and", right.text),
          [=](const Values& values) -> std::optional<int> {
            const std::optional<int> x = left.compute(values);
            const std::optional<int> y = right.compute(values);
            if ((x && (*x != 0) == is_or) || (y && (*y != 0) == is_or)) return is_or;
            return x && y ? std::optional<int>(!is_or) : std::nullopt;
          }};
}

/// A space whose parameters may each depend on earlier ones, with its points by brute force.
struct KnownSpace {
  static constexpr std::size_t size = 5;

  KnownSpace(std::uint64_t seed, bool is_a_grid) {
    Draws draws(seed, 0);
    std::vector<Values> seen_by_when{{}};
    std::vector<Space::Entry> entries;
    for (std::size_t at = 0; at < size; ++at) {
      const std::string name = fmt::format("p{}", at);
      const std::vector<Value> values =
          draws.below(6) == 0 ? std::vector<Value>{2} : std::vector<Value>{0, 1, 2};
      Domain domain = is_a_grid ? grid(values) : choice(values);
      std::optional<Formula> when;
      if (at > 0 && draws.below(4) > 0) {
        when = any_formula(draws, at, 2);
        domain = domain.when(when->text);
        if (draws.below(3) == 0) domain = domain.otherwise(fallbacks[name] = 1);
        text += fmt::format("{} when {}\n", name, when->text);
      }
      seen_by_when = extended(seen_by_when, name, values, when);
      entries.emplace(entries.begin() + static_cast<int>(draws.below(at + 1)), name, domain);
    }
    for (const auto& [name, domain] : entries) space.add(name, domain);
    const Formula ban = any_formula(draws, size, 2);
    space.forbid(ban.text);
    text += "forbid " + ban.text;
    for (Values values : seen_by_when) {
      values.insert(fallbacks.begin(), fallbacks.end());
      Params params;
      for (const auto& [name, value] : values) params.set(name, value);
      if (ban.compute(values).value_or(0) == 0) points.insert(params.text());
    }
  }

  static std::vector<Values> extended(const std::vector<Values>& points, const std::string& name,
                                      const std::vector<Value>& values,
                                      const std::optional<Formula>& when) {
    std::vector<Values> longer;
    for (const Values& point : points) {
      if (when && when->compute(point).value_or(0) == 0) {
        longer.push_back(point);
        continue;
      }
      for (const Value& value : values) longer.emplace_back(point)[name] = *value.as<int>();
    }
    return longer;
  }

  Space space;
  Values fallbacks;
  std::string text;
  std::multiset<std::string> points;
};

/// The points that a search tries before it ends.
std::multiset<std::string> tried_points(const Space& space, const AskTellOptions& options) {
  AskTell search(space, options);
  std::multiset<std::string> points;
  while (const auto trial = search.ask()) {
    EXPECT_TRUE(space.contains(trial->params)) << trial->params.text();
    points.insert(trial->params.text());
    search.tell(trial->trial_id, static_cast<double>(points.size() % 5));
  }
  return points;
}

TEST(Expression, ASearchTriesThePointsThatBruteForceFinds) {
  for (std::uint64_t seed = 0; seed < 80; ++seed) {
    const bool is_a_grid = seed % 4 == 0;
    const KnownSpace known(seed, is_a_grid);
    SCOPED_TRACE(known.text);
    const std::array searchers{random_search(), random_search(), grid_search(), sobol()};
    const AskTellOptions options{
        .num_samples = is_a_grid ? 1 : 1000, .seed = seed, .searcher = searchers.at(seed % 4)};
    if (known.points.empty()) {
      EXPECT_THAT(testing::refusal(ErrorCode::invalid_argument,
                                   [&] { return AskTell(known.space, options); }),
                  HasSubstr("all of the space is forbidden"));
      continue;
    }
    EXPECT_EQ(tried_points(known.space, options), known.points);

    const detail::Encoding encoding(known.space);
    for (int trial = 0; trial < 20; ++trial) {
      const Params params = Draws(seed, trial).point(known.space, {});
      const detail::Point point = encoding.encode(params);
      const detail::Names idle = detail::idle_names(known.space, params);
      for (std::size_t axis = 0; axis < encoding.size(); ++axis) {
        EXPECT_EQ(std::isnan(point[axis]), idle.contains(*encoding[axis].name)) << params.text();
      }
    }
  }
}

TEST(Expression, AHeavilyForbiddenSpaceGetsAllItsTrials) {
  Space ordered{{"x0", uniform(0, 1)}};
  Space aligned;
  for (int at = 1; at < 10; ++at) {
    ordered.add(fmt::format("x{}", at), uniform(0, 1));
    ordered.forbid(fmt::format("x{} >= x{}", at - 1, at));
    aligned.add(fmt::format("n{}", at), uniform_int(1, 1000));
    aligned.forbid(fmt::format("n{} % 32 != 0", at));
  }
  Space corner{{"x", uniform(0, 1)}, {"y", uniform(0, 1)}, {"z", uniform(0, 1)}};
  corner.forbid("x + y + z > 0.001");
  for (const Space& space : {ordered, aligned, corner}) {  // Each allows under one in a million.
    const auto points =
        tried_points(space, {.num_samples = 3, .seed = 1, .searcher = random_search()});
    EXPECT_EQ(std::set(points.begin(), points.end()).size(), 3U);
  }
}

TEST(Expression, ALargeGridLeavesOutWhatIsForbiddenWithoutDrawing) {
  std::vector<Value> values;
  for (int value = 1; value <= 450; ++value) values.emplace_back(value);
  Space space{{"a", grid(values)}, {"b", grid(values)}, {"rate", uniform(0, 1)}};
  space.forbid("a * b != 450");
  EXPECT_EQ(detail::Combinations::of_grids(space).size(), 18U);
}

}  // namespace
}  // namespace tuned::tune
