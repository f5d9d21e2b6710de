#include <fmt/format.h>

#include <algorithm>
#include <tuned/tune/space.hpp>

namespace tuned::tune {

Space& Space::add(std::string name, Domain domain) {
  entries_.emplace_back(std::move(name), std::move(domain));
  return *this;
}

Params Space::from_unit(std::span<const double> units) const {
  if (units.size() != size()) {
    throw Error(
        ErrorCode::invalid_argument,
        fmt::format("the space has {} parameters, but got {} units.", size(), units.size()));
  }
  Params params;
  auto unit = units.begin();
  for (const auto& [name, domain] : entries_) params.set(name, domain.from_unit(*unit++));
  return params;
}

std::vector<double> Space::to_unit(const Params& params) const {
  std::vector<double> units;
  units.reserve(size());
  for (const auto& [name, domain] : entries_) units.push_back(domain.to_unit(params.at(name)));
  return units;
}

bool Space::contains(const Params& params) const {
  return params.size() == size() && std::ranges::all_of(entries_, [&](const Entry& entry) {
           return params.contains(entry.first) && entry.second.contains(params.at(entry.first));
         });
}

}  // namespace tuned::tune
