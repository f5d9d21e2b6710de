#include "tune/space/same_value.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <string>

#include "runtime/base/text.hpp"

namespace tuned::tune::detail {

Value as_kind_of(const Domain& domain, const Value& value) {
  const std::optional<double> number = value.as<double>();
  if (!number) return value;
  if (domain.kind() == Domain::Kind::real) {
    const bool is_a_step = domain.step() && domain.contains(*number);
    return is_a_step ? domain.from_unit(domain.to_unit(*number)) : *number;
  }
  if (domain.kind() == Domain::Kind::integer) {
    const bool is_whole = *number == std::floor(*number) && std::abs(*number) < 0x1p53;
    return is_whole ? static_cast<std::int64_t>(*number) : value;
  }
  if (domain.contains(value)) return value;
  const auto same = std::ranges::find(domain.values(), number, &Value::as<double>);
  return same != domain.values().end() ? *same : value;
}

Value read_as(const Domain& domain, const Value& value) {
  const std::optional<double> number = number_in(value);
  if (domain.values().empty()) return number ? as_kind_of(domain, *number) : value;
  if (domain.contains(value)) return value;
  const std::string text = value.text();
  const auto same = std::ranges::find_if(domain.values(), [&](const Value& each) {
    const std::optional<bool> flag = each.as<bool>();
    const std::optional<double> own = flag ? std::optional(*flag ? 1.0 : 0.0) : number_in(each);
    return (number && own == number) || is_same_word(each.text(), text);
  });
  return same != domain.values().end() ? *same : value;
}

std::optional<double> number_in(const Value& value) {
  const std::optional<std::string> text = value.as<std::string>();
  if (!text) return value.as<double>();
  const char* const last = text->data() + text->size();
  double number = 0;
  const auto [end, error] =
      std::from_chars(text->data() + (text->starts_with('+') ? 1 : 0), last, number);
  return error == std::errc() && end == last ? std::optional(number) : std::nullopt;
}

bool is_same_word(std::string_view one, std::string_view other) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  const auto is_ascii = [](unsigned char letter) { return letter < 0x80; };
  if (std::ranges::all_of(one, is_ascii) || std::ranges::all_of(other, is_ascii))
    return std::ranges::equal(one, other, {}, lower, lower);
  return std::ranges::equal(composed(one), composed(other), {}, lower, lower);
}

}  // namespace tuned::tune::detail
