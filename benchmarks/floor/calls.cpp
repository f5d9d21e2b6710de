// Usage: tuned_calls TICKET
// Prints calls a second, one at a time and in flight, and the GB a second of put(). Then it prints
// empty tasks a second, one at a time and in flight.
#include <iostream>
#include <stdexcept>
#include <string>
#include <tuned/tuned.hpp>

#include "benchmarks/floor/traffic.hpp"
#include "benchmarks/timing.hpp"

namespace tuned::benchmarks {
namespace {

struct Echo {
  std::string echo(const std::string& text) { return text; }
  using Methods = tuned::Methods<&Echo::echo>;
};

void measure(const Cluster& cluster) {
  const auto actor = cluster.spawn<Echo>({});
  const std::string text(call_bytes, 'x');
  const auto call = [&] { return actor.call<&Echo::echo>(text); };
  const std::string bulk(bulk_bytes, 'x');
  std::cout << rate([&] { call().get(); }) << ' '
            << rate([&] { finish_many(calls_in_flight, call); }, calls_in_flight) << ' '
            << rate([&] { const auto stored = cluster.put(bulk); }, bulk_bytes / 1e9) << ' ';
  const auto task = [&] { return cluster.submit({}, [] {}); };
  std::cout << rate([&] { task().get(); }) << ' '
            << rate([&] { finish_many(calls_in_flight, task); }, calls_in_flight) << '\n';
}

}  // namespace
}  // namespace tuned::benchmarks

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("expected TICKET");
  tuned::benchmarks::measure(tuned::connect(argv[1]));
} catch (const std::exception& error) {
  std::cerr << "tuned_calls: " << error.what() << '\n';
  return 1;
}
