#include "tune/storage/database/identity.hpp"

#include <fmt/format.h>

#include <map>

#include "tune/proto/words.hpp"
#include "tune/storage/database/goals_json.hpp"
#include "tune/storage/database/json.hpp"

namespace tuned::tune::detail {
namespace {

std::string changed(std::string_view what, std::string_view before, std::string_view now) {
  if (before == now) return {};
  return fmt::format("{} was {:.300}, and is now {:.300}", what, before, now);
}

}  // namespace

proto::Identity identity_of(const Setup& setup) {
  proto::Identity identity;
  identity.set_metric(setup.metric);
  identity.set_maximize(setup.mode == Mode::max);
  identity.set_score(static_cast<int>(setup.score));
  identity.set_objectives(objectives_json(setup.objectives));
  identity.set_constraints(constraints_json(setup.constraints));
  for (const auto& [name, domain] : setup.space) {
    proto::Identity::Domain& added = *identity.add_space();
    added.set_name(name);
    added.set_definition(exact_json(domain));
  }
  return identity;
}

Setup ranking_of(const proto::Identity& identity) {
  return {.metric = identity.metric(),
          .mode = identity.maximize() ? Mode::max : Mode::min,
          .score = static_cast<Score>(identity.score()),
          .objectives = parse_objectives(identity.objectives()),
          .constraints = parse_constraints(identity.constraints())};
}

std::string space_difference(const proto::Identity& recorded, const proto::Identity& wanted) {
  std::map<std::string, std::pair<std::string, std::string>> domains;
  for (const auto& domain : recorded.space())
    domains[domain.name()] = {domain.definition(), "absent"};
  for (const auto& domain : wanted.space()) {
    domains.try_emplace(domain.name(), "absent", "").first->second.second = domain.definition();
  }
  for (const auto& [name, both] : domains) {
    if (both.first != both.second) return changed("space." + name, both.first, both.second);
  }
  return {};
}

std::string data_difference(const proto::Identity& recorded, const proto::Identity& wanted) {
  if (recorded.shared_hashes_size() != wanted.shared_hashes_size()) {
    return changed("the number of values in its shared data",
                   std::to_string(recorded.shared_hashes_size()),
                   std::to_string(wanted.shared_hashes_size()));
  }
  for (int index = 0; index < wanted.shared_hashes_size(); ++index) {
    if (recorded.shared_hashes(index) == wanted.shared_hashes(index)) continue;
    const bool has_name = index < wanted.shared_names_size() && !wanted.shared_names(index).empty();
    return has_name ? fmt::format("its {} are not the same", wanted.shared_names(index))
                    : fmt::format("value {} of its shared data is not the same", index + 1);
  }
  return {};
}

std::string difference(const proto::Identity& recorded, const proto::Identity& wanted) {
  const auto mode = [](const proto::Identity& each) { return each.maximize() ? "max" : "min"; };
  const auto score = [](const proto::Identity& each) {
    return score_name(static_cast<Score>(each.score()));
  };
  for (const std::string& found :
       {changed("its metric", recorded.metric(), wanted.metric()),
        changed("its mode", mode(recorded), mode(wanted)),
        changed("its score", score(recorded), score(wanted)), data_difference(recorded, wanted)}) {
    if (!found.empty()) return found;
  }
  return {};
}

}  // namespace tuned::tune::detail
