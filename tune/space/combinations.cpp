#include "tune/space/combinations.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <unordered_set>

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

Combinations Combinations::of_grids(const Space& space) {
  std::vector<Space::Entry> domains;
  for (const Space::Entry& entry : space) {
    if (entry.second.kind() == Domain::Kind::grid) domains.push_back(entry);
  }
  return Combinations(std::move(domains));
}

Combinations Combinations::of_countables(const Space& space) {
  std::vector<Space::Entry> domains;
  for (const auto& [name, domain] : space) {
    if (domain.kind() != Domain::Kind::grid && domain.size()) {
      domains.emplace_back(name, without_repeats(domain));
    }
  }
  return Combinations(std::move(domains));
}

Combinations::Combinations(std::vector<Space::Entry> domains) : domains_(std::move(domains)) {
  std::ranges::sort(domains_, std::greater{},
                    &Space::Entry::first);  // The last name turns fastest.
  for (const auto& entry : domains_) {
    size_ = saturated_product(size_, entry.second.size().value_or(1));
  }
}

Params Combinations::at(std::uint64_t index) const {
  Params params;
  for (const auto& [name, domain] : domains_) {
    const std::uint64_t size = domain.size().value_or(1);
    params.set(name, domain.at(index % size));
    index /= size;
  }
  return params;
}

}  // namespace tuned::tune::detail
