// The chaos test's dependent work. Each step splits a large state among tasks and joins their large
// results, so a lost node loses some of what the next step needs. The program checks every step
// against its own computation. A pool that was constructed from the first state sees each later
// one, and each step cancels a task. Usage: weaver STEPS
#include <functional>
#include <iostream>
#include <string>
#include <tuned/tuned.hpp>

#include "tests/system/hosts/programs/chaos.hpp"
#include "tests/system/stories/expect.hpp"

namespace tuned::testing {
namespace {

constexpr std::size_t state_bytes = 1100 * 1024;  // Too large to leave its node unasked.

std::size_t digest(const std::string& bytes) { return std::hash<std::string>()(bytes); }

std::string state_from(std::size_t seed) {
  return std::to_string(seed).append(state_bytes, static_cast<char>(seed));
}

std::string spin(const std::string& state, std::size_t lane) {
  return state_from(digest(state) + lane);
}

std::string spin_at(int step, const std::string& state, std::size_t lane) {
  chaos::await_allowance(step);
  return spin(state, lane);
}

std::string join(const std::string& left, const std::string& right) {
  return state_from(3 * digest(left) + digest(right));
}

class Witness {
 public:
  explicit Witness(const std::string& first) : first_(digest(first)) {}
  [[nodiscard]] std::size_t see(const std::string& state) const { return first_ + digest(state); }
  using Methods = tuned::Methods<&Witness::see>;

 private:
  std::size_t first_;
};

/// A fault may end the call, but no lost input may.
void expect_to_see(const Future<std::size_t>& call, const std::string& state) {
  try {
    expect(call.get() == digest(state_from(0)) + digest(state), "the pool sees each state");
  } catch (const Error& error) {
    const std::string why = error.what();
    expect(why.find("constructor") == why.npos && why.find("max_retries") == why.npos,
           "the pool's inputs are made again: " + why);
  }
}

void expect_to_cancel(const Future<void>& task) {
  task.cancel();
  try {
    task.get();
    expect(false, "an endless task has no result");
  } catch (const Error& error) {
    expect(error.code() == ErrorCode::cancelled, error.what());
  }
}

void weave(int steps) {
  const Cluster cluster = connect();
  const TaskOptions options{.max_retries = 1000};
  Future<std::string> state = cluster.submit(options, state_from, 0);
  std::string expected = state_from(0);
  const auto witnesses = cluster.spawn_pool<Witness>({.actors = 1, .max_restarts = 1000}, state);
  for (int step = 1; step <= steps; ++step) {
    const Future<void> endless = cluster.submit({.resources = {.cpus = 0}, .max_retries = 1000},
                                                chaos::await_allowance, steps + 1);
    const auto lane = [&](std::size_t number) {
      return cluster.submit(options, spin_at, step, state, number);
    };
    state = cluster.submit(options, join, cluster.submit(options, join, lane(0), lane(1)), lane(2));
    expected = join(join(spin(expected, 0), spin(expected, 1)), spin(expected, 2));
    const Future<std::size_t> seen = witnesses.for_key(step % 3).call<&Witness::see>(state);
    const auto is_right = [&expected](std::size_t found) { return found == digest(expected); };
    expect(cluster.submit(options, digest, state).then(is_right).get(), "each step is right");
    expect_to_see(seen, expected);
    expect_to_cancel(endless);
    std::cout << "step " << step << std::endl;
  }
  expect(state.get() == expected, "the last state is right");
  std::cout << "ok\n";
}

}  // namespace
}  // namespace tuned::testing

int main(int argc, char** argv) try {
  expect(argc == 2, "STEPS");
  tuned::testing::weave(std::stoi(argv[1]));
} catch (const tuned::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
