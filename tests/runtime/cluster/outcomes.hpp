#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <string>

namespace tuned::testing {

using States = std::map<std::string, std::string>;

/// By daemon, one member of what `tuned up --json` or `tuned down --json` has printed.
inline States states_in(const std::string& output, const char* member = "state") {
  States states;
  const nlohmann::json outcome = nlohmann::json::parse(output);
  for (const nlohmann::json& node : outcome.at("nodes")) states[node.at("name")] = node.at(member);
  return states;
}

/// By name, the live ones of what `tuned nodes --json` has printed.
inline std::map<std::string, nlohmann::json> live_nodes_in(const std::string& output) {
  std::map<std::string, nlohmann::json> nodes;
  for (const nlohmann::json& node : nlohmann::json::parse(output)) {
    if (node.at("alive")) nodes[node.at("name")] = node;
  }
  return nodes;
}

}  // namespace tuned::testing
