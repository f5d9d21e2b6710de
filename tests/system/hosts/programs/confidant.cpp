// Passes secrets in each way that the environment offers to each kind of worker, on each node
// named. Prints what each worker saw, as a digest. One trial stays until /home/go exists on its
// host. Usage: confidant NODE...
#include <thread>
#include <tuned/tune.hpp>

#include "tests/system/stories/expect.hpp"

namespace tuned::testing {
namespace {

using namespace std::chrono_literals;

std::string digest() {
  const std::string secrets =
      variable("INHERITED") + variable("GIVEN") + variable("DEFAULT") + variable("HOOKED");
  return std::to_string(std::hash<std::string>()(secrets));
}

std::string announce() {
  std::cerr << "saw " << digest() << '\n';
  return digest();
}

void crash() {
  announce();
  std::abort();
}

void fail() { throw std::runtime_error("saw " + digest()); }

struct Keeper {
  [[nodiscard]] std::string tell() const { return announce(); }
  [[nodiscard]] std::string pass_on() const {
    return connect().submit({.resources = {.cpus = 0}}, announce).get();
  }
  void die() const { crash(); }

  using Methods = tuned::Methods<&Keeper::tell, &Keeper::pass_on, &Keeper::die>;
};

double train(tune::Trial& trial) {
  announce();
  trial.report({{"loss", 1}}, [](const std::filesystem::path& folder) {
    std::filesystem::create_directory(folder / "weights");
  });
  const auto fate = trial.param<std::string>("fate");
  if (fate == "crashes" || (fate == "recovers" && trial.attempt() == 0)) crash();
  if (fate == "throws") fail();
  while (fate == "stays" && !std::filesystem::exists("/home/go")) std::this_thread::sleep_for(10ms);
  return 1;
}

/// Errors are printed whole, so that the test searches them too.
void print_error(const std::string& who, const Future<void>& future) {
  try {
    future.get();
  } catch (const Error& error) {
    std::cout << who << ": " << error.what() << std::endl;
    expect(std::string(error.what()).find("saw ") != std::string::npos, "it got as far as that");
    return;
  }
  expect(false, who + " fails");
}

void print(const std::string& who, const Future<std::string>& future) {
  std::cout << who << " saw " << future.get() << std::endl;
}

void visit(const Cluster& cluster, const Env& env, const std::string& node) {
  const TaskOptions task{.placement = {.node = node}, .env = env};
  print("a task on " + node, cluster.submit(task, announce));
  print_error("a task that crashes", cluster.submit(task, crash));
  print_error("a task that throws", cluster.submit(task, fail));

  ActorOptions options{.name = node, .placement = {.node = node}, .env = env, .max_restarts = 1};
  const auto actor = cluster.spawn<Keeper>(options);
  print("an actor on " + node, actor.call<&Keeper::tell>());
  print("an actor's task from " + node, actor.call<&Keeper::pass_on>());
  print_error("an actor that crashes", actor.call<&Keeper::die>());
  print("a restarted actor on " + node, actor.call<&Keeper::tell>());

  options.name = "detached on " + node;
  options.detached = true;
  print("a detached actor on " + node, cluster.spawn<Keeper>(options).call<&Keeper::tell>());
}

/// Out of this process's own variables, so that no worker inherits it.
std::string take(const char* name) {
  std::string value = variable(name);
  ::unsetenv(name);
  return value;
}

}  // namespace
}  // namespace tuned::testing

int main(int argc, char** argv) {
  using namespace tuned::testing;
  namespace tune = tuned::tune;
  const tuned::Env env{.vars = {{"GIVEN", take("TO_GIVE")}}};
  const tuned::Env defaults{.vars = {{"DEFAULT", take("TO_DEFAULT")}}};
  const tuned::Cluster cluster = tuned::connect().in_namespace("team", defaults);
  for (int i = 1; i < argc; ++i) visit(cluster, env, argv[i]);

  // It waits for ever, so that `tuned why` has something to say.
  const auto waiting = cluster.submit({.resources = {.custom = {{"absent", 1}}}, .env = env}, fail);
  const tune::Results results =
      tune::run(cluster, tune::trainable(train),
                {{"fate", tune::grid({"returns", "recovers", "crashes", "throws", "stays"})}},
                {.name = "search", .max_failures = 1, .env = env});
  for (const tune::TrialResult& trial : results.trials()) {
    const auto fate = trial.params.get<std::string>("fate");
    std::cout << "a trial that " << fate << ": " << trial.error << '\n';
    expect((trial.state == tune::TrialState::failed) == (fate == "crashes" || fate == "throws"),
           "each trial meets its fate");
  }
  std::cout << "ok\n";
}
