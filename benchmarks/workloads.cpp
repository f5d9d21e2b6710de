// The workloads of peers/ray_baseline.py, with the same names, counts, warm-ups and timing.
// Usage: tuned_workloads WORKLOAD REPEATS. Prints one figure a repeat; bench.py runs it.
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <tuned/tune.hpp>
#include <vector>

#include "benchmarks/process_tree.hpp"
#include "benchmarks/timing.hpp"

namespace tuned::benchmarks {
namespace {

using namespace std::chrono_literals;

constexpr const char* first_task_flag = "--first-task";

void empty_task() {}

struct EmptyActor {
  void call() {}

  using Methods = tuned::Methods<&EmptyActor::call>;
};

/// A whole program: it starts, makes a cluster, runs one task, and exits.
double start_s() {
  return seconds([] {
    std::string program = std::filesystem::read_symlink("/proc/self/exe"), flag = first_task_flag;
    const std::array<char*, 3> argv{program.data(), flag.data(), nullptr};
    pid_t child = 0;
    int status = 0;
    if (::posix_spawn(&child, argv[0], nullptr, nullptr, argv.data(), environ) != 0 ||
        ::waitpid(child, &status, 0) != child || status != 0) {
      throw std::runtime_error("the program that runs one task failed");
    }
  });
}

double idle_rss_mb(const Cluster& /*cluster*/) {
  std::this_thread::sleep_for(3s);
  return static_cast<double>(tree_pss_bytes(::getpid())) / 1e6;
}

double call_sync_per_s(const Cluster& cluster) {
  const auto actor = cluster.spawn<EmptyActor>({});
  return rate([&] { actor.call<&EmptyActor::call>().get(); });
}

double call_async_per_s(const Cluster& cluster) {
  const auto actor = cluster.spawn<EmptyActor>({});
  return rate([&] { finish_many(1000, [&] { return actor.call<&EmptyActor::call>(); }); }, 1000);
}

double task_per_s(const Cluster& cluster) {
  return rate([&] { finish_many(1000, [&] { return cluster.submit({}, empty_task); }); }, 1000);
}

double actor_start_per_s(const Cluster& cluster) {
  const auto start = [&](std::size_t count) {
    const auto actors = make_many(count, [&] { return cluster.spawn<EmptyActor>({}); });
    finish_many(count,
                [next = actors.begin()]() mutable { return next++->call<&EmptyActor::call>(); });
  };
  start(2);
  return 20 / seconds([&] { start(20); });
}

double pg_per_s(const Cluster& cluster) {
  const auto reserve = [&] { return cluster.reserve({.bundles = {{.cpus = 0.01}}}); };
  const auto cycle = [&] {
    const auto groups = make_many(100, reserve);
    for (const PlacementGroup& group : groups) group.ready().get(30s);
    for (const PlacementGroup& group : groups) group.remove();
  };
  return rate(cycle, 100);
}

double put_gb_per_s(const Cluster& cluster) {
  const std::vector<std::uint8_t> array(100'000'000, 1);
  return rate([&] { const auto stored = cluster.put(array); },
              static_cast<double>(array.size()) / 1e9);
}

void report_x(tune::Trial& trial, int reports) {
  for (int i = 0; i < reports; ++i) trial.report({{"loss", trial.param<double>("x")}});
}

/// Seconds in tune::run(): random search, with the default files on disk.
double run_tune(int trials, bool reuse_actors, int reports) {
  std::string storage = std::filesystem::temp_directory_path() / "tuned-bench-XXXXXX";
  if (::mkdtemp(storage.data()) == nullptr) throw std::runtime_error("cannot make " + storage);

  const auto start = Clock::now();
  const tune::Results results =
      tune::run(connect(), tune::trainable(report_x, reports), {{"x", tune::uniform(0, 1)}},
                {.storage = storage,
                 .num_samples = trials,
                 .max_concurrent_trials = 2,
                 .reuse_actors = reuse_actors,
                 .searcher = tune::random_search(),
                 .quiet = true});
  const double elapsed_s = seconds_since(start);

  std::filesystem::remove_all(storage);
  const auto whole = [&](const tune::TrialResult& trial) {
    return trial.state == tune::TrialState::completed && trial.iteration == reports;
  };
  if (std::ranges::count_if(results.trials(), whole) != trials) {
    throw std::runtime_error("some trials did not finish");
  }
  return elapsed_s;
}

double trial_per_s(const Cluster& /*cluster*/) { return 100 / run_tune(100, true, 1); }

double trial_fresh_per_s(const Cluster& /*cluster*/) { return 20 / run_tune(20, false, 1); }

double report_per_s(const Cluster& /*cluster*/) { return 3000 / run_tune(1, true, 3000); }

double ten_runs_s(const Cluster& cluster) {
  const auto nested_run = [&] {
    return cluster.submit({.resources = {.cpus = 0}}, run_tune, 10, true, 1);
  };
  return seconds([&] { finish_many(10, nested_run); });
}

void measure(const std::string& name, int repeats) {
  if (name == "start_s") {
    for (int i = 0; i < repeats; ++i) std::cout << start_s() << '\n';
    return;
  }
  const std::map<std::string, double (*)(const Cluster&)> workloads{
      {"idle_rss_mb", idle_rss_mb},
      {"call_sync_per_s", call_sync_per_s},
      {"call_async_per_s", call_async_per_s},
      {"task_per_s", task_per_s},
      {"actor_start_per_s", actor_start_per_s},
      {"pg_per_s", pg_per_s},
      {"put_gb_per_s", put_gb_per_s},
      {"trial_per_s", trial_per_s},
      {"trial_fresh_per_s", trial_fresh_per_s},
      {"report_per_s", report_per_s},
      {"ten_runs_s", ten_runs_s}};
  if (!workloads.contains(name)) throw std::invalid_argument("unknown workload " + name);

  ::prctl(PR_SET_CHILD_SUBREAPER, 1);  // A process whose parent ends still counts as ours.
  const Cluster cluster = connect();
  for (int i = 0; i < repeats; ++i) std::cout << workloads.at(name)(cluster) << '\n';
}

}  // namespace
}  // namespace tuned::benchmarks

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() == 1 && arguments[0] == tuned::benchmarks::first_task_flag) {
    return tuned::connect().submit({}, [] { return 0; }).get();
  }
  if (arguments.size() != 2) throw std::invalid_argument("expected WORKLOAD REPEATS");
  tuned::benchmarks::measure(arguments[0], std::stoi(arguments[1]));
} catch (const std::exception& error) {
  std::cerr << "tuned_workloads: " << error.what() << '\n';
  return 1;
}
