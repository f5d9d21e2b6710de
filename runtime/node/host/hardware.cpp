#include "runtime/node/host/hardware.hpp"

#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "runtime/extension/environment.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;
using HostLimit = std::optional<std::uint64_t>;

/// Nothing for "max", -1 and 0, which all mean that there is no limit.
HostLimit parse_limit(std::string_view text) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || number == 0) return {};
  return number;
}

HostLimit read_limit(std::istream& stream) {
  std::string word;
  stream >> word;
  return parse_limit(word);
}

HostLimit read_limit(const fs::path& file) {
  std::ifstream stream(file);
  return read_limit(stream);
}

void limit_cpus(Hardware& hardware, HostLimit quota, HostLimit period = 1) {
  if (!quota || !period) return;
  const double cpus = static_cast<double>(*quota) / static_cast<double>(*period);
  hardware.cpus = std::min(hardware.cpus, cpus);
}

void limit_memory(Hardware& hardware, HostLimit bytes, std::uint64_t times = 1) {
  std::uint64_t total = 0;
  if (!bytes || __builtin_mul_overflow(*bytes, times, &total)) return;
  hardware.memory_bytes = std::min(hardware.memory_bytes, total);
}

bool lists(const std::string& comma_separated, const std::string& word) {
  return (',' + comma_separated + ',').find(',' + word + ',') != std::string::npos;
}

/// The kernel writes a space in a mount's path as \040.
std::string unescape(std::string path) {
  for (auto at = path.find('\\'); at != std::string::npos && at + 4 <= path.size();
       at = path.find('\\', at + 1)) {
    int code = '\\';
    std::from_chars(&path[at + 1], &path[at + 4], code, 8);
    path.replace(at, 4, 1, static_cast<char>(code));
  }
  return path;
}

struct CgroupMount {
  fs::path top;  ///< The cgroup that is mounted at `point`, which in a container is not the root.
  fs::path point;
  bool is_v2 = false;
  std::string options;
};

std::vector<CgroupMount> cgroup_mounts(const fs::path& root) {
  std::vector<CgroupMount> mounts;
  std::ifstream table(root / "proc/self/mountinfo");
  for (std::string line; std::getline(table, line);) {
    const auto separator = line.find(" - cgroup");
    if (separator == std::string::npos) continue;
    std::string skipped;
    std::string top;
    std::string point;
    std::string type;
    std::string options;
    std::istringstream(line) >> skipped >> skipped >> skipped >> top >> point;
    std::istringstream(line.substr(separator)) >> skipped >> type >> skipped >> options;
    mounts.push_back({unescape(top), root / fs::path(unescape(point)).relative_path(),
                      type == "cgroup2", options});
  }
  return mounts;
}

/// The folders of `group` and of those of its ancestors that `mount` shows.
std::vector<fs::path> lineage(const CgroupMount& mount, const fs::path& group) {
  std::vector<fs::path> folders;
  for (const auto& part : group.lexically_relative(mount.top)) {
    if (part == "..") return {};
    if (folders.empty()) folders.push_back(mount.point);
    if (part != ".") folders.push_back(folders.back() / part);
  }
  return folders;
}

void apply_cgroup(Hardware& hardware, const fs::path& folder, const std::string& controllers) {
  if (controllers.empty()) {
    std::ifstream cpu(folder / "cpu.max");
    const HostLimit quota = read_limit(cpu);
    limit_cpus(hardware, quota, read_limit(cpu));
    limit_memory(hardware, read_limit(folder / "memory.max"));
    limit_memory(hardware, read_limit(folder / "memory.high"));
  }
  if (lists(controllers, "cpu")) {
    limit_cpus(hardware, read_limit(folder / "cpu.cfs_quota_us"),
               read_limit(folder / "cpu.cfs_period_us"));
  }
  if (lists(controllers, "memory")) {
    limit_memory(hardware, read_limit(folder / "memory.limit_in_bytes"));
  }
}

void apply_cgroups(Hardware& hardware, const fs::path& root) {
  const auto mounts = cgroup_mounts(root);
  std::ifstream memberships(root / "proc/self/cgroup");
  std::string number;
  std::string controllers;  // Empty for version 2.
  std::string group;
  while (std::getline(memberships, number, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, group)) {
    for (const auto& mount : mounts) {
      if (mount.is_v2 ? !controllers.empty() : !lists(mount.options, controllers)) continue;
      for (const auto& folder : lineage(mount, group)) apply_cgroup(hardware, folder, controllers);
    }
  }
}

void apply_slurm(Hardware& hardware, const Variables& variables) {
  const auto get = [&](const char* name) {
    const auto found = variables.find(name);
    return found == variables.end() ? HostLimit() : parse_limit(found->second);
  };
  const HostLimit on_node = get("SLURM_CPUS_ON_NODE");
  const HostLimit per_task = get("SLURM_CPUS_PER_TASK");
  limit_cpus(hardware, on_node);
  limit_cpus(hardware, per_task);

  constexpr std::uint64_t mebibyte = 1U << 20U;
  const std::uint64_t allocated = per_task.value_or(on_node.value_or(1));
  limit_memory(hardware, get("SLURM_MEM_PER_NODE"), mebibyte);
  limit_memory(hardware, get("SLURM_MEM_PER_CPU"), allocated * mebibyte);
}

double allowed_cpus() {
  std::vector<cpu_set_t> mask(16);  // One set holds only 1,024.
  const std::size_t bytes = mask.size() * sizeof(cpu_set_t);
  if (::sched_getaffinity(0, bytes, mask.data()) == 0) return CPU_COUNT_S(bytes, mask.data());
  return static_cast<double>(std::max(1L, ::sysconf(_SC_NPROCESSORS_ONLN)));
}

#if defined(__x86_64__)
/// The x86-64 level, judged by those of its features that both GCC and Clang can test.
int x86_level() {
  __builtin_cpu_init();
  const bool v2 = __builtin_cpu_supports("ssse3") && __builtin_cpu_supports("sse4.1") &&
                  __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("popcnt");
  if (!v2) return 1;
  const bool v3 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                  __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  if (!v3) return 2;
  const bool v4 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512vl");
  return v4 ? 4 : 3;
}
#endif

Variables host_labels() {
  Variables labels;
  if (utsname names{}; ::uname(&names) == 0) labels["arch"] = names.machine;
#if defined(__x86_64__)
  labels["cpu.level"] = "x86-64-v" + std::to_string(x86_level());
#endif
  return labels;
}

}  // namespace

Hardware within_limits(Hardware host, const fs::path& root, const Variables& variables) {
  apply_cgroups(host, root);
  apply_slurm(host, variables);
  return host;
}

Hardware detect_hardware() {
  const auto memory_bytes = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES)) *
                            static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
  return within_limits({allowed_cpus(), memory_bytes, host_labels()}, "/", current_variables());
}

}  // namespace tuned::runtime
