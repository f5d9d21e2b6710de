#include <limits>

#include "runtime/base/text.hpp"
#include "tests/tune/checks.hpp"
#include "tests/tune/search/any_space.hpp"
#include "tune/space/check.hpp"

namespace tuned::tune {
namespace {

using testing::any_domain;
using ::testing::HasSubstr;
using testing::refusal;
constexpr ErrorCode invalid = ErrorCode::invalid_argument;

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
  EXPECT_THAT(fault({{"x", normal(0, 0)}}), HasSubstr("deviation above 0"));
  EXPECT_THAT(fault({{"x", normal(0, 1, 6, 7)}}), HasSubstr("leave nothing"));
  EXPECT_THAT(fault({{"x", lognormal(0, 1e3)}}), HasSubstr("past the range"));
  EXPECT_THAT(fault({{"x", uniform(0, 1).with_step(0)}}), HasSubstr("above 0"));
  EXPECT_THAT(fault({{"x", uniform(0, 1).with_step(1e-30)}}), HasSubstr("too fine"));
  EXPECT_THAT(fault({{"x", uniform_int(0, 9).with_step(0.5)}}), HasSubstr("whole step"));
  EXPECT_THAT(fault({{"x", normal(5, 0.1).with_step(10)}}), HasSubstr("no multiple"));
  EXPECT_THAT(fault({{"x", fixed(1).otherwise(2)}}), HasSubstr("no `when`"));
  EXPECT_THAT(fault({{"x", fixed(1).when("y", 1)}}), HasSubstr("names y, which the space lacks"));
  EXPECT_THAT(fault({{"x", fixed(1).when("y", 2)}, {"y", fixed(1)}}), HasSubstr("y = 2"));
  EXPECT_THAT(fault({{"x", grid({1}).when("y", 1)}, {"y", fixed(1)}}), HasSubstr("only on a grid"));
  EXPECT_THAT(fault({{"x", fixed(1).when("y", 1)}, {"y", fixed(1).when("x", 1)}}),
              HasSubstr("circle"));
  EXPECT_THAT(fault(Space{{"x", fixed(1)}}.try_first({{"x", 2}})),
              HasSubstr("point 1: x = 2 is outside"));
  EXPECT_THAT(fault(Space{{"x", fixed(1)}}.try_first({{"x", 1}}).forbid([](const Params&) {
                return true;
              })),
              HasSubstr("forbidden"));
  EXPECT_THAT(fault({{"x", fixed(1).when("y", uniform(5, 9))}, {"y", uniform_int(1, 4)}}),
              HasSubstr("y has no value"));
  EXPECT_THAT(
      fault(Space{{"x", fixed(1).when("y", 1)}, {"y", choice({1, 2})}}.try_first({{"x", 1}})),
      HasSubstr("x depends on y"));
  Space wide;
  for (std::size_t i = 0; i <= 10'000; ++i) wide.add(std::to_string(i), fixed(1));
  refusal(ErrorCode::limit_exceeded, [&] { detail::check_space(wide); });
}

TEST(Domain, UnitsAndValuesLeadBackToEachOther) {
  std::mt19937 random(1);  // NOLINT(cert-msc*): the same cases in every run.
  for (int round = 0; round < 2000; ++round) {
    const Domain domain = any_domain(random);
    for (const double unit : {0.0, 1.0, static_cast<double>(random()) / 0x1p32}) {
      const Value value = domain.from_unit(unit);
      ASSERT_TRUE(domain.contains(value)) << value.text();
      if (!domain.size()) {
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
  EXPECT_TRUE(is_utf8("na\u00efve \U0001F600"));
  for (const char* bad : {"\xff", "\xc0\x80", "\xed\xa0\x80", "\xe2\x82", "\xf4\x90\x80\x80"}) {
    EXPECT_FALSE(is_utf8(bad));
    EXPECT_TRUE(is_utf8(as_utf8(bad)));
  }
  EXPECT_EQ(printable("a\x1b[2J\nb\xc2\x9b"), "a?[2J b?");
}

TEST(Domain, StepsAreTheDecimalsThatAPersonWouldWrite) {
  const auto values_of = [](const Domain& domain) {
    std::string text;
    for (std::uint64_t at = 0; at < domain.size(); ++at) text += domain.at(at).text() + ' ';
    return text;
  };
  EXPECT_EQ(values_of(uniform(-0.3, 0.3).with_step(0.1)), "-0.3 -0.2 -0.1 0 0.1 0.2 0.3 ");
  EXPECT_EQ(values_of(uniform(0.05, 0.7).with_step(0.3)), "0.05 0.35 0.65 ");
  EXPECT_EQ(values_of(uniform_int(-4, 9).with_step(5)), "-4 1 6 ");
  EXPECT_EQ(values_of(normal(1, 1, 0.1, 0.9).with_step(0.3)), "0.3 0.6 0.9 ");
  EXPECT_EQ(uniform(1e6, 1e6 + 0.1).with_step(0.01).size(), 11U);
  EXPECT_TRUE(uniform(0, 1).with_step(0.1).contains(0.1 * 3));
  EXPECT_FALSE(uniform(0, 1).with_step(0.1).contains(0.31));
}

TEST(Domain, ANormalOneHasTheQuantilesOfItsDistribution) {
  EXPECT_NEAR(*normal(10, 2).from_unit(0.975).as<double>(), 10 + 2 * 1.959964, 1e-4);
  EXPECT_NEAR(*normal(0, 1, 0).from_unit(0.5).as<double>(), 0.674490, 1e-5);
  EXPECT_NEAR(*lognormal(1, 2).from_unit(0.158655).as<double>(), std::exp(-1), 1e-5);
}

TEST(Space, AParameterAppliesOnlyWhereAllAboveItDo) {
  const Space space{{"c", uniform_int(0, 1).when("b", 1).otherwise("off")},
                    {"b", choice({1, 2}).when("a", uniform(0.5, 1))},
                    {"a", uniform(0, 1)}};
  const auto at = [&](double b, double a) { return space.from_unit(std::array{1.0, b, a}); };
  EXPECT_EQ(at(0, 1).text(), "a=1 b=1 c=1");
  EXPECT_EQ(at(1, 1).text(), "a=1 b=2 c=off");
  EXPECT_EQ(at(0, 0).text(), "a=0 c=off");
  EXPECT_TRUE(space.contains(at(0, 0)));
  EXPECT_FALSE(space.contains(at(0, 0).set("b", 1)));
  EXPECT_FALSE(space.contains(at(0, 1).set("c", "off")));
}

}  // namespace
}  // namespace tuned::tune
