#include <string>

#include "tests/system/fuzz/target.hpp"
#include "tune/space/check_expression.hpp"
#include "tune/space/draws.hpp"

namespace tuned::fuzz {
namespace {

using tune::detail::Expression;

const tune::Space& expression_space() {
  static const tune::Space space{{"a", tune::uniform_int(-2, 2)},
                                 {"b", tune::choice({0, 32, INT64_MAX, 1e308})},
                                 {"top-k", tune::uniform(0, 1).with_step(0.1)},
                                 {"net.solver", tune::choice({"sgd", "l-bfgs", "007", "it's"})},
                                 {"on", tune::choice({true, false}).when("net.solver", "sgd")}};
  return space;
}

/// To leave a parameter undecided keeps each outcome possible, and to take it away adds none.
void check_without_each(const Expression& expression, const tune::Params& params) {
  using Verdict = Expression::Verdict;
  const bool holds = expression.holds(params);
  for (const std::string& gone : expression.names()) {
    const auto verdict = [&](bool is_undecided) {
      return expression.verdict([&](const std::string& name) -> tune::detail::Reading {
        if (name == gone) return {{}, is_undecided};
        return params.contains(name) ? tune::detail::Reading{params.at(name)}
                                     : tune::detail::Reading{};
      });
    };
    require(holds || verdict(false) == Verdict::fails, "a missing parameter makes nothing hold");
    require(!holds || verdict(true) != Verdict::fails, "an undecided one rules nothing out");
  }
}

void check_expression(std::string_view input) {
  const tune::detail::Domains domains = tune::detail::domains_in(expression_space());
  const Expression expression(std::string(input), domains);
  const std::string fault =
      expression_fault(expression, tune::detail::ExpressionUse::when, domains);
  require(fault.empty() || fault.starts_with("at "), "a fault quotes its place");
  if (!expression.fault().empty()) return;

  const Expression stored(expression.text());
  if (stored.fault().find("levels deep") != std::string::npos) return;  // It has more parentheses.
  require(stored.fault().empty() && stored.names() == expression.names(), "its text can be read");
  for (int trial = 0; trial < 8; ++trial) {
    const tune::Params params = tune::detail::Draws(0, trial).point(expression_space(), {});
    const bool holds = expression.holds(params);
    require(stored.holds(params) == holds, "its text means the same");
    require(holds ? expression.margin(params) >= 1 : expression.margin(params) == 0,
            "it has a margin where it holds");
    check_without_each(expression, params);
  }
}

}  // namespace

Target space_expression() {
  return {"space_expression",
          check_expression,
          {"32 <= a * b <= 1_024 or b % a != 0 and not on",
           R"(net.solver == l-bfgs || !on && net.solver not in ["007", 'it\'s', sgd])",
           "(top-k-1) // 1e-1 ** -a > max(abs(a), b / a, .5) - (a < 0) + `top-k`",
           "a in (1, -2,) and on == True or not (not ((b)))"}};
}

}  // namespace tuned::fuzz
