// Sends BYTES in each of the ways named, between itself and workers on the nodes NEAR and FAR, and
// checks what arrives. Usage: courier BYTES NEAR FAR WAY...
#include <unistd.h>

#include <tuned/tune.hpp>

#include "tests/system/hosts/programs/noise.hpp"
#include "tests/system/hosts/whole_file.hpp"
#include "tests/system/stories/expect.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;

std::string host() { return read_file("/proc/sys/kernel/hostname"); }

struct Depot {
  [[nodiscard]] std::string where() const { return host(); }
  [[nodiscard]] std::string echo(const std::string& bytes) const { return bytes; }
  [[nodiscard]] bool asks(const Actor<Depot>& other, std::size_t size) const;
  [[nodiscard]] Ref<std::string> make(std::size_t size) const {
    return connect().put(noise(1, size));
  }
  [[nodiscard]] bool check(const std::string& bytes, std::size_t size) const {
    return bytes == noise(1, size);
  }

  using Methods =
      tuned::Methods<&Depot::where, &Depot::echo, &Depot::asks, &Depot::make, &Depot::check>;
};

bool Depot::asks(const Actor<Depot>& other, std::size_t size) const {
  const std::string bytes = noise(1, size);
  return other.call<&Depot::echo>(bytes).get() == bytes;
}

/// Its first attempt saves a checkpoint, and then ends as `then` says.
double train(tune::Trial& trial, std::size_t size) {
  std::cout << "out of " << host() << std::flush;
  std::cerr << "error of " << host();
  const std::string weights = noise(2, size);
  if (const auto folder = trial.checkpoint()) {
    expect(read_file(*folder / "weights") == weights, "the checkpoint is there, and whole");
    write_file("output", noise(3, size));
    trial.report({{"loss", 0}});
    return 0;
  }
  trial.report({{"loss", 1}},
               [&](const fs::path& folder) { write_file(folder / "weights", weights); });
  if (trial.param<std::string>("then") == "crash") std::abort();
  while (trial.param<std::string>("then") == "wait") ::pause();
  return 1;
}

struct Route {
  std::size_t size = 0;
  std::string near, far;
};

Actor<Depot> depot_on(const std::string& node) {
  auto depot = connect().spawn<Depot>({.placement = {.node = node}});
  expect(depot.call<&Depot::where>().get() == node + '\n', "an actor runs on its node's host");
  return depot;
}

tune::TrialResult run_trial(const Route& route, const std::string& then, const Placement& place) {
  const tune::Results results =
      tune::run(connect(), tune::trainable(train, route.size), {{"then", tune::fixed(then)}},
                {.name = then + "_" + route.far + "_" + std::to_string(route.size),
                 .max_failures = then == "crash" ? 1 : 0,
                 .placement = place,
                 .quiet = true});
  return results.best();
}

void calls(const Route& route) {
  expect(Depot().asks(depot_on(route.far), route.size), "the program calls an actor");
}

void calls_between_workers(const Route& route) {
  expect(depot_on(route.near).call<&Depot::asks>(depot_on(route.far), route.size).get(),
         "an actor calls another");
}

void objects_between_workers(const Route& route) {
  const Actor<Depot> maker = depot_on(route.far);
  const Ref<std::string> object = maker.call<&Depot::make>(route.size).get();
  expect(depot_on(route.near).call<&Depot::check>(object, route.size).get(),
         "an actor reads another's object");
}

void objects(const Route& route) {
  const Actor<Depot> depot = depot_on(route.far);
  expect(depot.call<&Depot::check>(Depot().make(route.size), route.size).get(),
         "an actor reads the program's object");
  expect(Depot().check(depot.call<&Depot::make>(route.size).get().get(), route.size),
         "the program reads an actor's object");
}

void shipped_files(const Route& route) {
  const fs::path folder = "for_" + route.far;
  fs::create_directory(folder);
  write_file(folder / "data", noise(4, route.size));
  const auto read = [](const std::string& path) { return read_file(path); };
  const TaskOptions options{.placement = {.node = route.far}, .env = {.files = {folder}}};
  expect(connect().submit(options, read, (folder / "data").string()).get() == noise(4, route.size),
         "a task reads a shipped file");
}

/// The checkpoint goes home and back again.
void trial_files(const Route& route) {
  const tune::TrialResult trial = run_trial(route, "crash", {.node = route.far});
  expect(trial.attempts == 2 && trial.metrics.at("loss") == 0, "the trial went on after a crash");
  expect(read_file(trial.dir / "output") == noise(3, route.size), "its output is home");
  const std::string out = "out of " + route.far + '\n';
  expect(read_file(trial.dir / "stdout.log") == out + out, "so is the log of both attempts");
  expect(read_file(trial.dir / "stderr.log").ends_with("error of " + route.far + '\n'),
         "and their error output");
}

void checkpoint(const Route& route) {
  const tune::TrialResult trial = run_trial(route, "return", {.node = route.far});
  expect(trial.attempts == 1, "the trial ran once");
  expect(read_file(trial.checkpoint.value() / "weights") == noise(2, route.size),
         "its checkpoint is home, and whole");
}

/// The trial waits until its node or its link is lost, and then goes on on FAR.
void lost_node(const Route& route) {
  const tune::TrialResult trial = run_trial(route, "wait", {});
  expect(trial.node == route.far && trial.attempts == 2, "the trial moved");
  expect(trial.iteration == 2 && trial.metrics.at("loss") == 0, "and went on from its checkpoint");
}

}  // namespace
}  // namespace tuned::testing

int main(int argc, char** argv) {
  using namespace tuned::testing;
  const std::map<std::string, void (*)(const Route&)> ways{
      {"calls", calls},
      {"calls_between_workers", calls_between_workers},
      {"objects", objects},
      {"objects_between_workers", objects_between_workers},
      {"shipped_files", shipped_files},
      {"trial_files", trial_files},
      {"checkpoint", checkpoint},
      {"lost_node", lost_node}};
  expect(argc > 4, "BYTES NEAR FAR WAY...");
  const Route route{std::stoul(argv[1]), argv[2], argv[3]};
  for (int i = 4; i < argc; ++i) ways.at(argv[i])(route);
  std::cout << "ok\n";
}
