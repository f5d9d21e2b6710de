#include "tune/space/check_expression.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "runtime/base/text.hpp"

namespace tuned::tune::detail {
namespace {

/// Keeps the first fault that it finds.
class TermChecker {
 public:
  TermChecker(const Expression& expression, ExpressionUse use, const Domains& domains)
      : expression_(expression), use_(use), domains_(domains) {}

  std::string fault() && {
    check_names(expression_.root());
    if (!fault_.empty()) return std::move(fault_);
    check_condition(expression_.root());
    check_operands(expression_.root());
    if (use_ == ExpressionUse::when && expression_.names().empty())
      fail(expression_.root(), "this names no parameter.");
    return std::move(fault_);
  }

 private:
  using Kind = Term::Kind;

  void check_names(const Term& term) {
    for (const Term& operand : term.operands) check_names(operand);
    if (term.kind != Kind::name || domains_.contains(term.name)) return;
    fail(term, fmt::format("the space lacks {}. A text needs quotes, as in 'sgd', and a name with "
                           "dashes backticks, as in `top-k`.",
                           term.name));
  }

  void check_operands(const Term& term) {
    for (std::size_t at = 0; at < term.operands.size() && fault_.empty(); ++at) {
      const Term& operand = term.operands[at];
      check_operands(operand);
      if (term.kind <= Kind::negation) {
        check_condition(operand);
      } else if (term.kind > Kind::membership) {
        check_number(operand, "arithmetic needs numbers");
      } else if (at > 0) {
        check_comparison(term.operands[term.kind == Kind::membership ? 0 : at - 1], operand);
      }
    }
  }

  void check_condition(const Term& term) {
    if (term.kind <= Kind::membership) return;
    const auto lacks_a_truth = [](const Value& value) { return !truth_of(value); };
    if (term.kind == Kind::name && std::ranges::none_of(domain_of(term).values(), lacks_a_truth))
      return;
    fail(term, "this is neither true nor false. Compare it, as in x != 0 or x in [1, 2].");
  }

  void check_number(const Term& term, std::string_view rule) {
    if (may_be_a_number(term)) return;
    fail(term, fmt::format("{}, but this is a text.", rule));
  }

  void check_comparison(const Term& left, const Term& right) {
    if (right.sign.starts_with('<') || right.sign.starts_with('>')) {
      check_number(left, "only numbers have an order");
      check_number(right, "only numbers have an order");
    } else if (left.kind == Kind::name && right.kind == Kind::constant) {
      check_value(left, right);
    } else if (left.kind == Kind::constant && right.kind == Kind::name) {
      check_value(right, left);
    } else if (!(may_be_a_number(left) && may_be_a_number(right)) &&
               !(may_be_a_text(left) && may_be_a_text(right))) {
      fail(right, "a text never equals a number. If this is meant as a text, put it in quotes.");
    }
  }

  /// `forbid` may name a number that a narrower range has left behind.
  void check_value(const Term& name, const Term& constant) {
    const Domain& domain = domain_of(name);
    const bool is_text = constant.value.kind() == Value::Kind::text;
    const std::optional<long double> number = number_of(constant.value);
    const std::string text = constant.value.text();
    const auto is_it = [&](const Value& value) {
      return (!is_text && number_of(value) == number) || value.text() == text;
    };
    if (has_a_value(name, is_it)) return;
    if (!is_text && use_ == ExpressionUse::forbid && may_be_a_number(name)) return;
    if (!is_text && domain.values().empty() && number_of(domain.low()) <= number &&
        number <= number_of(domain.high()))
      return;
    fail(constant, fmt::format("{} is not among the values of {}.", text, name.name));
  }

  [[nodiscard]] bool may_be_a_number(const Term& term) const {
    const auto is_a_number = [](const Value& value) { return number_of(value).has_value(); };
    if (term.kind == Kind::constant) return is_a_number(term.value);
    return term.kind != Kind::name || domain_of(term).values().empty() ||
           has_a_value(term, is_a_number);
  }

  [[nodiscard]] bool may_be_a_text(const Term& term) const {
    const auto is_a_text = [](const Value& value) { return value.kind() == Value::Kind::text; };
    if (term.kind == Kind::constant) return is_a_text(term.value);
    return term.kind == Kind::name && has_a_value(term, is_a_text);
  }

  /// Among those that are listed.
  template <class Test>
  [[nodiscard]] bool has_a_value(const Term& name, const Test& test) const {
    const Domain& domain = domain_of(name);
    return std::ranges::any_of(domain.values(), test) ||
           (use_ == ExpressionUse::forbid && domain.fallback() && test(*domain.fallback()));
  }

  [[nodiscard]] const Domain& domain_of(const Term& name) const { return *domains_.at(name.name); }

  void fail(const Term& term, const std::string& message) {
    if (fault_.empty()) fault_ = expression_.fault_at(term.place, printable(message));
  }

  const Expression& expression_;
  ExpressionUse use_;
  const Domains& domains_;
  std::string fault_;
};

}  // namespace

std::string expression_fault(const Expression& expression, ExpressionUse use,
                             const Domains& domains) {
  if (!expression.fault().empty()) return expression.fault();
  return TermChecker(expression, use, domains).fault();
}

}  // namespace tuned::tune::detail
