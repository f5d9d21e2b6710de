// Work that feeds work. The workloads of peers/ray_baseline.py have the same names and counts.
// Usage: tuned_dataflow WORKLOAD REPEATS. Prints a line of figures a repeat; bench.py runs it.
#include <algorithm>
#include <functional>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
#include <tuned/tuned.hpp>
#include <utility>
#include <vector>

#include "benchmarks/floor/traffic.hpp"
#include "benchmarks/timing.hpp"

namespace tuned::benchmarks {
namespace {

using Block = std::vector<float>;

constexpr int warm_up_tasks = 128;
constexpr int chain_tasks = 10'000;
constexpr int tree_leaves = 4096;
constexpr int tree_blocks = 64;
constexpr std::size_t block_bytes = 16'000'000;
constexpr int channel_capacity = 1000;
constexpr int values_per_producer = 2000;

void require(bool holds) {
  if (!holds) throw std::runtime_error("a result is wrong");
}

int one() { return 1; }
int increment(int number) { return number + 1; }
int add(int left, int right) { return left + right; }

Block make_block() { return Block(block_bytes / sizeof(float), 1); }

Block add_blocks(Block left, const Block& right) {
  std::ranges::transform(left, right, left.begin(), std::plus());
  return left;
}

/// Submits `leaves` tasks, a power of two, and then their sums in pairs, level by level.
template <class Make, class Add>
auto reduce(const Cluster& cluster, int leaves, Make make, Add sum) {
  auto level =
      make_many(static_cast<std::size_t>(leaves), [&] { return cluster.submit({}, make); });
  while (level.size() > 1) {
    decltype(level) above;
    for (std::size_t at = 0; at < level.size(); at += 2) {
      above.push_back(cluster.submit({}, sum, level[at], level[at + 1]));
    }
    level = std::move(above);
  }
  return level.front();
}

void chain_per_s(const Cluster& cluster) {
  const auto chain = [&](int tasks) {
    Future<int> last = cluster.submit({}, one);
    for (int i = 1; i < tasks; ++i) last = cluster.submit({}, increment, last);
    require(last.get() == tasks);
  };
  chain(warm_up_tasks);
  std::cout << chain_tasks / seconds([&] { chain(chain_tasks); }) << '\n';
}

void tree_per_s(const Cluster& cluster) {
  const auto tree = [&](int leaves) { require(reduce(cluster, leaves, one, add).get() == leaves); };
  tree(warm_up_tasks);
  std::cout << (2 * tree_leaves - 1) / seconds([&] { tree(tree_leaves); }) << '\n';
}

/// The program reads the last block.
void block_tree_s(const Cluster& cluster) {
  std::cout << seconds([&] {
    const Future<Block> root = reduce(cluster, tree_blocks, make_block, add_blocks);
    require(root.get().back() == tree_blocks);
  }) << '\n';
}

void produce(const Channel<std::string>& channel) {
  const std::string value(call_bytes, 'x');
  for (int i = 0; i < values_per_producer; ++i) channel.send(value);
}

/// From a task to the program, one value at a time.
void channel_per_s(const Cluster& cluster) {
  const Channel<std::string> channel = cluster.channel<std::string>(channel_capacity);
  const auto pass_values = [&] {
    const Future<void> producer = cluster.submit({}, produce, channel);
    for (int i = 0; i < values_per_producer; ++i) {
      require(channel.receive().value_or("").size() == call_bytes);
    }
    producer.get();
  };
  std::cout << rate(pass_values, values_per_producer) << '\n';
}

struct Counter {
  long add(int amount) { return total += amount; }
  long total = 0;
  template <class Archive>
  void serialize(Archive& archive) {
    archive(total);
  }
  using Methods = tuned::Methods<&Counter::add>;
};

/// Calls that change the state: of a durable actor, and then of a plain one.
void durable_per_s(const Cluster& cluster) {
  for (const bool durable : {true, false}) {
    const auto actor = cluster.spawn<Counter>({.max_restarts = 1, .durable = durable});
    const auto call = [&] { return actor.call<&Counter::add>(1); };
    std::cout << rate([&] { finish_many(calls_in_flight, call); }, calls_in_flight) << ' ';
  }
  std::cout << '\n';
}

void measure(const std::string& name, int repeats) {
  const std::map<std::string, void (*)(const Cluster&)> workloads{{"chain_per_s", chain_per_s},
                                                                  {"tree_per_s", tree_per_s},
                                                                  {"block_tree_s", block_tree_s},
                                                                  {"channel_per_s", channel_per_s},
                                                                  {"durable_per_s", durable_per_s}};
  if (!workloads.contains(name)) throw std::invalid_argument("unknown workload " + name);
  const Cluster cluster = connect();
  for (int i = 0; i < repeats; ++i) workloads.at(name)(cluster);
}

}  // namespace
}  // namespace tuned::benchmarks

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("expected WORKLOAD REPEATS");
  tuned::benchmarks::measure(argv[1], std::stoi(argv[2]));
} catch (const std::exception& error) {
  std::cerr << "tuned_dataflow: " << error.what() << '\n';
  return 1;
}
