#include "runtime/node/host/gpus.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <sstream>
#include <utility>

#include "runtime/base/child/command.hpp"
#include "runtime/base/child/own_programs.hpp"
#include "runtime/base/log.hpp"
#include "runtime/env/worker_environment.hpp"
#include "runtime/extension/environment.hpp"
#include "runtime/node/host/gpu_finder.hpp"
#include "runtime/node/host/node_options.hpp"

namespace tuned::runtime {
namespace {

constexpr std::chrono::seconds patience_with_the_driver{30};
constexpr unsigned max_gpus = 1024;

/// Whether it has the form of an index or of a UUID.
bool is_identifier(const std::string& entry) {
  return parse_count(entry) || entry.starts_with("GPU-") || entry.starts_with("MIG-");
}

/// As CUDA reads it, the list ends before its first entry that names no device. `identify` gives
/// one text for all the names of a device, and "" for what names none.
template <class Identify>
GpuChoice read_list(const std::string& visible, const Identify& identify) {
  GpuChoice choice;
  std::set<std::string> seen;
  std::istringstream list(visible);
  for (std::string entry; std::getline(list, entry, ',');) {
    entry.erase(0, entry.find_first_not_of(' '));
    entry.erase(entry.find_last_not_of(' ') + 1);
    if (!is_identifier(entry)) break;  // Such as -1, the usual way to end the list.
    const std::string device = identify(entry);
    if (device.empty() || !seen.insert(device).second) {
      choice.warning = fmt::format("entry {} of {} names {}, so the list ends before it.",
                                   choice.devices.size() + 1, gpu_variable,
                                   device.empty() ? "no single usable GPU" : "a GPU again");
      break;
    }
    choice.devices.push_back(entry);
  }
  return choice;
}

std::string identify_among(const std::vector<Gpu>& found, const std::string& entry) {
  if (const std::optional<unsigned> index = parse_count(entry)) {
    return *index < found.size() ? found[*index].uuid : "";
  }
  std::vector<std::string> fitting;
  for (const Gpu& gpu : found) {
    if (gpu.uuid.starts_with(entry)) fitting.push_back(gpu.uuid);
    for (const std::string& partition : gpu.partitions) {
      if (partition.starts_with(entry)) fitting.push_back(partition);
    }
    // MIG-GPU-UUID/INSTANCE/INSTANCE, the older form, whose numbers are not checked.
    if (gpu.is_partitioned && entry.starts_with("MIG-" + gpu.uuid + '/')) return entry;
  }
  return fitting.size() == 1 ? fitting.front() : "";
}

/// Asks NVML in a child process, in case the driver hangs, crashes or starts threads.
std::vector<Gpu> find_gpus() {
  void* library = ::dlopen(nvml_library, RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) {
    ::dlerror();  // Clears the error, which the user's program would otherwise see.
    return {};
  }
  ::dlclose(library);
  CommandResult result;
  try {
    result = run_command({.words = {own_program("gpus")}, .time_limit = patience_with_the_driver});
  } catch (const Error& error) {
    result.errors = error.what();
  }
  std::vector<Gpu> found;
  std::istringstream lines(result.output);
  // Judge success by the last line: a program that ignores SIGCHLD gets no exit status.
  for (std::string line; std::getline(lines, line);) {
    if (line == end_of_gpus) return found;
    Gpu& gpu = found.emplace_back();
    std::istringstream words(line);
    words >> gpu.uuid >> gpu.is_partitioned;
    for (std::string partition; words >> partition;) gpu.partitions.push_back(partition);
  }
  log().warn(
      "no GPU is offered, since asking NVML failed: {}. Declare their number with --gpus, or "
      "with TUNED_GPUS for a private cluster.",
      result.errors.empty() ? "the program that asks it " + result.fault : result.errors);
  return {};
}

}  // namespace

GpuChoice choose_found(const std::vector<Gpu>& found, const std::optional<std::string>& visible) {
  if (visible) {
    return read_list(*visible, [&found](const auto& name) { return identify_among(found, name); });
  }
  // CUDA may number the devices in another order, but unless one is left out the set is the same.
  const bool has_all = std::ranges::none_of(
      found, [](const Gpu& gpu) { return gpu.uuid.empty() || gpu.is_partitioned; });
  GpuChoice choice;
  for (const Gpu& gpu : found) {
    if (gpu.is_partitioned) {
      choice.devices.insert(choice.devices.end(), gpu.partitions.begin(), gpu.partitions.end());
    } else if (!gpu.uuid.empty()) {
      choice.devices.push_back(has_all ? std::to_string(choice.devices.size()) : gpu.uuid);
    }
  }
  return choice;
}

GpuChoice choose_declared(unsigned count, const std::optional<std::string>& visible) {
  if (count > max_gpus) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("a node can offer up to {} GPUs (--gpus), not {}.", max_gpus, count));
  }
  GpuChoice choice;
  if (!visible) {
    for (unsigned i = 0; i < count; ++i) choice.devices.push_back(std::to_string(i));
    return choice;
  }
  choice.devices = read_list(*visible, std::identity()).devices;
  if (choice.devices.size() < count) {
    choice.warning = fmt::format("{} GPUs are declared, but {} allows {}, so no more are offered.",
                                 count, gpu_variable, choice.devices.size());
  } else {
    choice.devices.resize(count);
  }
  return choice;
}

void offer_gpus(NodeOptions& node, std::optional<unsigned> declared, const Variables& own) {
  std::optional<std::string> visible;
  for (const Variables* layer : {&own, &std::as_const(node.declared)}) {
    if (layer->contains(gpu_variable)) visible = layer->at(gpu_variable);
  }
  const bool shows_none = visible && read_list(*visible, std::identity()).devices.empty();
  GpuChoice choice;
  if (declared) {
    choice = choose_declared(*declared, visible);
  } else if (const std::vector<Gpu> found = shows_none ? std::vector<Gpu>() : find_gpus();
             !found.empty()) {
    choice = choose_found(found, visible);
  } else if (!visible) {
    return;
  }
  if (!choice.warning.empty()) log().warn("{}", choice.warning);
  node.total.gpus = std::ssize(choice.devices) * Amounts::one;
  node.environment[offered_gpus_variable] = fmt::format("{}", fmt::join(choice.devices, ","));
}

}  // namespace tuned::runtime
