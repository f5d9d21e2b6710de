#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <cmath>
#include <limits>
#include <tuple>

#include "runtime/base/text.hpp"
#include "tune/config/search_file.hpp"
#include "tune/config/values.hpp"
#include "tune/experiment/input.hpp"
#include "tune/space/check.hpp"
#include "tune/space/check_expression.hpp"
#include "tune/space/conditions.hpp"

namespace tuned::config {
namespace {

using tune::Domain;
using tune::Params;
using tune::detail::Expression;
using tune::detail::ExpressionUse;

bool has_only_whole_reals(const Domain& domain) {
  const auto is_whole = [&domain](std::uint64_t index) {
    const double value = domain.at(index).as<double>().value_or(0);
    return value == std::floor(value);
  };
  const std::optional<std::uint64_t> size = domain.size();
  return domain.kind() == Domain::Kind::real && size && is_whole(0) && (size == 1U || is_whole(1));
}

std::string joined(const Names& expressions, std::string_view sign) {
  return fmt::format("({})", fmt::join(expressions, fmt::format(") {} (", sign)));
}

/// The expression for: the parameter `name`, of `domain`, has one of `values`.
std::string membership(const std::string& name, const Domain& domain, const Domain& values,
                       ExpressionUse use) {
  const std::string spelled = tune::detail::spelled_name(name);
  if (domain.values().empty() && values.values().empty()) {
    constexpr double most = std::numeric_limits<double>::max();
    if (values.low() == -most) return fmt::format("{} <= {}", spelled, values.high().text());
    if (values.high() == most) return fmt::format("{} >= {}", spelled, values.low().text());
    return fmt::format("{} <= {} <= {}", values.low().text(), spelled, values.high().text());
  }
  std::vector<tune::Value> listed = values.values();
  if (listed.empty()) {
    listed = domain.values();
    if (domain.fallback() && use == ExpressionUse::forbid) listed.push_back(*domain.fallback());
    std::erase_if(listed, [&](const auto& each) { return !tune::detail::admits(values, each); });
  }
  // Beside texts, quotes keep 1.1 apart from 1.10.
  const auto is_a_number = [](const tune::Value& value) { return value.as<double>().has_value(); };
  const bool has_only_numbers = std::ranges::all_of(domain.values(), is_a_number);
  Names items;
  for (const tune::Value& value : listed) {
    const bool is_bare = has_only_numbers && is_a_number(value);
    items.push_back(is_bare ? value.text() : tune::detail::spelled_text(value.text()));
  }
  if (items.size() == 1) return fmt::format("{} == {}", spelled, items.front());
  return fmt::format("{} in [{}]", spelled, fmt::join(items, ", "));
}

/// The parameters' domains without their conditions, which are read against these.
class Parameters {
 public:
  explicit Parameters(const std::vector<Field>& entries) {
    for (const Field& entry : entries) {
      plain_.add(entry.key(), read_domain(entry, listed_[entry.key()]));
      names_.push_back(entry.key());
    }
    domains_ = tune::detail::domains_in(plain_);
  }

  [[nodiscard]] program::Spellings spellings() const {
    program::Spellings spellings;
    for (const auto& [name, listed] : listed_)
      spellings[name] = {listed.spellings(), has_only_whole_reals(*domains_.at(name))};
    return spellings;
  }

  [[nodiscard]] bool has(const std::string& name) const { return domains_.contains(name); }

  [[nodiscard]] const Domain& domain(const std::string& name, const Field& place) const {
    if (has(name)) return *domains_.at(name);
    place.fail(
        fmt::format("the space has no \"{}\".{}", printable(name), suggestion(name, names_)));
  }

  /// A map of values gives plain conditions, which a searcher can read. All else is an expression.
  [[nodiscard]] Domain with_when(Domain domain, const Field& when) const {
    const std::vector<Field> entries = when.is_map() ? when.entries() : std::vector<Field>();
    const auto is_plain = [this](const Field& entry) {
      return has(entry.key()) && !negated(entry);
    };
    if (entries.empty() || !std::ranges::all_of(entries, is_plain))
      return domain.when(expression(when, ExpressionUse::when));
    for (const Field& entry : entries)
      domain = domain.when(entry.key(), values(entry.key(), entry));
    return domain;
  }

  /// Of any form that `when` and an item of `forbid` may have.
  [[nodiscard]] std::string expression(const Field& field, ExpressionUse use) const {
    return checked(Expression(translated(field, use)), field, use);
  }

  [[nodiscard]] Params point(const Field& field) const {
    Params params;
    for (const Field& entry : field.entries()) {
      const Domain& own = domain(entry.key(), entry);
      params.set(entry.key(), value_in(entry, own, listed_.at(entry.key())));
    }
    return params;
  }

 private:
  [[nodiscard]] Domain values(const std::string& name, const Field& field) const {
    const Domain& own = domain(name, field);
    return values_in(field, own, listed_.at(name));
  }

  /// The values in `name: {not: values}`.
  [[nodiscard]] static std::optional<Field> negated(const Field& entry) {
    if (!entry.is_map() || entry.entries().size() != 1 || entry.entries()[0].key() != "not")
      return std::nullopt;
    return entry.entries()[0];
  }

  /// A list has alternatives, unless `list_sign` says otherwise, and all of a map must hold.
  [[nodiscard]] std::string translated(const Field& field, ExpressionUse use,
                                       std::string_view list_sign = "or") const {
    if (field.is_scalar() && !field.is_null())
      return checked(Expression(field.text(), domains_), field, use);
    Names parts;
    if (field.is_list()) {
      for (const Field& item : field.items()) parts.push_back(translated(item, use));
    } else {
      for (const Field& entry : field.entries()) parts.push_back(translated_entry(entry, use));
    }
    if (parts.empty()) field.refuse("values such as {kernel: 1}, or an expression such as x > y");
    return parts.size() == 1 ? parts.front() : joined(parts, field.is_list() ? list_sign : "and");
  }

  [[nodiscard]] std::string translated_entry(const Field& entry, ExpressionUse use) const {
    const std::string& key = entry.key();
    if (!has(key) && key == "not") return fmt::format("not ({})", translated(entry, use));
    if (!has(key) && (key == "or" || key == "and")) {
      if (!entry.is_list()) entry.refuse("a list, such as [{kernel: 1}, {degree: 2}]");
      return translated(entry, use, key);
    }
    const Domain& own = domain(key, entry);
    const std::optional<Field> excluded = negated(entry);
    const std::string text = membership(key, own, values(key, excluded.value_or(entry)), use);
    return excluded ? "not " + text : text;
  }

  [[nodiscard]] std::string checked(const Expression& expression, const Field& field,
                                    ExpressionUse use) const {
    for (const std::string& name : expression.names()) std::ignore = domain(name, field);
    const std::string fault = tune::detail::expression_fault(expression, use, domains_);
    if (!fault.empty()) field.fail(fault);
    return expression.text();
  }

  tune::Space plain_;
  Names names_;
  tune::detail::Domains domains_;
  std::map<std::string, Listed> listed_;
};

std::vector<Field> items_under(const Field& root, const char* key) {
  const std::optional<Field> field = root.find(key);
  return field ? field->items() : std::vector<Field>();
}

void check(const Field& root, const tune::Space& space, const std::vector<Field>& entries,
           const std::vector<Field>& points) {
  const std::optional<tune::detail::SpaceFault> fault = tune::detail::find_fault(space);
  if (!fault) return;
  // The library writes a range as uniform(1, 2).
  static const RE2 call(R"((\w+)\(([^()]*)\))");
  std::string text = fault->text;
  RE2::GlobalReplace(&text, call, R"(\1: [\2])");
  if (fault->first_point) points.at(*fault->first_point).fail(text);
  if (!fault->parameter) root.fail("forbid: " + fault->text);
  std::ranges::find(entries, *fault->parameter, &Field::key)->fail(text);
}

}  // namespace

void read_space(const Field& root, Search& search) {
  const std::optional<Field> field = root.find("space");
  const std::vector<Field> entries = field ? field->entries() : std::vector<Field>();
  if (field) field->blamed([&] { tune::detail::check_num_parameters(entries.size()); });
  const Parameters parameters(entries);
  // Domains first, since a condition or a point can only be read against a valid domain.
  for (const Field& entry : entries) {
    const Domain& domain = parameters.domain(entry.key(), entry);
    if (!domain.fallback()) check(root, {{entry.key(), domain}}, {entry}, {});
  }
  tune::Space& space = search.space;
  for (const Field& entry : entries) {
    Domain domain = parameters.domain(entry.key(), entry);
    if (const auto when = entry.is_map() ? entry.find("when") : std::nullopt) {
      domain = parameters.with_when(std::move(domain), *when);
    }
    space.add(entry.key(), std::move(domain));
  }
  for (const Field& ban : items_under(root, "forbid"))
    space.forbid(parameters.expression(ban, ExpressionUse::forbid));
  const std::vector<Field> points = items_under(root, "try_first");
  for (const Field& point : points) space.try_first(parameters.point(point));
  check(root, space, entries, points);
  if (const auto baseline = root.find("baseline")) {
    const Params point = parameters.point(*baseline);
    search.options.baseline =
        baseline->blamed([&] { return tune::detail::checked_baseline(space, point); });
  }
  search.spec.spellings = parameters.spellings();
}

}  // namespace tuned::config
