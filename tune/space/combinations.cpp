#include "tune/space/combinations.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <unordered_set>

#include "tune/space/allowed_points.hpp"
#include "tune/space/conditions.hpp"

namespace tuned::tune::detail {
namespace {

Domain without_repeats(const Domain& domain) {
  if (domain.kind() != Domain::Kind::choice) return domain;
  std::unordered_set<std::string> seen;
  std::vector<Value> values;
  for (const Value& value : domain.values()) {
    if (seen.insert(key_of(value)).second) values.push_back(value);
  }
  return choice(std::move(values));
}

}  // namespace

std::uint64_t saturated_product(std::uint64_t left, std::uint64_t right) {
  constexpr std::uint64_t most = std::numeric_limits<std::uint64_t>::max();
  return right != 0 && left > most / right ? most : left * right;
}

std::string key_of(const Value& value) {
  const std::string text = value.text();
  return fmt::format("{}{}:{}", static_cast<int>(value.kind()), text.size(), text);
}

std::string key_of(const Params& params) {
  std::string key;
  for (const auto& [name, value] : params) key += key_of(name) + key_of(value);
  return key;
}

Combinations Combinations::of_grids(const Space& space) {
  std::vector<Space::Entry> domains;
  for (const Space::Entry& entry : space) {
    if (entry.second.kind() == Domain::Kind::grid) domains.push_back(entry);
  }
  return {space, std::move(domains), space.forbids_any() ? max_sifted_grid : max_sifted};
}

Combinations Combinations::of_countables(const Space& space) {
  std::vector<Space::Entry> domains;
  for (const auto& [name, domain] : space) {
    if (domain.kind() != Domain::Kind::grid && domain.size()) {
      domains.emplace_back(name, without_repeats(domain));
    }
  }
  return {space, std::move(domains), max_sifted};
}

Combinations Combinations::of_sweep(const Space& space) {
  std::vector<Space::Entry> domains;
  for (const auto& [name, domain] : space) {
    if (domain.size()) domains.emplace_back(name, without_repeats(domain));
  }
  return {space, std::move(domains), max_sifted_grid};
}

Combinations::Combinations(const Space& space, std::vector<Space::Entry> domains,
                           std::uint64_t most_sifted)
    : domains_(std::move(domains)) {
  std::ranges::sort(domains_, std::greater{},
                    &Space::Entry::first);  // The last name turns fastest.
  for (const auto& entry : domains_) {
    size_ = saturated_product(size_, entry.second.size().value_or(1));
  }
  if (size_ <= most_sifted && (space.forbids_any() || has_conditions(space))) sift(space);
}

void Combinations::sift(const Space& space) {
  std::unordered_set<std::string> seen;
  std::vector<std::uint64_t> kept;
  AllowedPoints allowed(space, at(0));
  const bool may_repeat = has_conditions(space);
  for (std::uint64_t index = 0; index < size_; ++index) {
    const Params combination = at(index);
    if (allowed.exist(combination, size_) &&
        (!may_repeat || seen.insert(key_of(settled(space, combination))).second)) {
      kept.push_back(index);
    }
  }
  if (kept.empty()) {
    throw Error(ErrorCode::invalid_argument,
                "all of the space is forbidden, or too much to draw from. Forbid less, or narrow "
                "the domains instead.");
  }
  kept_ = std::move(kept);
  size_ = kept_.size();
}

Params Combinations::at(std::uint64_t index) const {
  if (!kept_.empty()) index = kept_[index % size_];
  std::vector<Params::Entry> entries;
  entries.reserve(domains_.size());
  for (const auto& [name, domain] : domains_) {
    const std::uint64_t size = domain.size().value_or(1);
    entries.emplace_back(name, domain.at(index % size));
    index /= size;
  }
  Params params;  // A large one fills quickly only in the order of its names.
  for (; !entries.empty(); entries.pop_back()) {
    params.set(std::move(entries.back().first), std::move(entries.back().second));
  }
  return params;
}

}  // namespace tuned::tune::detail
