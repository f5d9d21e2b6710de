#include "runtime/node/host/hardware.hpp"

#include <gmock/gmock.h>
#include <sched.h>

#include <fstream>

#include "tests/support/process.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t mib = 1U << 20U;

class Limits : public ::testing::Test {
 protected:
  void write(const fs::path& path, const std::string& text) {
    fs::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << text << '\n';
  }

  void expect(double cpus, std::uint64_t memory_mib, const Variables& variables = {}) {
    const Hardware left = within_limits({64, 65536 * mib}, root_.path(), variables);
    EXPECT_EQ(left.cpus, cpus);
    EXPECT_EQ(left.memory_bytes, memory_mib * mib);
  }

  testing::TemporaryFolder root_;
};

TEST_F(Limits, TheTightestAncestorCountsInCgroupV2) {
  write("proc/self/mountinfo", "30 25 0:26 / /sys/my\\040groups rw shared:4 - cgroup2 none rw");
  write("proc/self/cgroup", "0::/slice/job:1");
  write("sys/my groups/slice/job:1/cpu.max", "max 100000");
  write("sys/my groups/slice/job:1/memory.max", "max");
  expect(64, 65536);
  write("sys/my groups/slice/cpu.max", "150000 100000");
  write("sys/my groups/slice/memory.max", std::to_string(512 * mib));
  write("sys/my groups/other/cpu.max", "10000 100000");
  expect(1.5, 512);
  write("sys/my groups/slice/job:1/memory.high", std::to_string(256 * mib));
  expect(1.5, 256);
}

TEST_F(Limits, AContainerThatSeesOnlyItsOwnCgroupV1IsLimited) {
  write("proc/self/mountinfo",
        "1 2 0:3 /docker/abc /sys/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
        "1 2 0:4 /docker/abc /sys/memory rw - cgroup cgroup rw,memory\n"
        "1 2 0:4 /docker/other /sys/other rw - cgroup cgroup rw,memory");
  write("proc/self/cgroup", "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/");
  write("sys/cpu/cpu.cfs_period_us", "100000");
  write("sys/cpu/cpu.cfs_quota_us", "-1");
  write("sys/memory/memory.limit_in_bytes", "9223372036854771712");
  write("sys/other/memory.limit_in_bytes", "4096");
  expect(64, 65536);
  write("sys/cpu/cpu.cfs_quota_us", "200000");
  write("sys/memory/memory.limit_in_bytes", std::to_string(100 * mib));
  expect(2, 100);
}

TEST_F(Limits, ASlurmAllocationCounts) {
  expect(8, 4000, {{"SLURM_CPUS_ON_NODE", "8"}, {"SLURM_MEM_PER_NODE", "4000"}});
  expect(8, 800, {{"SLURM_CPUS_ON_NODE", "8"}, {"SLURM_MEM_PER_CPU", "100"}});
  expect(2, 200,
         {{"SLURM_CPUS_ON_NODE", "8"}, {"SLURM_CPUS_PER_TASK", "2"}, {"SLURM_MEM_PER_CPU", "100"}});
}

TEST_F(Limits, NonsenseLimitsNothing) {
  write("proc/self/mountinfo", " - cgroup\n1 2 3 \\ \\04 rw - cgroup2");
  write("proc/self/cgroup", "0::\nnonsense");
  expect(64, 65536,
         {{"SLURM_CPUS_ON_NODE", "many"},
          {"SLURM_CPUS_PER_TASK", "-1"},
          {"SLURM_MEM_PER_NODE", "0"},
          {"SLURM_MEM_PER_CPU", "17592186044416"}});
}

// The tests below run this one again under a limit, and read what it prints.
TEST(Hardware, HasCpusMemoryAndLabels) {
  const Hardware hardware = detect_hardware();
  EXPECT_GT(hardware.cpus, 0);
  EXPECT_GT(hardware.memory_bytes, 16 * mib);
  EXPECT_EQ(hardware.labels.at("arch") + '\n', testing::run({"uname", "-m"}).out);
  if (hardware.labels.at("arch") == "x86_64") {
    EXPECT_THAT(hardware.labels.at("cpu.level"), ::testing::MatchesRegex("x86-64-v[1-4]"));
  }
  std::cout << "cpus=" << hardware.cpus << " memory=" << hardware.memory_bytes << '\n';
}

std::string detect_under(std::vector<std::string> command) {
  command.push_back(fs::read_symlink("/proc/self/exe"));
  command.emplace_back("--gtest_filter=Hardware.HasCpusMemoryAndLabels");
  return testing::run(command).out;
}

TEST(Hardware, UnderTasksetOnlyThoseCpusAreOffered) {
  if (detect_hardware().cpus <= 1) GTEST_SKIP() << "this host offers only one CPU anyway";
  EXPECT_THAT(detect_under({"taskset", "-c", std::to_string(::sched_getcpu())}),
              ::testing::HasSubstr("cpus=1 "));
}

/// A new cgroup below this process's own, with a limit. Nothing where none can be made.
std::string detect_in_cgroup(const std::string& controller, const std::string& v1_file,
                             const std::string& v2_file, std::uint64_t limit) {
  std::ifstream memberships("/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    const bool is_v2 = line.starts_with("0::");
    if (!is_v2 && line.find(':' + controller + ':') == std::string::npos &&
        line.find(':' + controller + ',') == std::string::npos) {
      continue;
    }
    const fs::path group = "/sys/fs/cgroup/" + (is_v2 ? "" : controller) +
                           line.substr(line.find('/')) + "/tuned-test-" +
                           std::to_string(::getpid());
    std::error_code error;
    if (!fs::exists(group.parent_path() / "cgroup.procs") || !fs::create_directory(group, error))
      continue;
    std::string output;
    if (std::ofstream(group / (is_v2 ? v2_file : v1_file)) << limit << std::flush) {
      output = detect_under({"sh", "-c", R"(echo $$ > "$0" && exec "$@")", group / "cgroup.procs"});
    }
    fs::remove(group, error);
    return output;
  }
  return "";
}

TEST(Hardware, InARealCgroupOnlyItsCpuQuotaIsOffered) {
  const std::string output = detect_in_cgroup("cpu", "cpu.cfs_quota_us", "cpu.max", 50000);
  if (output.empty()) GTEST_SKIP() << "no cgroup with a CPU limit can be made here";
  EXPECT_THAT(output, ::testing::HasSubstr("cpus=0.5 "));
}

TEST(Hardware, InARealCgroupOnlyItsMemoryIsOffered) {
  const std::string output =
      detect_in_cgroup("memory", "memory.limit_in_bytes", "memory.max", 256 * mib);
  if (output.empty()) GTEST_SKIP() << "no cgroup with a memory limit can be made here";
  EXPECT_THAT(output, ::testing::HasSubstr("memory=" + std::to_string(256 * mib) + '\n'));
}

}  // namespace
}  // namespace tuned::runtime
