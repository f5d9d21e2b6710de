// A user's program. Its first argument says what it does.
#include <functional>
#include <future>
#include <random>

#include "tests/runtime/client/samples.hpp"
#include "tests/system/user_programs/programs/sample_versions.hpp"

namespace {

using namespace tuned::testing;

// Static initializers, which every worker must run for itself.
const unsigned static_seed = std::random_device()();
const std::string static_colour = variable("COLOUR");
const std::shared_future<std::size_t> nodes_seen_by_static_thread =
    std::async(std::launch::async, [] { return tuned::connect().nodes().size(); });
const int static_task =
    variable("STATIC_TASK") == "1" ? tuned::connect().submit({}, program_version).get() : 0;

struct Statics {
  [[nodiscard]] std::string describe() const { return text; }
  using Methods = tuned::Methods<&Statics::describe>;

  std::string text = std::to_string(static_seed) + ' ' + static_colour + ' ' +
                     std::to_string(nodes_seen_by_static_thread.get() > 0 ? 1 : static_task);
};

void show_statics(const tuned::Cluster& cluster) {
  for (const char* colour : {"red", "red", "blue"}) {
    const auto actor = cluster.spawn<Statics>({.env = {.vars = {{"COLOUR", colour}}}});
    std::cout << actor.call<&Statics::describe>().get() << '\n';
  }
}

void show_versions(const tuned::Cluster& cluster) {
  if (const std::string go = variable("WAIT_FOR"); go != "(unset)") {
    std::cout << "waiting" << std::endl;
    if (!appears(go)) return;
  }
  std::cout << "program " << cluster.submit({}, program_version).get() << ", library "
            << cluster.submit({}, library_version).get() << '\n';
}

void print_remotely(const tuned::Cluster& cluster) {
  const auto print = [] {
    for (int i = 0; i < 30'000; ++i) std::cout << "line " << i << '\n';
    std::cerr << "a warning\n";
    std::cout << "no line end";
  };
  cluster.submit({}, print).get();
}

/// Takes one of everything, prints the processes, and waits to be told to end.
void hold(const tuned::Cluster& cluster) {
  const auto group = cluster.reserve({.name = "mine", .bundles = {{.cpus = 0.5}}});
  const auto actor = cluster.spawn<Counter>(
      {.name = "mine", .resources = {.cpus = 0.5}, .placement = {.group = group}});
  const auto start_daemon = [](const std::vector<char>& /*data*/) {
    const pid_t child = ::fork();
    if (child == 0 && ::setsid() > 0) ::pause();
    return child;
  };
  const auto data = cluster.put(std::vector<char>(1'000'000));
  const int process = actor.call<&Counter::process>().get();
  const int daemon = cluster.submit({.resources = {.cpus = 0}}, start_daemon, data).get();
  std::cout << process << ' ' << daemon << std::endl;
  static_cast<void>(appears(variable("WAIT_FOR")));
}

void detach(const tuned::Cluster& cluster) {
  cluster.spawn<Counter>({.name = "lasting", .max_restarts = 1, .detached = true}, 100);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const std::map<std::string, std::function<void(const tuned::Cluster&)>> modes{
        {"statics", show_statics},
        {"versions", show_versions},
        {"print", print_remotely},
        {"hold", hold},
        {"detach", detach}};
    modes.at(argc == 2 ? argv[1] : "")(tuned::connect());
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
