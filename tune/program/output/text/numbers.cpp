#include "tune/program/output/text/numbers.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <map>
#include <string>

#include "tune/program/output/text/pieces.hpp"
#include "tune/program/output/text/units.hpp"

namespace tuned::program {
namespace {

double rounding_of(const std::string& digits) {
  const std::size_t end = std::min(digits.find_first_of("eE"), digits.size());
  const std::size_t point = digits.find('.');
  if (point > end || (end - point < 3 && end < 4)) return 0;
  const double exponent = end < digits.size() ? std::strtod(&digits[end + 1], nullptr) : 0;
  return 0.5 * std::pow(10.0, exponent - static_cast<double>(end - point - 1));
}

/// Takes in a word such as "million" that `rest` starts with.
void scale(Number& number, std::string_view rest) {
  static const std::map<std::string, double> factors{
      {"hundred", 1e2}, {"thousand", 1e3}, {"lakh", 1e5},     {"million", 1e6},
      {"mio", 1e6},     {"mln", 1e6},      {"mn", 1e6},       {"crore", 1e7},
      {"billion", 1e9}, {"bn", 1e9},       {"trillion", 1e12}};
  // Not the name of the next number.
  static const RE2 pattern(R"((?i)( {1,3}([a-z]+?)s?)(?:$|[^\w:=]))", RE2::Latin1);
  re2::StringPiece taken;
  for (std::string word;; rest.remove_prefix(taken.size())) {
    if (re2::StringPiece text = as_piece(rest); !RE2::Consume(&text, pattern, &taken, &word))
      return;
    const auto factor = factors.find(boost::to_lower_copy(word));
    if (factor == factors.end()) return;
    number.value *= factor->second;
    number.rounding *= factor->second;
    number.size += taken.size();
  }
}

}  // namespace

std::optional<Number> number_at(std::string_view text) {
  // As bytes, since output need not be UTF-8. The three are the minus sign, U+2212.
  static const RE2 pattern(
      R"((?i)([-+]|\xe2\x88\x92)?((?:\d+\.?\d*|\.\d+)(?:[ed][-+]?\d+)?|(?:nan[qs]?|infinity|inf)\b))",
      RE2::Latin1);
  re2::StringPiece rest = as_piece(text);
  // Fortran fills a field with stars where the number does not fit it.
  if (text.starts_with("***"))
    return Number{NAN, std::min(text.find_first_not_of('*'), text.size())};
  std::string sign;
  std::string digits;
  if (!RE2::Consume(&rest, pattern, &sign, &digits)) return std::nullopt;
  std::ranges::replace_if(
      digits, [](char letter) { return letter == 'd' || letter == 'D'; }, 'e');
  const double size = std::strtod(digits.c_str(), nullptr);  // This program sets no locale.
  Number number{size, text.size() - rest.size(), "", rounding_of(digits)};
  scale(number, text.substr(number.size));
  if (auto quantity = with_unit(number.value, text.substr(number.size))) {
    number.value = quantity->value;
    number.size += quantity->size;
    number.unit = std::move(quantity->unit);
  }
  if (!sign.empty() && sign != "+") number.value = -number.value;
  return number;
}

bool has_a_further_part(std::string_view digits, std::string_view rest) {
  static const RE2 pattern(
      R"((?i).*(?:days?\n,? +\+?\d+:\d\d|(?:day|hour|hr|min|minute)s?\n,? \d\d?(?::\d|$)|)"
      R"([\d ](?:s|secs?|seconds?)\n,? (?:and )?\d{1,3} ?(?:ms|milliseconds?)(?:$|[^\w/])|)"
      R"((?:illion|thousand)s?\n,? (?:and )?[\d.]+ (?:[a-z]+illion|thousand|hundred)))",
      RE2::Latin1);
  if (digits.empty() || std::isalpha(static_cast<unsigned char>(digits.back())) == 0) return false;
  const std::string both = std::string(digits).append("\n").append(rest.substr(0, 40));
  re2::StringPiece text = both;
  return RE2::Consume(&text, pattern);
}

bool may_go_on(std::string_view digits, std::string_view rest) {
  // The bytes are those of an ellipsis, micro signs, narrow and no-break spaces, an apostrophe and
  // times signs.
  static const RE2 more(
      R"([\w#]|[-+,.:/'*^]\d|\.#|\xe2\x80\xa6|(?:\xc2[\xb5\xa0]|\xce\xbc|\xe2\x80[\xaf\x89\x99])\w|)"
      R"( ?(?:[*x]|\xc3\x97|\xc2\xb7) ?10| / \d)",
      RE2::Latin1);
  static const RE2 first_group(R"([-+]?[1-9]\d{0,2})", RE2::Latin1);
  static const RE2 next_group(R"( \d{3}(?:$|[^\w:/%]))", RE2::Latin1);
  const auto starts = [rest](const RE2& pattern) {
    re2::StringPiece text = as_piece(rest);
    return RE2::Consume(&text, pattern);
  };
  return starts(more) || has_a_further_part(digits, rest) ||
         (RE2::FullMatch(as_piece(digits), first_group) && starts(next_group));
}

}  // namespace tuned::program
