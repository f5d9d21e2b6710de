#include "tune/program/output/text/units.hpp"

#include <re2/re2.h>

#include <cmath>
#include <cstdlib>
#include <map>

#include "tune/program/output/text/pieces.hpp"

namespace tuned::program {
namespace {

constexpr std::string_view of_time = "time";

/// A unit without a slash. Its size is a fraction, so that 240 ms are exactly 0.24 s.
struct Term {
  std::string measures{};
  double times = 1;
  double over = 1;
};

struct Unit {
  Term above;
  Term below{};
};

using Table = std::map<std::string, Unit, std::less<>>;

Table make_table() {
  Table table;
  const auto add_time = [&](double times, double over, std::initializer_list<const char*> names) {
    for (const char* name : names) table[name] = {{std::string(of_time), times, over}};
  };
  add_time(1, 1e12, {"ps"});
  add_time(1, 1e9, {"ns", "nsec", "nanosecond"});
  add_time(1, 1e6, {"us", "\u00b5s", "\u03bcs", "usec", "microsecond", "micros"});
  add_time(1, 1e3, {"ms", "msec", "millisecond", "millis"});
  add_time(1, 1, {"s", "sec", "second"});
  add_time(60, 1, {"min", "minute"});
  add_time(3600, 1, {"h", "hr", "hour"});
  add_time(86400, 1, {"day"});
  add_time(7 * 86400, 1, {"week"});
  add_time(365.25 * 86400, 12, {"month"});
  add_time(365.25 * 86400, 1, {"year"});
  const Term second = table["s"].above;
  double decimal = 1;
  double binary = 1;
  for (const std::string letters : {" ", "kK", "M", "G", "T", "P"}) {
    for (const char letter : letters) {
      const std::string prefix(letter == ' ' ? 0 : 1, letter);
      // In powers of 1024, 1010 KB and 999 KB both stay below 1.0 MB, whichever a program means.
      for (const char* name : {"B", "iB", "byte", "Byte"})
        table[prefix + name] = {{"size", binary}};
      table[prefix + "bit"] = {{"size", decimal, 8}};
      table[prefix + "bps"] = {{"size", decimal, 8}, second};
      table[prefix + "Hz"] = {{"", decimal}, second};
      for (const char* name : {"FLOPS", "FLOP", "Flop", "flop"})
        table[prefix + name] = {{"flop", decimal}};
      if (!prefix.empty()) table[prefix + "b"] = {{"size", binary}};
      table[prefix] = {{"", decimal}};
    }
    decimal *= 1000;
    binary *= 1024;
  }
  table["kb"] = table["KB"], table["mb"] = table["MB"], table["gb"] = table["GB"];
  return table;
}

std::optional<Unit> listed(std::string_view name) {
  static const Table table = make_table();
  auto found = table.find(name);
  const bool is_plural = name.size() > 2 && name.ends_with('s');
  if (found == table.end() && is_plural) found = table.find(name.substr(0, name.size() - 1));
  return found != table.end() ? std::optional(found->second) : std::nullopt;
}

/// One side of a rate, where any word may be what is counted, as in `samples/s` or `Mops/s`.
Term term_of(std::string_view name) {
  if (const auto unit = listed(name)) return unit->above;
  static const RE2 scaled(
      R"(([kKMGT])(?: \w+|(?i:ops?|it|req|tok(?:en)?s?|samples|items|msg|pix|nodes|h)))");
  std::string prefix;
  return RE2::FullMatch(as_piece(name), scaled, &prefix) ? listed(prefix)->above : Term{};
}

std::optional<Unit> unit_of(std::string_view name) {
  const std::size_t slash = name.find('/');
  if (slash == std::string_view::npos) return listed(name);
  const Unit rate{term_of(name.substr(0, slash)), term_of(name.substr(slash + 1))};
  const bool is_a_rate = rate.above.measures == of_time || rate.below.measures == of_time ||
                         rate.above.measures == "size";
  return is_a_rate ? std::optional(rate) : std::nullopt;
}

/// Such as `1m30s`, `0m1.5s` or `1 h 5 min`, in the unit of its last part.
std::optional<Quantity> time_in_parts(double value, std::string_view rest) {
  static const RE2 part(R"( ?([a-z]+),?(?: and)? ?(\d+\.?\d*)?)", RE2::Latin1);
  re2::StringPiece text = as_piece(rest);
  std::optional<Quantity> sum;
  double seconds = 0;
  double last_size = INFINITY;
  std::string name;
  std::string next;
  for (int parts = 1;; ++parts) {
    const std::size_t start = rest.size() - text.size();
    if (!RE2::Consume(&text, part, &name, &next)) break;
    const std::size_t end = rest.find(name, start) + name.size();
    if (name == "m") name = "min";
    const std::optional<Unit> unit = listed(name);
    if (!unit || unit->above.measures != of_time) break;
    const double size = unit->above.times / unit->above.over;
    if (size >= last_size || last_size < 60) break;
    last_size = size;
    seconds += value * size;
    if (parts > 1) sum = Quantity{seconds / size, name, end};
    if (next.empty()) break;
    value = std::strtod(next.c_str(), nullptr);
  }
  return sum;
}

}  // namespace

std::optional<Quantity> with_unit(double value, std::string_view rest) {
  // The bytes are those of no-break spaces, and of the two micro signs.
  static const RE2 pattern(
      R"(((?: {0,3}|\xc2\xa0|\xe2\x80\xaf))((?:[kKMG] \w+/|[A-Za-z]*/)?(?:\xc2\xb5|\xce\xbc)?[A-Za-z]+)\b)",
      RE2::Latin1);
  // Then it is the name of the next number.
  static const RE2 named(R"(\s*[:=]|[-@/]\w)", RE2::Latin1);
  static const RE2 before_a_number(R"( +[-+]?\.?\d)", RE2::Latin1);
  if (auto sum = time_in_parts(value, rest)) return sum;
  re2::StringPiece text = as_piece(rest);
  static const RE2 bracketed(R"( ?[(\[]([^()\[\]\s]+)[)\]])", RE2::Latin1);
  if (std::string inner; RE2::Consume(&text, bracketed, &inner)) {
    const bool is_a_unit = unit_of(inner) && (inner.size() > 1 || inner == "s");
    return is_a_unit ? std::optional(Quantity{value, inner, rest.size() - text.size()})
                     : std::nullopt;
  }
  std::string space;
  std::string name;
  if (!RE2::Consume(&text, pattern, &space, &name) || !unit_of(name)) return std::nullopt;
  const std::size_t size = rest.size() - text.size();
  if (RE2::Consume(&text, named)) return std::nullopt;
  // `15k` and `2G` may count in thousands or in powers of 1024. After a space, these are words.
  const bool is_a_prefix = unit_of(name)->above.measures.empty() && name.size() == 1;
  const bool is_a_word = name == "h" || (name == "min" && RE2::Consume(&text, before_a_number));
  if (space.empty() ? is_a_prefix : is_a_word) return std::nullopt;
  return Quantity{value, name, size};
}

std::optional<double> converted(double value, std::string_view from, std::string_view to) {
  if (from == to) return value;
  const std::optional<Unit> given = unit_of(from);
  const std::optional<Unit> wanted = unit_of(to);
  if (!given || !wanted) return std::nullopt;
  const auto times = [](const Unit& unit) { return unit.above.times * unit.below.over; };
  const auto over = [](const Unit& unit) { return unit.above.over * unit.below.times; };
  if (given->above.measures == wanted->above.measures &&
      given->below.measures == wanted->below.measures) {
    return value * (times(*given) * over(*wanted)) / (over(*given) * times(*wanted));
  }
  // A progress bar turns `it/s` into `s/it` below one a second.
  if (given->above.measures == wanted->below.measures &&
      given->below.measures == wanted->above.measures && from.find('/') != std::string_view::npos &&
      to.find('/') != std::string_view::npos) {
    return over(*given) * over(*wanted) / (value * times(*given) * times(*wanted));
  }
  return std::nullopt;
}

}  // namespace tuned::program
