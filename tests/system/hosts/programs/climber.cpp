// The chaos test's grid search. Each metric follows from all of the checkpoint before it, from the
// shared data and from the shipped file `recipe`, so anything wrong shows in every later one.
// Meanwhile it calls a durable actor, and cancels calls.
// Usage: climber NAME WAVES PAUSE_MS. Prints the results, less what depends on the run.
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <iostream>
#include <string>
#include <thread>
#include <tuned/tune.hpp>
#include <vector>

#include "tests/system/hosts/programs/chaos.hpp"
#include "tests/system/hosts/programs/depositor.hpp"
#include "tests/system/hosts/programs/noise.hpp"
#include "tests/system/hosts/whole_file.hpp"
#include "tests/system/stories/expect.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;
using std::chrono::milliseconds;

constexpr std::size_t state_bytes = 16 * 1024;
constexpr std::size_t data_bytes = 64 * 1024;  // Too large to travel inside its Ref.

std::size_t digest(const std::string& bytes) { return std::hash<std::string>()(bytes); }

/// For the node to clear away.
void start_stray() {
  if (::fork() != 0) return;
  ::setsid();
  ::execlp("sleep", "sleep", "1000", nullptr);
  ::_exit(1);
}

void climb(tune::Trial& trial, const std::string& data, int pause_ms) {
  start_stray();
  const std::string given = std::to_string(digest(data + read_file("recipe")));
  std::string state =
      std::to_string(trial.param<int>("wave")) + ' ' + std::to_string(trial.param<int>("lane"));
  if (const auto folder = trial.checkpoint()) {
    state = read_file(*folder / "first") + read_file(*folder / "second");
  }
  const auto save = [&](const fs::path& folder) {
    write_file(folder / "first", state.substr(0, state_bytes / 2));
    std::this_thread::sleep_for(milliseconds(pause_ms));  // So that faults find half a checkpoint.
    write_file(folder / "second", state.substr(state_bytes / 2));
  };
  while (trial.iteration() < chaos::iterations) {
    chaos::await_allowance(trial.id() / chaos::width * chaos::iterations + trial.iteration() + 1);
    state = noise(digest(state.append(given)), state_bytes);
    if (!trial.report({{"loss", static_cast<double>(digest(state) % 1'000'000)}}, save)) return;
  }
}

tune::Domain grid_of(int size) {
  std::vector<tune::Value> values;
  values.reserve(static_cast<std::size_t>(size));
  for (int value = 0; value < size; ++value) values.emplace_back(value);
  return tune::grid(values);
}

void search(const std::string& name, int waves, int pause_ms) {
  tune::Options options{.name = name,
                        .max_concurrent_trials = chaos::width,
                        .max_failures = 1000,
                        .searcher = tune::grid_search(),
                        .quiet = true};
  options.env.files = {"recipe"};
  Depositor depositor(connect());
  const tune::Results results =
      tune::run(connect(), tune::trainable(climb, noise(1, data_bytes), pause_ms),
                {{"wave", grid_of(waves)}, {"lane", grid_of(chaos::width)}}, options);
  const std::string fault = depositor.finish();
  expect(fault.empty(), "the durable actor kept its promises: " + fault);
  for (const tune::TrialResult& trial : results.trials()) {
    expect(trial.state == tune::TrialState::completed, "each trial completed: " + trial.error);
    expect(trial.checkpoint.has_value(), "each trial has its checkpoint");
    const fs::path checkpoint = trial.checkpoint.value_or("");
    std::cout << trial.id << ' ' << trial.params.get<int>("wave") << ' '
              << trial.params.get<int>("lane") << ' ' << trial.iteration << ' '
              << trial.metrics.at("loss") << ' '
              << digest(read_file(checkpoint / "first") + read_file(checkpoint / "second")) << '\n';
  }
  std::cout << "best " << results.best().id << "\nok\n";
}

}  // namespace
}  // namespace tuned::testing

int main(int argc, char** argv) try {
  expect(argc == 4, "NAME WAVES PAUSE_MS");
  tuned::testing::search(argv[1], std::stoi(argv[2]), std::stoi(argv[3]));
} catch (const tuned::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
