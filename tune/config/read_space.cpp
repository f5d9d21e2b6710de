#include <fmt/core.h>
#include <re2/re2.h>

#include <cmath>

#include "runtime/base/text.hpp"
#include "runtime/config/quantities.hpp"
#include "tune/config/search_file.hpp"
#include "tune/config/values.hpp"
#include "tune/experiment/input.hpp"
#include "tune/space/check.hpp"
#include "tune/space/conditions.hpp"

namespace tuned::config {
namespace {

using tune::Condition;
using tune::Domain;
using tune::Params;
using Ban = std::function<bool(const Params&)>;

bool has_only_whole_reals(const Domain& domain) {
  const auto is_whole = [&domain](std::uint64_t index) {
    const double value = domain.at(index).as<double>().value_or(0);
    return value == std::floor(value);
  };
  const std::optional<std::uint64_t> size = domain.size();
  return domain.kind() == Domain::Kind::real && size && is_whole(0) && (size == 1U || is_whole(1));
}

/// The parameters' domains without their conditions, which are read against these.
class Parameters {
 public:
  explicit Parameters(const std::vector<Field>& entries) {
    for (const Field& entry : entries) {
      plain_.add(entry.key(), read_domain(entry, listed_[entry.key()]));
      names_.push_back(entry.key());
    }
    for (const auto& [name, domain] : plain_) domains_[name] = &domain;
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

  [[nodiscard]] std::vector<Condition> conditions(const Field& field) const {
    std::vector<Condition> conditions;
    for (const Field& entry : field.entries()) {
      const Domain& parent = domain(entry.key(), entry);
      conditions.push_back({entry.key(), values_in(entry, parent, listed_.at(entry.key()))});
    }
    if (conditions.empty()) field.refuse("parameters and their values, such as {kernel: 1}");
    return conditions;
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
  tune::Space plain_;
  Names names_;
  std::map<std::string, const Domain*> domains_;
  std::map<std::string, Listed> listed_;
};

/// Such as "low >= high" or "depth > 3".
Ban read_comparison(const Field& field, const Parameters& parameters) {
  static const RE2 comparison(R"(\s*([^<>=!]*?)\s*([<>]=?|[=!]=)\s*([^<>=!]*?)\s*)");
  std::array<std::string, 2> sides;
  std::string sign;
  if (!RE2::FullMatch(field.text(), comparison, &sides.front(), &sign, &sides.back())) {
    field.refuse("values such as {kernel: 1, degree: [4, 5]}, or a comparison such as low > high");
  }
  std::array<std::optional<double>, 2> numbers;
  bool compares_texts = false;
  for (std::size_t at = 0; at < sides.size(); ++at) {
    if (!parameters.has(sides[at])) numbers[at] = parse_real(sides[at]);
    if (numbers[at]) continue;
    for (const tune::Value& value : parameters.domain(sides[at], field).values()) {
      compares_texts = compares_texts || (!value.as<double>() && !parse_real(value.text()));
    }
  }
  if (compares_texts && sign.front() != '=' && sign.front() != '!')
    field.fail("only numbers have an order.");
  return [=](const Params& params) {
    std::array<tune::Value, 2> values;
    for (std::size_t at = 0; at < sides.size(); ++at) {
      if (!numbers[at] && !params.contains(sides[at])) return false;
      values[at] = numbers[at] ? *numbers[at] : params.at(sides[at]);
      if (const auto number = parse_real(values[at].text())) values[at] = *number;
    }
    if (values[0] == values[1]) return sign.back() == '=' && sign != "!=";
    return sign == "!=" ||
           sign.front() == (values[0].as<double>() < values[1].as<double>() ? '<' : '>');
  };
}

Ban read_ban(const Field& field, const Parameters& parameters) {
  if (!field.is_map()) return read_comparison(field, parameters);
  return [conditions = parameters.conditions(field)](const Params& params) {
    return std::ranges::all_of(conditions, [&params](const Condition& each) {
      return params.contains(each.name) && tune::detail::admits(each.values, params.at(each.name));
    });
  };
}

std::vector<Field> items_under(const Field& root, const char* key) {
  const std::optional<Field> field = root.find(key);
  return field ? field->items() : std::vector<Field>();
}

void check(const tune::Space& space, const std::vector<Field>& entries,
           const std::vector<Field>& points) {
  const std::optional<tune::detail::SpaceFault> fault = tune::detail::find_fault(space);
  if (!fault) return;
  // The library writes a range as uniform(1, 2).
  static const RE2 call(R"((\w+)\(([^()]*)\))");
  std::string text = fault->text;
  RE2::GlobalReplace(&text, call, R"(\1: [\2])");
  if (fault->first_point) points.at(*fault->first_point).fail(text);
  std::ranges::find(entries, fault->parameter, &Field::key)->fail(text);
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
    if (!domain.fallback()) check({{entry.key(), domain}}, {entry}, {});
  }
  tune::Space& space = search.space;
  for (const Field& entry : entries) {
    Domain domain = parameters.domain(entry.key(), entry);
    if (const auto when = entry.is_map() ? entry.find("when") : std::nullopt) {
      for (auto& [name, values] : parameters.conditions(*when))
        domain = domain.when(name, std::move(values));
    }
    space.add(entry.key(), std::move(domain));
  }
  for (const Field& ban : items_under(root, "forbid")) space.forbid(read_ban(ban, parameters));
  const std::vector<Field> points = items_under(root, "try_first");
  for (const Field& point : points) space.try_first(parameters.point(point));
  check(space, entries, points);
  if (const auto baseline = root.find("baseline")) {
    const Params point = parameters.point(*baseline);
    search.options.baseline =
        baseline->blamed([&] { return tune::detail::checked_baseline(space, point); });
  }
  search.spec.spellings = parameters.spellings();
}

}  // namespace tuned::config
