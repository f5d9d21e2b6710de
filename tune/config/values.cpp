#include "tune/config/values.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <cmath>
#include <limits>

#include "runtime/base/text.hpp"
#include "runtime/config/quantities.hpp"

namespace tuned::config {
namespace {

using program::Spelling;
using tune::Domain;
using tune::Value;

Value typed(const std::string& text) {
  static const RE2 whole(R"(0|-?[1-9]\d*)");
  static const RE2 real(R"(-?(?:0|[1-9]\d*)?(?:\.(?:0|\d*[1-9])?|(?:\.\d*)?[eE][-+]?\d+))");
  const std::string lower = lowered(text);
  if (lower == "true" || lower == "false") return lower == "true";
  if (const auto number = parse_integer(text); number && RE2::FullMatch(text, whole))
    return *number;
  if (const auto number = parse_real(text); number && RE2::FullMatch(text, real)) return *number;
  return text;
}

Domain range_in(const Field& field) {
  field.allow_only({"above", "below", "min", "max"});
  constexpr double most = std::numeric_limits<double>::max();
  double low = -most;
  double high = most;
  for (const Field& bound : field.entries()) {
    const double number = bound.real();
    if (bound.key() == "above") low = std::max(low, std::nextafter(number, most));
    if (bound.key() == "min") low = std::max(low, number);
    if (bound.key() == "below") high = std::min(high, std::nextafter(number, -most));
    if (bound.key() == "max") high = std::min(high, number);
  }
  if (low > high) field.fail("no number lies between these bounds. Swap them.");
  return tune::uniform(low, high);
}

}  // namespace

std::string word_of(const Field& field) {
  if (field.is_map() && field.node().keys.size() == 1 && field.entries()[0].node().text.empty() &&
      field.entries()[0].is_null()) {
    return '{' + field.entries()[0].key() + '}';
  }
  return field.text();
}

Value add_spelling(const Field& field, Listed& known) {
  if (field.is_null() && field.text().empty())
    field.refuse("a value ('' for an empty word, [] for none)");
  Spelling spelling{{}, field.texts(), field.is_list()};
  std::string text = fmt::format("{}", fmt::join(spelling.words, " "));
  spelling.value = field.is_scalar() && field.node().is_plain ? typed(text) : text;
  // Two spellings of one value, such as 1e3 and 1000.0, must stay two values.
  while (const Spelling* same = known.with_value(spelling.value)) {
    if (same->words == spelling.words) return spelling.value;
    if (spelling.value == text) text += '\'';
    spelling.value = text;
  }
  return known.add(std::move(spelling));
}

Value value_in(const Field& field, const Domain& domain, const Listed& known) {
  const Words words = field.texts();
  if (const Spelling* spelled = known.with_words(words)) return spelled->value;
  if (domain.is_open() && field.is_scalar())
    return field.node().is_plain ? typed(field.text()) : field.text();
  if (domain.kind() == Domain::Kind::real) return field.real();
  if (domain.kind() == Domain::Kind::integer) return field.integer();

  Names listed;
  const std::optional<double> number = parse_real(field.node().text);
  const Value value = typed(field.node().text);
  for (const Spelling& each : known.spellings()) {
    if (each.value == value || (number && each.value.as<double>() == number)) return each.value;
    listed.push_back(each.value.text());
  }
  const std::string text = fmt::format("{}", fmt::join(words, " "));
  field.fail(
      fmt::format("\"{}\" is not among its values.{}", printable(text), suggestion(text, listed)));
}

Domain values_in(const Field& field, const Domain& domain, const Listed& known) {
  if (field.is_map()) return range_in(field);
  // A choice that is a list of words is named by that list.
  const auto is_scalar = [](const Field& item) { return item.is_scalar(); };
  const bool is_one =
      std::ranges::all_of(field.items(), is_scalar) && known.with_words(field.texts()) != nullptr;
  if (field.items().empty() && !is_one) field.refuse("at least one value");
  std::vector<Value> values;
  for (const Field& item : is_one ? std::vector{field} : field.items()) {
    const Value& value = values.emplace_back(value_in(item, domain, known));
    if (known.with_value(value) == nullptr && !domain.contains(value)) {
      item.fail(fmt::format("{} is not among its values.", value.text()));
    }
  }
  return tune::choice(std::move(values));
}

}  // namespace tuned::config
