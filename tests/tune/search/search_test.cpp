#include <cmath>
#include <limits>
#include <map>
#include <random>

#include "tests/tune/checks.hpp"
#include "tune/search/proposer.hpp"
#include "tune/space/check.hpp"
#include "tune/space/text.hpp"

namespace tuned::tune {
namespace {

using ::testing::HasSubstr;
using testing::refusal;
constexpr ErrorCode invalid = ErrorCode::invalid_argument;

std::vector<Params> propose_all(detail::Proposer& proposer) {
  std::vector<Params> points;
  while (auto params = proposer.propose()) proposer.on_start(points.emplace_back(*params));
  return points;
}

std::vector<Params> propose_all(const Setup& setup, const MakeSearcher& make = random_search()) {
  detail::Proposer proposer(setup, make(setup));
  return propose_all(proposer);
}

std::map<std::string, int> tally(const std::vector<Params>& points) {
  std::map<std::string, int> counts;
  for (const Params& params : points) ++counts[params.text()];
  return counts;
}

Domain any_domain(std::mt19937& random) {
  const auto below = [&](unsigned limit) { return static_cast<int>(random() % limit); };
  const int low = 1 + below(50);
  switch (below(5)) {
    case 0:
      return uniform(-low, below(1000));
    case 1:
      return loguniform(std::pow(10.0, -low), low);
    case 2:
      return uniform_int(-low, below(9));
    case 3:
      return loguniform_int(low, low + below(100'000));
    default:
      return choice({"a", low, 0.5, true});
  }
}

/// Always the same answer.
struct Stubborn : Searcher {
  explicit Stubborn(Suggestion given) : answer(std::move(given)) {}
  Suggestion suggest(const Request& /*request*/) override { return answer; }
  Suggestion answer;
};

MakeSearcher stubborn(const Suggestion& answer) {
  return [=](const Setup&) { return std::make_unique<Stubborn>(answer); };
}

TEST(Params, GivesAValueOnlyAsATypeThatHoldsIt) {
  const Params params{{"n", 300}, {"x", 0.5}, {"on", true}, {"word", "relu"}, {"huge", 1e300}};
  EXPECT_EQ(params.get<double>("n"), 300);
  EXPECT_EQ(params.get<std::size_t>("n"), 300U);
  EXPECT_EQ(params.get<float>("x"), 0.5F);
  EXPECT_TRUE(params.get<bool>("on"));
  EXPECT_EQ(params.get<std::filesystem::path>("word"), "relu");
  EXPECT_THAT(refusal(invalid, [&] { return params.get<int>("x"); }),
              HasSubstr("\"x\" is the real number 0.5, which does not fit the type int"));
  refusal(invalid, [&] { return params.get<unsigned char>("n"); });
  refusal(invalid, [&] { return params.get<float>("huge"); });
  refusal(invalid, [&] { return params.get<std::string>("n"); });
  refusal(invalid, [] { return Value(std::numeric_limits<std::uint64_t>::max()); });
  EXPECT_THAT(refusal(ErrorCode::not_found, [&] { return params.get<int>("m"); }),
              HasSubstr("huge, n, on, word, x"));
}

TEST(Space, ADomainThatMakesNoSenseIsRefusedByName) {
  const auto fault = [](const Space& space) {
    return refusal(invalid, [&] { detail::check_space(space); });
  };
  EXPECT_THAT(fault({{"x", uniform(2, 1)}}), HasSubstr("space.x: the range of uniform(2, 1)"));
  EXPECT_THAT(fault({{"x", uniform_int(2, 1)}}), HasSubstr("Write uniform_int(1, 2)"));
  EXPECT_THAT(fault({{"x", uniform(0, INFINITY)}}), HasSubstr("finite"));
  EXPECT_THAT(fault({{"x", uniform(NAN, 1)}}), HasSubstr("finite"));
  EXPECT_THAT(fault({{"x", loguniform(0, 1)}}), HasSubstr("above 0, but got 0"));
  EXPECT_THAT(fault({{"x", loguniform_int(-1, 4)}}), HasSubstr("above 0"));
  EXPECT_THAT(fault({{"x", choice({})}}), HasSubstr("empty"));
  EXPECT_THAT(fault({{"x", grid({NAN})}}), HasSubstr("NaN"));
  EXPECT_THAT(fault({{"x", fixed(1)}, {"x", fixed(2)}}), HasSubstr("twice"));
  EXPECT_THAT(fault({{"", fixed(1)}}), HasSubstr("needs a name"));
  Space wide;
  for (std::size_t i = 0; i <= detail::max_parameters; ++i) wide.add(std::to_string(i), fixed(1));
  refusal(ErrorCode::limit_exceeded, [&] { detail::check_space(wide); });
}

TEST(Domain, UnitsAndValuesLeadBackToEachOther) {
  std::mt19937 random(1);  // NOLINT(cert-msc*): the same cases in every run.
  for (int round = 0; round < 2000; ++round) {
    const Domain domain = any_domain(random);
    for (const double unit : {0.0, 1.0, static_cast<double>(random()) / 0x1p32}) {
      const Value value = domain.from_unit(unit);
      ASSERT_TRUE(domain.contains(value)) << value.text();
      if (domain.kind() == Domain::Kind::real) {
        ASSERT_NEAR(domain.to_unit(value), unit, 1e-9);
      } else {
        ASSERT_EQ(domain.from_unit(domain.to_unit(value)).text(), value.text());
      }
    }
  }
}

TEST(Domain, TheWidestRangesReachBothEnds) {
  using Whole = std::numeric_limits<std::int64_t>;
  EXPECT_EQ(uniform_int(Whole::min(), Whole::max()).from_unit(0), Whole::min());
  EXPECT_EQ(uniform_int(Whole::min(), Whole::max()).from_unit(1), Whole::max());
  EXPECT_EQ(uniform(-1.7e308, 1.7e308).from_unit(0.5), 0.0);
  EXPECT_EQ(uniform(-1.7e308, 1.7e308).to_unit(0), 0.5);
}

TEST(Text, StrayBytesAndControlCharactersAreReplaced) {
  EXPECT_TRUE(detail::is_utf8("na\u00efve \U0001F600"));
  for (const char* bad : {"\xff", "\xc0\x80", "\xed\xa0\x80", "\xe2\x82", "\xf4\x90\x80\x80"}) {
    EXPECT_FALSE(detail::is_utf8(bad));
    EXPECT_TRUE(detail::is_utf8(detail::as_utf8(bad)));
  }
  EXPECT_EQ(detail::printable("a\x1b[2J\nb\xc2\x9b"), "a?[2J b?");
}

TEST(Searchers, StayInTheSpaceAndRepeatForASeed) {
  std::mt19937 random(2);  // NOLINT(cert-msc*): the same cases in every run.
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    tune::Setup setup{.num_trials = 20, .seed = seed};
    for (const char* name : {"a", "b", "c"}) setup.space.add(name, any_domain(random));
    const std::vector<Params> points = propose_all(setup);
    EXPECT_EQ(points, propose_all(setup));
    EXPECT_EQ(tally(points).size(), points.size());
    for (const Params& params : points) ASSERT_TRUE(setup.space.contains(params)) << params.text();
    ++setup.seed;
    EXPECT_NE(points, propose_all(setup));
  }
}

TEST(RandomSearch, ASeedGivesTheseValuesInEveryBuild) {
  const tune::Setup setup{.space = {{"n", uniform_int(0, 999'999)}}, .num_trials = 3, .seed = 7};
  std::string drawn;
  for (const Params& params : propose_all(setup)) drawn += params.text() + " ";
  EXPECT_EQ(drawn, "n=705765 n=393545 n=502032 ");
}

TEST(RandomSearch, ALogDomainIsEvenInItsDecades) {
  const tune::Setup setup{.space = {{"x", loguniform(1e-4, 1)}}, .num_trials = 4000};
  std::map<int, int> decades;
  for (const Params& params : propose_all(setup)) {
    ++decades[static_cast<int>(-std::log10(params.get<double>("x")))];
  }
  for (int decade = 0; decade < 4; ++decade) EXPECT_NEAR(decades[decade], 1000, 100);
}

TEST(Proposer, AFiniteSpaceIsNotSampledTwiceByAnySearcher) {
  const tune::Setup setup{.space = {{"a", choice({1, 2, 2, 3})}, {"b", loguniform_int(1, 4)}},
                          .num_trials = 100};
  for (const auto& make : {random_search(), grid_search(), stubborn(Params{{"a", 1}, {"b", 1}})}) {
    detail::Proposer proposer(setup, make(setup));
    const std::vector<Params> points = propose_all(proposer);
    EXPECT_EQ(points.size(), 12U);
    EXPECT_EQ(tally(points).size(), 12U);
    EXPECT_THAT(proposer.note(), HasSubstr("only 12 points"));
  }
}

TEST(Proposer, RepeatsAsAskedWithAGridWithNothingToVaryOrWhereAllowed) {
  EXPECT_EQ(propose_all({.num_trials = 5}).size(), 5U);
  EXPECT_EQ(propose_all({.space = {{"a", fixed(1)}, {"b", uniform(2, 2)}}, .num_trials = 5}).size(),
            5U);
  const Space two{{"a", choice({1, 2})}};
  EXPECT_EQ(propose_all({.space = two, .num_trials = 9, .allow_repeats = true}).size(), 9U);
  const auto counts = tally(propose_all(
      {.space = {{"a", grid({1, 2})}, {"b", grid({"x", "y", "z"})}}, .num_trials = 18}));
  EXPECT_EQ(counts.size(), 6U);
  EXPECT_THAT(counts, ::testing::Each(::testing::Pair(::testing::_, 3)));
}

TEST(GridSearch, SweepsChoicesAndIntegersAcrossTheSpacesOwnGrid) {
  const tune::Setup setup{
      .space = {{"a", choice({"x", "y"})}, {"b", uniform_int(1, 3)}, {"c", grid({true, false})}},
      .num_trials = 2};
  EXPECT_EQ(tally(propose_all(setup, grid_search())).size(), 12U);
  const tune::Setup vast{.space = {{"a", uniform_int(1, 9999)}, {"b", uniform_int(1, 9999)}}};
  refusal(ErrorCode::limit_exceeded, [&] { return propose_all(vast, grid_search()); });
}

TEST(Proposer, ASuggestionOutsideTheSpaceIsRefused) {
  const tune::Setup setup{.space = {{"x", uniform(0, 1)}, {"y", fixed("only")}}};
  const auto fault = [&](const Params& params) {
    return refusal(invalid, [&] { return propose_all(setup, stubborn(params)); });
  };
  EXPECT_THAT(fault({{"x", 2.0}}), HasSubstr("x is outside"));
  EXPECT_THAT(fault({}), HasSubstr("lacks x"));
  EXPECT_THAT(fault({{"x", 1}, {"z", 1}}), HasSubstr("a name that the space lacks"));
  EXPECT_EQ(propose_all(setup, stubborn(Params{{"x", 1}})).at(0),
            (Params{{"x", 1.0}, {"y", "only"}}));
}

}  // namespace
}  // namespace tuned::tune
