// A user's program. `holder hold` takes one of everything, and waits. The other modes ship the file
// `data` to an actor on a node that has the resource `late`: `read` prints what the actor reads,
// and `detach` leaves it waiting for such a node.
#include <iostream>
#include <string>
#include <tuned/tune.hpp>
#include <vector>

#include "tests/system/leftovers/keeper.hpp"

namespace tuned::testing {
namespace {

void hold(const Cluster& cluster) {
  const auto actor = cluster.spawn<Keeper>({});
  static_cast<void>(actor.call<&Keeper::make_litter>().get());
  const auto stay = [](const std::vector<char>& /*data*/) {
    const auto own = connect().put(std::vector<char>(1'000'000));
    litter();
    ::pause();
  };
  const auto task =
      cluster.submit({.resources = {.cpus = 0}}, stay, cluster.put(std::vector<char>(1'000'000)));
  const auto train = [](tune::Trial& /*trial*/) { return litter() + ::pause(); };
  static_cast<void>(tune::run(cluster, tune::trainable(train), {}, {.quiet = true}));
}

void ship(const Cluster& cluster, bool detached) {
  ActorOptions options{.name = "keeper", .detached = detached};
  options.resources.custom["late"] = 1;
  options.env.files = {"data"};
  const auto actor = cluster.spawn<Keeper>(options);
  std::cout << "shipped" << std::endl;
  if (!detached) std::cout << actor.call<&Keeper::read>().get();
}

}  // namespace
}  // namespace tuned::testing

int main(int argc, char** argv) try {
  const std::string mode = argc == 2 ? argv[1] : "";
  if (mode == "hold") {
    tuned::testing::hold(tuned::connect());
  } else {
    tuned::testing::ship(tuned::connect(), mode == "detach");
  }
} catch (const tuned::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
