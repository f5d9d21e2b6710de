#include "runtime/node/worker_environment.hpp"

#include <algorithm>
#include <cstdint>
#include <set>
#include <sstream>

#include "runtime/client/environment.hpp"

namespace tuned::runtime {
namespace {

bool is_ours(const std::string& name) { return name.starts_with("TUNED_"); }

void overlay(Variables& variables, const Variables& layer) {
  for (const auto& [name, value] : layer) variables[name] = value;
}

/// Empty entries go too: they would stand for the working directory, which is another one here.
std::string join_folders(const std::string& front, const std::string& back) {
  std::istringstream entries(front + ':' + back);
  std::set<std::string> seen;
  std::string joined;
  for (std::string entry; std::getline(entries, entry, ':');) {
    if (entry.empty() || !seen.insert(entry).second) continue;
    if (!joined.empty()) joined += ':';
    joined += entry;
  }
  return joined;
}

}  // namespace

Variables visible_variables(const Variables& node, const std::vector<std::string>& hide_patterns) {
  Variables visible = node;
  std::erase_if(visible, [&](const auto& variable) {
    return is_ours(variable.first) || matches(variable.first, hide_patterns);
  });
  return visible;
}

std::vector<std::string> default_hidden() {
  return {"*[Tt][Oo][Kk][Ee][Nn]*", "*[Ss][Ee][Cc][Rr][Ee][Tt]*",
          "*[Pp][Aa][Ss][Ss][Ww][Oo][Rr][Dd]*", "*[Kk][Ee][Yy]*"};
}

Variables host_variables(const Variables& variables) {
  Variables kept = variables;
  std::erase_if(kept, [](const auto& variable) {
    const auto& name = variable.first;
    return is_ours(name) || (name != "PATH" && !is_host_variable(name));
  });
  return kept;
}

Variables compose(const EnvironmentLayers& layers) {
  Variables variables = layers.node;
  overlay(variables, layers.inherited);
  for (const char* name : {"PATH", "LD_LIBRARY_PATH"}) {
    if (layers.inherited.contains(name) && layers.node.contains(name)) {
      variables[name] = join_folders(layers.inherited.at(name), layers.node.at(name));
    }
  }
  for (const auto* layer : {&layers.declared, &layers.defaults, &layers.vars, &layers.runtime}) {
    overlay(variables, *layer);
  }
  const auto threads = static_cast<std::int64_t>(std::max(1.0, layers.cpus));
  variables.emplace("OMP_NUM_THREADS", std::to_string(threads));
  return variables;
}

}  // namespace tuned::runtime
