#include "tune/storage/database/goals_json.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <tuned/error.hpp>

#include "tune/search/pareto/goals.hpp"

namespace tuned::tune::detail {

std::string objectives_json(const std::vector<Objective>& objectives) {
  nlohmann::json list;
  for (const auto& [metric, mode] : objectives)
    list.push_back({{"metric", metric}, {"mode", mode == Mode::max ? "max" : "min"}});
  return list.empty() ? "" : list.dump();
}

std::string constraints_json(const std::vector<Constraint>& constraints) {
  nlohmann::json list;
  for (const auto& [metric, relation, bound] : constraints) {
    const std::string_view sign = relation_signs.at(static_cast<std::size_t>(relation));
    list.push_back({{"metric", metric}, {"relation", sign}, {"bound", bound}});
  }
  return list.empty() ? "" : list.dump();
}

std::vector<Objective> parse_objectives(const std::string& json) {
  std::vector<Objective> objectives;
  for (const auto& item : nlohmann::json::parse(json.empty() ? "[]" : json))
    objectives.push_back({item.at("metric"), item.at("mode") == "max" ? Mode::max : Mode::min});
  return objectives;
}

std::vector<Constraint> parse_constraints(const std::string& json) {
  std::vector<Constraint> constraints;
  for (const auto& item : nlohmann::json::parse(json.empty() ? "[]" : json)) {
    const auto* sign = std::ranges::find(relation_signs, item.at("relation").get<std::string>());
    if (sign == relation_signs.end())
      throw Error(ErrorCode::invalid_argument, "the record has a constraint of an unknown kind.");
    constraints.push_back({item.at("metric"), static_cast<Relation>(sign - relation_signs.begin()),
                           item.at("bound")});
  }
  return constraints;
}

}  // namespace tuned::tune::detail
