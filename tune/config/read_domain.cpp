#include <fmt/format.h>
#include <fmt/ranges.h>

#include "runtime/base/text.hpp"
#include "runtime/config/quantities.hpp"
#include "tune/config/values.hpp"

namespace tuned::config {
namespace {

using tune::Domain;

const Names& kinds() {
  static const Names names{"uniform",   "loguniform", "uniform_int", "loguniform_int", "normal",
                           "lognormal", "choice",     "grid",        "fixed"};
  return names;
}

/// Translates other tools' names for a domain into ours, keeping the user's numbers.
Hints hints_for(const Field& field) {
  Hints hints;
  for (const Field& entry : field.entries()) {
    const std::string name = lowered(entry.key());
    Names numbers{"LOW", "HIGH", "STEP"};
    for (std::size_t at = 0; at < std::min(numbers.size(), entry.node().items.size()); ++at) {
      numbers[at] = printable(entry.node().items[at]->text);
    }
    const auto write = [&](const char* kind, const std::string& high, const char* more) {
      const std::string step = name.starts_with('q') ? ", step: " + numbers[2] : "";
      hints[name] = fmt::format("Write {}: [{}, {}]{}{}.", kind, numbers[0], high, step, more);
    };
    const auto high = parse_integer(numbers[1]);
    const std::string last = high && *high > INT64_MIN ? std::to_string(*high - 1) : "HIGH - 1";
    const char* const why = ", which has both ends where that leaves out the upper one";
    if (name == "randint") write("uniform_int", last, why);
    if (name == "lograndint") write("loguniform_int", last, why);
    if (name == "qrandint" || name == "int" || name == "integer")
      write("uniform_int", numbers[1], "");
    if (name == "qlograndint") write("loguniform_int", numbers[1], "");
    if (name == "quniform" || name == "float" || name == "range") write("uniform", numbers[1], "");
    if (name == "qloguniform" || name == "log") write("loguniform", numbers[1], "");
    if (name == "randn" || name == "qrandn" || name == "gaussian") write("normal", numbers[1], "");
  }
  for (const char* name : {"categorical", "values", "options"}) hints[name] = "Write choice.";
  for (const char* name : {"value", "constant"}) hints[name] = "Write fixed.";
  for (const char* name : {"type", "distribution", "low", "high", "min", "max"}) {
    hints[name] = "Write a range as in {uniform: [0, 1]}, and a list as in {choice: [a, b]}.";
  }
  hints["grid_search"] = "Write grid.";
  hints["default"] = "Put the defaults under try_first.";
  return hints;
}

Domain read_range(const Field& field) {
  const std::string& kind = field.key();
  const std::vector<Field> items = field.items();
  const bool is_bell = kind.ends_with("normal");
  if (items.size() != 2 && (!is_bell || items.size() != 4)) {
    field.fail(is_bell
                   ? "needs [MEAN, DEVIATION], or [MEAN, DEVIATION, LOW, HIGH]."
                   : fmt::format(
                         "needs two numbers, [LOW, HIGH], but has {}. Write decimals with a point, "
                         "and a step as `step: N` beside it.",
                         items.size()));
  }
  if (kind.ends_with("_int")) {
    const std::int64_t low = items[0].integer();
    return (kind == "uniform_int" ? tune::uniform_int : tune::loguniform_int)(low,
                                                                              items[1].integer());
  }
  const double first = items[0].real();
  const double second = items[1].real();
  if (!is_bell) return (kind == "uniform" ? tune::uniform : tune::loguniform)(first, second);
  if (items.size() == 2)
    return kind == "normal" ? tune::normal(first, second) : tune::lognormal(first, second);
  return (kind == "normal" ? tune::normal : tune::lognormal)(first, second, items[2].real(),
                                                             items[3].real());
}

Domain read_kind(const Field& field, Listed& known) {
  if (field.key() == "fixed") return tune::fixed(add_spelling(field, known));
  if (field.key() != "choice" && field.key() != "grid") return read_range(field);
  if (!field.is_list()) field.refuse("a list, such as [a, b]");
  std::vector<tune::Value> values;
  for (const Field& item : field.items()) values.push_back(add_spelling(item, known));
  return (field.key() == "grid" ? tune::grid : tune::choice)(std::move(values));
}

/// It need not be among the listed values, and does not join them.
tune::Value read_earlier(const Field& field, const Domain& domain, Listed known) {
  return domain.values().empty() ? field.real() : add_spelling(field, known);
}

}  // namespace

Domain read_domain(const Field& field, Listed& known) {
  const bool is_a_call = field.is_scalar() && field.node().is_plain && field.text().ends_with(')');
  if (field.is_list() || is_a_call) {
    field.fail("say what this is, as in {choice: [a, b]}, {uniform: [0, 1]} or {fixed: a}.");
  }
  if (field.is_scalar()) return tune::fixed(add_spelling(field, known));
  Names keys = kinds();
  keys.insert(keys.end(), {"step", "when", "otherwise", "earlier", "open"});
  field.allow_only(keys, hints_for(field));

  std::vector<Field> named = field.entries();
  std::erase_if(named,
                [](const Field& entry) { return std::ranges::count(kinds(), entry.key()) == 0; });
  if (named.size() != 1)
    field.fail(fmt::format("needs exactly one of {}.", fmt::join(kinds(), ", ")));
  Domain domain = read_kind(named.front(), known);
  if (const auto step = field.find("step")) {
    domain = domain.with_step(domain.kind() == Domain::Kind::integer ? tune::Value(step->integer())
                                                                     : step->real());
  }
  for (const Field& entry : field.entries()) {
    if (entry.key() == "otherwise") domain = domain.otherwise(add_spelling(entry, known));
    if (entry.key() == "earlier") domain = domain.earlier(read_earlier(entry, domain, known));
    if (entry.key() == "open" && entry.flag()) domain = domain.open();
  }
  return domain;
}

}  // namespace tuned::config
