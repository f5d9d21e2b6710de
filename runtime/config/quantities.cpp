#include "runtime/config/quantities.hpp"

#include <re2/re2.h>

#include <charconv>
#include <cmath>
#include <map>

namespace tuned::config {
namespace {

template <class Number>
std::optional<Number> parse_whole_text(std::string_view text) {
  static const RE2 grouped(R"([-+]?\d{1,3}(?:_\d{3})+(?:\.\d*)?)");
  std::string digits(text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text);
  if (RE2::FullMatch(digits, grouped)) std::erase(digits, '_');
  Number number{};
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc() || end != digits.data() + digits.size()) return std::nullopt;
  return number;
}

}  // namespace

std::string lowered(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

std::optional<double> parse_real(std::string_view text) {
  const std::optional<double> number = parse_whole_text<double>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  if (const auto number = parse_whole_text<std::int64_t>(text)) return number;
  const std::optional<double> real = parse_real(text);
  if (!real || *real != std::floor(*real) || std::abs(*real) > 0x1p53) return std::nullopt;
  return static_cast<std::int64_t>(*real);
}

std::optional<std::uint64_t> parse_size(std::string_view text) {
  static const RE2 size(R"(([\d._]+(?:e[-+]?\d+)?) ?(?:([kmgt])i?)?b?)");
  std::string digits;
  std::string unit;
  if (!RE2::FullMatch(lowered(text), size, &digits, &unit)) return std::nullopt;
  const std::size_t power = unit.empty() ? 0 : std::string_view("kmgt").find(unit) + 1;
  const double bytes = std::ldexp(parse_real(digits).value_or(-1), 10 * static_cast<int>(power));
  if (bytes < 0 || bytes > 0x1p50) return std::nullopt;
  return static_cast<std::uint64_t>(bytes);
}

std::optional<double> parse_duration(std::string_view text) {
  if (const auto seconds = parse_real(text)) return *seconds >= 0 ? seconds : std::nullopt;
  static const RE2 clock(R"((\d+):([0-5]\d):([0-5]\d))");
  static const RE2 part(R"((\d+\.?\d*|\.\d+) ?([a-z]+) *)");
  static const std::map<std::string, double> units{
      {"ms", 1e-3},    {"s", 1},     {"sec", 1},     {"secs", 1},    {"second", 1},
      {"seconds", 1},  {"m", 60},    {"min", 60},    {"mins", 60},   {"minute", 60},
      {"minutes", 60}, {"h", 3600},  {"hr", 3600},   {"hrs", 3600},  {"hour", 3600},
      {"hours", 3600}, {"d", 86400}, {"day", 86400}, {"days", 86400}};
  const std::string lower = lowered(text);
  double hours = 0;
  double minutes = 0;
  double seconds = 0;
  if (RE2::FullMatch(lower, clock, &hours, &minutes, &seconds))
    return 3600 * hours + 60 * minutes + seconds;
  re2::StringPiece rest(lower);
  double amount = 0;
  for (std::string unit; RE2::Consume(&rest, part, &amount, &unit);) {
    if (!units.contains(unit)) return std::nullopt;
    seconds += amount * units.at(unit);
  }
  return rest.empty() && !lower.empty() && std::isfinite(seconds) ? std::optional(seconds)
                                                                  : std::nullopt;
}

}  // namespace tuned::config
