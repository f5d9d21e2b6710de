// Usage: tuned_loads LOAD SIZE FOLDER. Prints that load's figures; bench.py runs it.
// It joins the cluster that TUNED_CLUSTER names, or else makes its own.
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <iostream>
#include <map>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <thread>
#include <tuned/tune.hpp>

#include "benchmarks/floor/traffic.hpp"
#include "benchmarks/process_tree.hpp"
#include "benchmarks/timing.hpp"

namespace tuned::benchmarks {
namespace {

using namespace std::chrono_literals;

struct Load {
  Cluster cluster;
  int size = 0;
  std::filesystem::path folder;

  [[nodiscard]] std::size_t count() const { return static_cast<std::size_t>(size); }
};

struct EmptyActor {
  void call() {}
  using Methods = tuned::Methods<&EmptyActor::call>;
};

void require(bool holds, const char* fault) {
  if (!holds) throw std::runtime_error(fault);
}

tune::Results search(const Load& load, const tune::Trainable& trainable, tune::Options options) {
  options.name = "load";
  options.storage = load.folder;
  options.num_samples = load.size;
  options.reuse_actors = true;
  options.searcher = tune::random_search();
  options.quiet = true;
  tune::Results results = tune::run(load.cluster, trainable, {{"x", tune::uniform(0, 1)}}, options);
  const auto has_result = [](const tune::TrialResult& trial) {
    return trial.metrics.contains("loss");
  };
  require(std::ranges::count_if(results.trials(), has_result) == load.size, "trials have failed");
  return results;
}

double thread_cpu_s() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

constexpr double computing_s = 0.01;

/// By its own CPU time, so that a core which tuned takes from it counts against tuned.
double compute(tune::Trial& trial) {
  for (const double end = thread_cpu_s() + computing_s; thread_cpu_s() < end;) continue;
  return trial.param<double>("x");
}

/// The percentage of the cores' time that goes to the trials' own code.
void busy(const Load& load) {
  const double cores = load.cluster.nodes().front().total.cpus.value_or(0);
  const double elapsed_s = seconds([&] { search(load, tune::trainable(compute), {}); });
  std::cout << 100 * load.size * computing_s / (cores * elapsed_s) << '\n';
}

/// The percentage of a core that the program, its cluster and its actors use.
void idle(const Load& load) {
  const auto actors = make_many(load.count(), [&] { return load.cluster.spawn<EmptyActor>({}); });
  for (const auto& actor : actors) {
    for (int i = 0; i < 200; ++i) actor.call<&EmptyActor::call>().get();  // To make its link spin.
  }
  const double before_s = tree_cpu_s(::getpid());
  const double elapsed_s = seconds([] { std::this_thread::sleep_for(10s); });
  std::cout << 100 * (tree_cpu_s(::getpid()) - before_s) / elapsed_s << '\n';
}

/// GB a second, where each object is kept, and so needs new memory.
void put_kept(const Load& load) {
  const std::vector<std::uint8_t> array(bulk_bytes, 1);
  const double elapsed_s =
      seconds([&] { make_many(load.count(), [&] { return load.cluster.put(array); }); });
  std::cout << load.size * (bulk_bytes / 1e9) / elapsed_s << '\n';
}

/// Seconds to queue them all, seconds to run them, and the MB of all processes in between.
void queued_tasks(const Load& load) {
  const double cpus = load.cluster.nodes().front().total.cpus.value_or(0);
  const PlacementGroup obstacle = load.cluster.reserve({.bundles = {{.cpus = cpus}}});
  obstacle.ready().get();
  const auto start = Clock::now();
  const auto futures = make_many(load.count(), [&] { return load.cluster.submit({}, [] {}); });
  const double queueing_s = seconds_since(start);
  const auto queued_bytes = static_cast<double>(tree_pss_bytes(::getpid()));
  require(!futures.front().ready(), "a task ran too early");
  obstacle.remove();
  std::cout << queueing_s << ' ' << seconds([&] { get_all(futures); }) << ' ' << queued_bytes / 1e6
            << '\n';
}

void descend(tune::Trial& trial) {
  while (trial.report({{"loss", trial.param<double>("x") / (trial.iteration() + 1)}})) continue;
}

/// Seconds. In a folder that has them all, that is the time to reopen it.
void asha_trials(const Load& load) {
  const tune::Options options{.max_iterations = 9, .scheduler = tune::asha()};
  std::cout << seconds([&] { search(load, tune::trainable(descend), options); }) << '\n';
}

double read_shared(tune::Trial& trial, std::span<const std::uint8_t> data) {
  std::this_thread::sleep_for(200ms);
  return trial.param<double>("x") * data.back();
}

/// Seconds, and how many nodes ran a trial.
void spread_trials(const Load& load, std::size_t shared_bytes) {
  const std::vector<std::uint8_t> data(shared_bytes, 1);
  const auto start = Clock::now();
  const tune::Results results = search(load, tune::trainable(read_shared, data), {});
  std::set<std::string> nodes;
  for (const tune::TrialResult& trial : results.trials()) nodes.insert(trial.node);
  std::cout << seconds_since(start) << ' ' << nodes.size() << '\n';
}

/// Seconds until all are alive, the number of their nodes, and seconds until all are gone.
void many_actors(const Load& load) {
  std::vector<ActorInfo> listed;
  const auto await_alive = [&](int count) {
    while (std::ranges::count(listed = load.cluster.actors(), true, &ActorInfo::alive) != count) {
      std::this_thread::sleep_for(100ms);
    }
  };
  const auto start = Clock::now();
  auto actors = make_many(
      load.count(), [&] { return load.cluster.spawn<EmptyActor>({.resources = {.cpus = 1}}); });
  await_alive(load.size);
  std::set<std::string> nodes;
  for (const ActorInfo& actor : listed) nodes.insert(actor.node_id);
  std::cout << seconds_since(start) << ' ' << nodes.size() << ' ' << seconds([&] {
    actors.clear();
    await_alive(0);
  }) << '\n';
}

void run(const std::string& name, int size, const std::filesystem::path& folder) {
  const std::map<std::string, void (*)(const Load&)> loads{
      {"busy", busy},
      {"idle", idle},
      {"put_kept", put_kept},
      {"queued_tasks", queued_tasks},
      {"asha_trials", asha_trials},
      {"spread_trials", [](const Load& load) { spread_trials(load, 1); }},
      {"spread_data", [](const Load& load) { spread_trials(load, bulk_bytes); }},
      {"many_actors", many_actors}};
  require(loads.contains(name), "unknown load");
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);  // A process whose parent ends still counts as ours.
  loads.at(name)({connect(), size, folder});
}

}  // namespace
}  // namespace tuned::benchmarks

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("expected LOAD SIZE FOLDER");
  tuned::benchmarks::run(argv[1], std::stoi(argv[2]), argv[3]);
} catch (const std::exception& error) {
  std::cerr << "tuned_loads: " << error.what() << '\n';
  return 1;
}
