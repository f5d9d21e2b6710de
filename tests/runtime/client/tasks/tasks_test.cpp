#include <csignal>
#include <numeric>
#include <set>

#include "tests/runtime/client/samples.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;

int lines_in(const fs::path& file) {
  std::ifstream stream(file);
  return static_cast<int>(std::count(std::istreambuf_iterator<char>(stream), {}, '\n'));
}

int crash_until(const fs::path& log, int attempt) {
  std::ofstream(log, std::ios::app) << "ran\n";
  if (lines_in(log) < attempt) static_cast<void>(std::raise(SIGSEGV));
  return lines_in(log);
}

bool wait_for(const fs::path& started, const fs::path& go) {
  touch(started);
  return appears(go);
}

int fibonacci(int n) {
  if (n < 2) return n;
  const Future<int> left = connect().submit({}, fibonacci, n - 1);
  const Future<int> right = connect().submit({}, fibonacci, n - 2);
  return left.get() + right.get();
}

std::string first_line(const fs::path& file) {
  std::string line;
  std::getline(std::ifstream(file), line);
  return line;
}

TEST(Tasks, AnExceptionReachesTheCallerWithItsNodeAndIsNotRetried) {
  const TemporaryFolder folder;
  const auto fail = [](const fs::path& log) {
    std::ofstream(log, std::ios::app) << node_name() << '\n';
    throw std::runtime_error("no luck");
  };
  const Future<void> task = connect().submit({.max_retries = 3}, fail, folder / "log");
  wait_all(std::vector{task});
  EXPECT_TRUE(throws(ErrorCode::failed, first_line(folder / "log") + " threw: no luck",
                     [&] { task.get(); }));
  EXPECT_EQ(lines_in(folder / "log"), 1);
}

TEST(Tasks, ACrashedOneRunsAgainOnlyAsOftenAsAsked) {
  const TemporaryFolder folder;
  EXPECT_EQ(connect().submit({.max_retries = 2}, crash_until, folder / "enough", 3).get(), 3);
  for (const int retries : {0, 1}) {
    const fs::path log = folder / std::to_string(retries);
    EXPECT_TRUE(throws(ErrorCode::outcome_unknown, "was killed by SIGSEGV", [&] {
      return connect().submit({.max_retries = retries}, crash_until, log, 3).get();
    }));
    EXPECT_EQ(lines_in(log), retries + 1);
  }
}

TEST(Tasks, OneThatExitsGivesItsStatus) {
  EXPECT_TRUE(throws(ErrorCode::outcome_unknown, "exited with status 3",
                     [] { connect().submit({}, [] { std::_Exit(3); }).get(); }));
}

TEST(Tasks, CancellingKillsARunningOneAndAWaitingOneNeverRuns) {
  const TemporaryFolder folder;
  const Cluster cluster = connect();
  const TaskOptions one_at_a_time{
      .placement = {.group = cluster.reserve({.bundles = {{.cpus = 1}}})}};
  const auto running = cluster.submit(one_at_a_time, wait_for, folder / "first", folder / "go");
  const auto waiting = cluster.submit(one_at_a_time, wait_for, folder / "second", folder / "go");
  ASSERT_TRUE(eventually([&] { return lines_in(folder / "first") == 1; }));

  EXPECT_TRUE(waiting.cancel());
  EXPECT_TRUE(running.cancel());
  EXPECT_FALSE(running.cancel());
  EXPECT_TRUE(throws(ErrorCode::cancelled, "", [&] { return running.get(); }));
  EXPECT_TRUE(throws(ErrorCode::cancelled, "", [&] { return waiting.get(); }));
  EXPECT_TRUE(eventually([&] { return is_gone(std::stoi(first_line(folder / "first"))); }));
  EXPECT_EQ(cluster.submit(one_at_a_time, fibonacci, 1).get(), 1);
  EXPECT_FALSE(fs::exists(folder / "second"));
}

TEST(Tasks, WaitAnyGivesTheOneThatHasEnded) {
  const TemporaryFolder folder;
  const TaskOptions light{.resources = {.cpus = 0}};
  const std::vector tasks{connect().submit(light, wait_for, folder / "a", folder / "go a"),
                          connect().submit(light, wait_for, folder / "b", folder / "go b")};
  touch(folder / "go b");
  EXPECT_EQ(wait_any(tasks), 1U);
  EXPECT_FALSE(tasks[0].ready());
  touch(folder / "go a");
  EXPECT_EQ(get_all(tasks), (std::vector{true, true}));
}

TEST(Tasks, AThousandThatWaitForAnActorUseFewProcesses) {
  const Cluster cluster = connect();
  const auto call = [](const Actor<Counter>& counter) {
    counter.call<&Counter::add>(1).get();
    counter.call<&Counter::nap>().get();  // Long enough for the task to lend its CPU.
    return ::getpid();
  };
  const auto counter = cluster.spawn<Counter>({});
  std::vector<Future<int>> tasks;
  tasks.reserve(1000);
  for (int i = 0; i < 1000; ++i) tasks.push_back(cluster.submit({}, call, counter));
  const std::vector<int> processes = get_all(tasks);
  EXPECT_EQ(counter.call<&Counter::add>(0).get(), 1000);
  EXPECT_LE(std::set(processes.begin(), processes.end()).size(), cpus(cluster, &NodeInfo::total));
}

TEST(Tasks, NestingDeeperThanThereAreCpusDoesNotDeadlock) {
  EXPECT_EQ(connect().submit({}, fibonacci, 9).get(), 34);
  EXPECT_TRUE(eventually([] { return is_idle(connect()); }));
}

TEST(Tasks, ALongQueueGivesWayToAnActor) {
  const TemporaryFolder folder;
  const Cluster cluster = connect();
  const auto until = [](const fs::path& done) {
    if (!fs::exists(done)) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  };
  std::vector<Future<void>> tasks;
  tasks.reserve(50'000);
  for (int i = 0; i < 50'000; ++i) tasks.push_back(cluster.submit({}, until, folder / "done"));
  tasks.front().get();
  EXPECT_EQ(cluster.spawn<Counter>({.resources = {.cpus = 1}}).call<&Counter::add>(1).get(), 1);
  EXPECT_FALSE(tasks.back().ready());
  for (const Future<void>& task : tasks) task.cancel();
}

TEST(Tasks, OneThatNobodyWaitsForOutlastsTheReaperOfIdleWorkers) {
  const TemporaryFolder folder;
  const Cluster cluster = connect();
  const TaskOptions light{.resources = {.cpus = 0},
                          .placement = {.node = cluster.nodes().back().id}};
  const auto start_child = [](const fs::path& signs) {
    const auto child = [](const fs::path& own) {
      if (appears(own / "go")) touch(own / "done");
    };
    connect().submit({.resources = {.cpus = 0}}, child, signs);
    return ::getpid();
  };
  const int parent = cluster.submit(light, start_child, folder.path()).get();
  // A node keeps only so many idle workers, and each of these needs its own.
  std::vector<int> later;
  do {
    TaskOptions other = light;
    other.env.vars["NUMBER"] = std::to_string(later.size());
    later.push_back(cluster.submit(other, [] { return ::getpid(); }).get());
  } while (later.size() < 3 || !is_gone(later[2]));
  EXPECT_FALSE(is_gone(parent));
  touch(folder / "go");
  EXPECT_TRUE(appears(folder / "done"));
  EXPECT_TRUE(eventually([&] { return is_gone(parent); }));
}

TEST(Tasks, FilesAndFoldersOfEnvAreInTheWorkingDirectory) {
  const TemporaryFolder folder;
  fs::create_directories(folder / "my data/deep");
  std::ofstream(folder / "my data/deep/a.txt") << "first";
  const TaskOptions options{.env = {.files = {folder / "my data/"}}};
  EXPECT_EQ(connect().submit(options, first_line, "my data/deep/a.txt").get(), "first");
  std::ofstream(folder / "my data/deep/a.txt") << "changed";
  EXPECT_EQ(connect().submit(options, first_line, "my data/deep/a.txt").get(), "changed");
  EXPECT_TRUE(throws(ErrorCode::not_found, "missing.txt", [&] {
    return connect().submit({.env = {.files = {folder / "missing.txt"}}}, first_line, "");
  }));
}

TEST(Tasks, ANamespacesDefaultsReachWhatATaskStartsInTurn) {
  const auto nested = [] {
    return connect().submit({.env = {.inherit = {}}}, variable, "REGION").get();
  };
  const Cluster team = connect().in_namespace("team", {.vars = {{"REGION", "north"}}});
  EXPECT_EQ(team.submit({}, nested).get(), "north");
  EXPECT_EQ(connect().submit({}, nested).get(), "(unset)");
}

TEST(Tasks, ArgumentsPastTheLimitAreRefusedWithAdviceAndResultsAreNot) {
  constexpr std::size_t too_many = (std::size_t{256} << 20U) + 1;
  const auto make = [](std::size_t size) { return std::string(size, 'x'); };
  EXPECT_TRUE(throws(ErrorCode::limit_exceeded, "put()",
                     [&] { return connect().submit({}, variable, make(too_many)); }));
  EXPECT_EQ(connect().submit({}, make, too_many).get().size(), too_many);
  EXPECT_EQ(connect().submit({}, make, 20'000'000U).get(), make(20'000'000));
}

/// The line of /proc/self/maps for the memory that holds `values`.
std::string mapping_of(std::span<const float> values) {
  std::ifstream maps("/proc/self/maps");
  const auto address = reinterpret_cast<std::uintptr_t>(values.data());
  for (std::string line; std::getline(maps, line);) {
    if (address < std::stoull(line.substr(line.find('-') + 1), nullptr, 16)) return line;
  }
  return {};
}

TEST(Objects, WorkersOfANodeReadOneSharedCopyOfAnArray) {
  const Cluster cluster = connect();
  const Ref<std::vector<float>> ones = cluster.put(std::vector<float>(1'000'000, 1));
  const auto inspect = [](std::span<const float> values) {
    std::istringstream words(mapping_of(values));
    const std::vector<std::string> fields(std::istream_iterator<std::string>{words}, {});
    return std::tuple(std::accumulate(values.begin(), values.end(), 0.0), fields.at(4),
                      fields.at(5));
  };
  const Placement last{.node = cluster.nodes().back().id};
  const auto first =
      cluster.submit({.placement = last, .env = {.vars = {{"N", "1"}}}}, inspect, ones);
  const auto other =
      cluster.submit({.placement = last, .env = {.vars = {{"N", "2"}}}}, inspect, ones);
  const auto [sum, inode, file] = first.get();
  EXPECT_EQ(sum, 1'000'000);
  EXPECT_THAT(file, ::testing::StartsWith("/memfd:"));
  EXPECT_EQ(std::get<1>(other.get()), inode);
  EXPECT_EQ(ones.view().size(), 1'000'000U);
}

TEST(Objects, OneThatATaskPutCanBeReadEverywhere) {
  const Cluster cluster = connect();
  const auto make = [] { return connect().put(std::string(3'000'000, 'z')); };
  const auto ref = cluster.submit({.placement = {.node = cluster.nodes().back().id}}, make).get();
  EXPECT_EQ(ref.get(), std::string(3'000'000, 'z'));
  for (const NodeInfo& node : cluster.nodes()) {
    const TaskOptions there{.resources = {.cpus = 0}, .placement = {.node = node.id}};
    const auto size = [](const std::string& text) { return text.size(); };
    EXPECT_EQ(cluster.submit(there, size, ref).get(), 3'000'000U);
  }
}

}  // namespace
}  // namespace tuned::testing
