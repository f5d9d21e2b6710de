// What an expression comes to at a point.
#include "tune/space/expression.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <utility>

namespace tuned::tune::detail {
namespace {

using Number = long double;

/// What a term comes to.
struct Operand {
  enum class State { unknown, undecided, known };  ///< Of two operands, the lower state prevails.

  State state = State::unknown;
  std::optional<Number> number{};
  Number slack = 0;  ///< How far rounding may have moved `number`, so that 0.1 + 0.2 equals 0.3.
  std::optional<Value> value{};  ///< Of a parameter or a constant.
  bool is_quoted = false;
};

/// Neither where it is unknown, and both where it is undecided.
struct Truth {
  bool may_hold = false;
  bool may_fail = false;
};

Operand operand_of(const Value& value) {
  return {.state = Operand::State::known, .number = number_of(value), .value = value};
}

Operand operand_of(Truth truth) {
  if (truth.may_hold != truth.may_fail) return operand_of(Value(truth.may_hold));
  return {truth.may_hold ? Operand::State::undecided : Operand::State::unknown};
}

Truth truth_in(const Operand& operand) {
  if (operand.state == Operand::State::undecided) return {true, true};
  std::optional<bool> truth;
  if (operand.number) truth = *operand.number != 0;
  if (operand.value) truth = truth_of(*operand.value);
  return {truth == true, truth == false};
}

Truth negated(Truth truth) { return {truth.may_fail, truth.may_hold}; }

Truth both(Truth one, Truth other) {
  return {one.may_hold && other.may_hold, one.may_fail || other.may_fail};
}

Truth either(Truth one, Truth other) { return negated(both(negated(one), negated(other))); }

bool are_equal(const Operand& left, const Operand& right) {
  if (left.number && right.number && !left.is_quoted && !right.is_quoted) {
    return left.number == right.number ||
           std::abs(*left.number - *right.number) <= left.slack + right.slack;
  }
  return left.value && right.value && left.value->text() == right.value->text();
}

Truth compared(const Operand& left, std::string_view sign, const Operand& right) {
  const Operand::State state = std::min(left.state, right.state);
  if (state != Operand::State::known) return truth_in({state});
  bool holds = are_equal(left, right);
  if (sign == "!=") {
    holds = !holds;
  } else if (sign != "==") {
    if (!left.number || !right.number) return {};
    holds = holds || left.number == right.number
                ? sign.ends_with('=')
                : sign.starts_with('<') == (*left.number < *right.number);
  }
  return {holds, !holds};
}

/// With what it may have lost when a decimal fraction became binary.
Number error_of(const Operand& operand) {
  const Number number = *operand.number;
  const Number share = number == std::floor(number) ? 0 : std::numeric_limits<double>::epsilon();
  return operand.slack + (share > 0 ? share * std::abs(number) : 0);
}

Operand computed(Number number, Number slack) {
  if (std::isnan(number)) return {};
  Operand result{Operand::State::known, number, std::isfinite(slack) ? slack : 0};
  result.slack = error_of(result);
  return result;
}

/// As in Python, `//` rounds down, and `%` has the sign of the divisor.
Operand divided(const Operand& left, std::string_view sign, const Operand& right) {
  const Number dividend = *left.number;
  const Number divisor = *right.number;
  if (std::abs(divisor) <= right.slack) return {};
  const Number quotient = dividend / divisor;
  const Number slack = error_of(left) + std::abs(quotient) * error_of(right);
  if (sign == "/") return computed(quotient, slack / std::abs(divisor));
  Number rest = std::fmod(dividend, divisor);
  if (std::min(std::abs(rest), std::abs(divisor) - std::abs(rest)) <= slack) {
    return computed(sign == "%" ? 0 : std::round(quotient), 0);
  }
  if ((rest < 0) != (divisor < 0)) rest += divisor;
  return sign == "%" ? computed(rest, slack) : computed(std::round((dividend - rest) / divisor), 0);
}

/// `sign` is an operator, or the name of a function.
Operand combined(const Operand& left, std::string_view sign, const Operand& right) {
  const Operand::State state = std::min(left.state, right.state);
  if (state != Operand::State::known) return {state};
  if (!left.number || !right.number) return {};
  const Number one = *left.number;
  const Number other = *right.number;
  if (sign == "+") return computed(one + other, error_of(left) + error_of(right));
  if (sign == "-") return computed(one - other, error_of(left) + error_of(right));
  if (sign == "*") {
    return computed(one * other,
                    std::abs(other) * error_of(left) + std::abs(one) * error_of(right));
  }
  if (sign == "**") {
    if (one == 0 && other < 0) return {};
    const Number power = std::pow(one, other);
    return computed(power, std::abs(power) * (std::abs(other / one) * error_of(left) +
                                              std::abs(std::log(std::abs(one))) * error_of(right)));
  }
  if (sign != "min" && sign != "max") return divided(left, sign, right);
  const Operand& chosen = (one < other) == (sign == "min") ? left : right;
  return {state, chosen.number, chosen.slack};
}

Operand opposite(const Operand& operand) {
  if (operand.state != Operand::State::known) return operand;
  return operand.number ? Operand{operand.state, -*operand.number, operand.slack} : Operand{};
}

Operand evaluated(const Term& term, const ReadParameter& read) {
  using Kind = Term::Kind;
  if (term.kind == Kind::constant) {
    Operand constant = operand_of(term.value);
    constant.is_quoted = term.value.kind() == Value::Kind::text;
    return constant;
  }
  if (term.kind == Kind::name) {
    const Reading reading = read(term.name);
    if (reading.value) return operand_of(*reading.value);
    return {reading.is_undecided ? Operand::State::undecided : Operand::State::unknown};
  }
  Operand left = evaluated(term.operands.front(), read);
  if (term.kind == Kind::negation) return operand_of(negated(truth_in(left)));
  if (term.kind == Kind::minus) return opposite(left);
  if (term.name == "abs") return combined(left, "max", opposite(left));
  Truth truth{term.kind == Kind::comparison,
              term.kind == Kind::membership && left.state != Operand::State::unknown};
  for (const Term& operand : std::span(term.operands).subspan(1)) {
    Operand right = evaluated(operand, read);
    if (term.kind == Kind::membership) {
      truth = either(truth, compared(left, "==", right));
    } else if (term.kind == Kind::comparison) {
      truth = both(truth, compared(left, operand.sign, right));
      left = std::move(right);
    } else if (term.kind <= Kind::all) {
      left = operand_of((term.kind == Kind::all ? both : either)(truth_in(left), truth_in(right)));
    } else {
      left = combined(left, term.kind == Kind::call ? term.name : operand.sign, right);
    }
  }
  return term.kind == Kind::comparison || term.kind == Kind::membership ? operand_of(truth) : left;
}

/// How far `term` is from no longer having the truth `has`: the branch distance of search-based
/// testing.
double margin_of(const Term& term, bool has, const ReadParameter& read) {
  using Kind = Term::Kind;
  if (term.kind == Kind::negation) return margin_of(term.operands.front(), !has, read);
  const bool one_suffices = (term.kind == Kind::any || term.kind == Kind::membership) != has;
  std::optional<double> total;
  const auto add = [&](double margin) {
    total = total && one_suffices ? std::min(*total, margin) : total.value_or(0) + margin;
  };
  const auto is_had = [has](Truth truth) { return has ? truth.may_hold : truth.may_fail; };
  if (term.kind <= Kind::all) {
    for (const Term& operand : term.operands) add(margin_of(operand, has, read));
  } else if (term.kind == Kind::comparison) {
    for (std::size_t at = 1; at < term.operands.size(); ++at) {
      const Operand left = evaluated(term.operands[at - 1], read);
      const Operand right = evaluated(term.operands[at], read);
      const Number gap = left.number && right.number ? std::abs(*left.number - *right.number) : 0;
      const double size = std::isfinite(gap) ? static_cast<double>(std::log1p(gap)) : 0;
      add(is_had(compared(left, term.operands[at].sign, right)) ? 1 + size : 0);
    }
  }
  if (total) return *total;
  return is_had(truth_in(evaluated(term, read))) ? 1 : 0;
}

ReadParameter reader_of(const Params& params) {
  return [&params](const std::string& name) {
    return params.contains(name) ? Reading{params.at(name)} : Reading{};
  };
}

}  // namespace

Expression::Verdict Expression::verdict(const ReadParameter& read) const {
  const Truth truth = truth_in(evaluated(root_, read));
  if (!truth.may_hold) return Verdict::fails;
  return truth.may_fail ? Verdict::undecided : Verdict::holds;
}

bool Expression::holds(const Params& params) const {
  return verdict(reader_of(params)) == Verdict::holds;
}

double Expression::margin(const Params& params) const {
  return margin_of(root_, true, reader_of(params));
}

std::optional<long double> number_of(const Value& value) {
  if (const auto flag = value.as<bool>()) return *flag ? 1 : 0;
  if (const auto whole = value.as<std::int64_t>()) return static_cast<long double>(*whole);
  if (const auto real = value.as<double>()) return *real;
  const std::optional<Value> number = parse_number(*value.as<std::string>());
  return number ? number_of(*number) : std::nullopt;
}

std::optional<bool> truth_of(const Value& value) {
  if (const auto number = number_of(value)) return *number != 0;
  const std::string text = value.text();
  if (is_word(text, "yes") || is_word(text, "on") || is_word(text, "true")) return true;
  if (is_word(text, "no") || is_word(text, "off") || is_word(text, "false")) return false;
  return std::nullopt;
}

}  // namespace tuned::tune::detail
