#include "runtime/env/worker_environment.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <set>
#include <sstream>

#include "runtime/extension/environment.hpp"
#include "runtime/proto/amounts.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

constexpr const char* threads_variable = "OMP_NUM_THREADS";

/// By whole names, since a site's own may start like any of them. SLURM_JWT is a password.
constexpr auto public_names = std::to_array<std::string_view>(
    {// The host and the login, where a user's own folders take the place of the owner's.
     "HOST", "HOSTNAME", "HOSTTYPE", "MACHTYPE", "OSTYPE", "SHELL", "TERM", "TZ", "HOME", "USER",
     "USERNAME", "LOGNAME", "TMPDIR", "TMP", "TEMP", "XDG_RUNTIME_DIR", "XDG_CACHE_HOME",
     "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "LANG", "LANGUAGE", "LC_ALL",
     "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_MONETARY", "LC_NUMERIC", "LC_TIME",
     // Its devices.
     offered_gpus_variable, gpu_variable, "CUDA_DEVICE_ORDER", "NVIDIA_VISIBLE_DEVICES",
     "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL",
     // Its Slurm job.
     "SLURM_CLUSTER_NAME", "SLURM_CPUS_ON_NODE", "SLURM_GPUS_ON_NODE", "SLURM_JOB_ID",
     "SLURM_JOB_NODELIST", "SLURM_JOB_PARTITION", "SLURM_MEM_PER_NODE", "SLURMD_NODENAME",
     // Search paths.
     "PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH",
     "CMAKE_PREFIX_PATH", "PKG_CONFIG_PATH", "MANPATH", "MODULEPATH", "XDG_DATA_DIRS", "PYTHONPATH",
     "PYTHONHOME", "VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH", "ROCM_PATH",
     "CLASSPATH", "JAVA_HOME", "PERL5LIB", "R_LIBS"});

bool is_ours(const std::string& name) { return name.starts_with("TUNED_"); }

void overlay(Variables& variables, const Variables& layer) {
  for (const auto& [name, value] : layer) variables[name] = value;
}

/// Joins two search paths. Drops duplicates, and empty entries, which mean the working directory.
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

/// The worker's CUDA_VISIBLE_DEVICES. `order` has indices into the GPUs that the node offers.
std::string visible_gpus(const proto::StartWorker& order, const Variables& node) {
  std::vector<std::string> own;
  if (const auto listed = node.find(offered_gpus_variable); listed != node.end()) {
    std::istringstream list(listed->second);
    for (std::string device; std::getline(list, device, ',');) own.push_back(device);
  }
  std::vector<std::string> devices;
  for (const std::uint32_t index : order.gpus()) {
    if (index < own.size()) devices.push_back(own[index]);
  }
  return fmt::format("{}", fmt::join(devices, ","));
}

}  // namespace

Variables visible_variables(const Variables& node, const std::vector<std::string>& hide_patterns) {
  Variables visible = node;
  std::erase_if(visible, [&](const auto& variable) {
    return is_ours(variable.first) || matches(variable.first, hide_patterns);
  });
  return visible;
}

bool is_public_variable(std::string_view name) {
  return std::ranges::find(public_names, name) != public_names.end();
}

Variables public_variables(const Variables& node) {
  Variables kept = node;
  std::erase_if(kept, [](const auto& variable) { return !is_public_variable(variable.first); });
  return kept;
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

EnvironmentLayers layers_of(const NodeEnvironment& node, const proto::Environment& created,
                            const proto::StartWorker& order) {
  EnvironmentLayers layers{.node = node.own,
                           .inherited = from_proto(created.inherited()),
                           .declared = node.declared,
                           .defaults = from_proto(created.defaults()),
                           .vars = from_proto(created.vars()),
                           .hook = from_proto(order.hook_variables()),
                           .runtime = {{"TUNED_NODE_NAME", node.name}},
                           .cpus = static_cast<double>(order.cpus()) / Amounts::one};
  if (layers.node.erase(offered_gpus_variable) > 0) {
    layers.runtime[gpu_variable] = visible_gpus(order, node.own);
  }
  return layers;
}

Variables compose(const EnvironmentLayers& layers) {
  Variables variables = layers.node;
  overlay(variables, layers.inherited);
  for (const char* name : {"PATH", "LD_LIBRARY_PATH"}) {
    if (layers.inherited.contains(name) && layers.node.contains(name)) {
      variables[name] = join_folders(layers.inherited.at(name), layers.node.at(name));
    }
  }
  for (const auto* layer :
       {&layers.declared, &layers.defaults, &layers.vars, &layers.hook, &layers.runtime}) {
    overlay(variables, *layer);
  }
  const auto threads = static_cast<std::int64_t>(std::max(1.0, layers.cpus));
  variables.emplace(threads_variable, std::to_string(threads));
  return variables;
}

std::map<std::string, EnvLayer> origins(const EnvironmentLayers& layers) {
  std::map<std::string, EnvLayer> last{{threads_variable, EnvLayer::runtime}};
  const auto add = [&last](const Variables& variables, EnvLayer layer) {
    for (const auto& [name, value] : variables) last[name] = layer;
  };
  add(layers.node, EnvLayer::node);
  add(layers.inherited, EnvLayer::inherited);
  add(layers.declared, EnvLayer::declared);
  add(layers.defaults, EnvLayer::name_space);
  add(layers.vars, EnvLayer::vars);
  add(layers.hook, EnvLayer::hook);
  add(layers.runtime, EnvLayer::runtime);
  return last;
}

}  // namespace tuned::runtime
