// One of the soak test's experiments. All have this trainable, and the same names for their
// experiment, actor and group. Prints "ready", waits for ../go, and prints a dot for each trial.
// Usage: tenant NUMBER DOOMED_TRIAL DOOMED_ITERATION. With STALL set, its last trial never ends.
#include <unistd.h>

#include <csignal>
#include <thread>
#include <tuned/tune.hpp>

#include "tests/system/hosts/programs/soak.hpp"
#include "tests/system/hosts/whole_file.hpp"
#include "tests/system/stories/expect.hpp"

namespace tuned::testing {
namespace {

using namespace std::chrono_literals;

struct Keeper {
  explicit Keeper(int own) : number_(own) {}
  [[nodiscard]] int number() const { return number_; }

  using Methods = tuned::Methods<&Keeper::number>;

 private:
  int number_;
};

/// What is wrong goes into the metrics, where no retry can hide it.
void train(tune::Trial& trial, const std::string& data, const Actor<Keeper>& keeper) {
  const int number = trial.param<int>("number");
  int wrong = data == soak::data_of(number) ? 0 : 1;
  if (variable("NUMBER") != std::to_string(number)) ++wrong;
  if (trial.id() == 0 && keeper.call<&Keeper::number>().get() != number) ++wrong;
  if (const auto folder = trial.checkpoint()) {
    if (read_file(*folder / "mark") != soak::mark(data, trial.id(), trial.iteration())) ++wrong;
  }
  // One that was killed after its last report starts again, with only its output left to write.
  for (int iteration = trial.iteration() + 1; iteration <= soak::iterations; ++iteration) {
    if (trial.attempt() == 0 && trial.id() == trial.param<int>("doomed_trial") &&
        iteration == trial.param<int>("doomed_iteration")) {
      ::kill(::getpid(), SIGKILL);
    }
    while (trial.id() == soak::trials - 1 && iteration == 2 && variable("STALL") == "1") ::pause();
    const std::string mark = soak::mark(data, trial.id(), iteration);
    std::cout << mark << std::flush;
    trial.report({{"loss", wrong}}, [&](const auto& folder) { write_file(folder / "mark", mark); });
  }
  const std::string last = soak::mark(data, trial.id(), trial.iteration());
  write_file("output", last);
  std::cout << last;
}

void run_experiment(int number, int doomed_trial, int doomed_iteration) {
  ::setenv("NUMBER", std::to_string(number).c_str(), 1);
  const Cluster cluster = connect();
  cluster.spawn<Keeper>({.name = "keeper"}, number);
  const auto group = cluster.reserve({.name = "trial", .bundles = {{.memory_bytes = 1024}}});
  group.ready().get();
  const auto keeper = cluster.find<Keeper>("keeper");
  expect(keeper.call<&Keeper::number>().get() == number, "the name finds this job's actor");
  std::cout << "ready" << std::endl;
  while (!std::filesystem::exists("../go")) std::this_thread::sleep_for(50ms);

  const tune::Results results =
      tune::run(cluster, tune::trainable(train, soak::data_of(number), keeper),
                {{"number", tune::fixed(number)},
                 {"doomed_trial", tune::fixed(doomed_trial)},
                 {"doomed_iteration", tune::fixed(doomed_iteration)}},
                {.name = "search",
                 .num_samples = soak::trials,
                 .max_iterations = soak::iterations,
                 .max_failures = 20,
                 .reuse_actors = number % 2 == 0,
                 .after_sync = [](const tune::TrialResult&) { std::cout << '.' << std::flush; },
                 .quiet = true});

  expect(std::ssize(results.trials()) == soak::trials, "it has exactly its trials");
  for (const tune::TrialResult& trial : results.trials()) {
    expect(trial.state == tune::TrialState::completed, "each completed: " + trial.error);
    expect(trial.id != doomed_trial || trial.attempts > 1, "the doomed one was started again");
  }
  expect(cluster.find<Keeper>("keeper").call<&Keeper::number>().get() == number,
         "nobody's end took this job's actor");
  const TaskOptions in_group{.resources = {.cpus = 0}, .placement = {.group = group}};
  expect(cluster.submit(in_group, variable, "NUMBER").get() == std::to_string(number),
         "nor its group");
}

}  // namespace
}  // namespace tuned::testing

int main(int argc, char** argv) try {
  expect(argc == 4, "NUMBER DOOMED_TRIAL DOOMED_ITERATION");
  tuned::testing::run_experiment(std::stoi(argv[1]), std::stoi(argv[2]), std::stoi(argv[3]));
  std::cout << "\nok\n";
} catch (const tuned::Error& error) {
  std::cerr << error.what() << '\n';
  return error.code() == tuned::ErrorCode::cancelled ? 3 : 1;
}
