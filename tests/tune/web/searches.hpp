// What the tests of both pages show.
#pragma once

#include <future>
#include <tuned/tune.hpp>

#include "tests/system/sharing/shared_cluster.hpp"

namespace tuned::testing {

inline constexpr const char* markup = R"(</script><!--<img src=x onerror="window.broken=1">)";

inline tune::Space space_with_markup() {
  return {{"matters", tune::uniform(0, 1)},
          {"idle", tune::loguniform(1e-3, 1)},
          {markup, tune::choice({markup, "plain"})}};
}

/// Trials 3 and 5 fail alike, and 7 otherwise. Trial 60 never ends.
inline void descend(tune::Trial& trial) {
  std::cout << "trial " << trial.id() << " says " << markup << std::endl;
  if (trial.id() == 3 || trial.id() == 5) {
    throw std::runtime_error(markup + (" at step " + std::to_string(trial.id())));
  }
  if (trial.id() == 7) throw std::runtime_error("no data");
  for (int step = 1; step <= 3; ++step) {
    trial.report({{"loss", trial.param<double>("matters") + 1.0 / step}});
  }
  if (trial.id() == 60) sleep_for_ever();
}

inline tune::Results search_on(const Cluster& cluster, const std::filesystem::path& storage,
                               int trials) {
  return tune::run(cluster, tune::trainable(descend), space_with_markup(),
                   {.name = "descent",
                    .storage = storage,
                    .num_samples = trials,
                    .seed = 1,
                    .searcher = tune::random_search(),
                    .quiet = true});
}

/// `tuned dashboard` with one ticket.
struct Dashboard {
  explicit Dashboard(const std::filesystem::path& ticket)
      : process({tuned_binary(), "dashboard", "--cluster", ticket}) {
    if (!eventually([this] { return process.out().ends_with('\n'); })) {
      throw std::runtime_error(process.err());
    }
    address = process.out();
    address.pop_back();
  }

  Process process;
  std::string address;
};

/// Alice has a search with one trial left, and a task that no node can hold.
class LiveSearch : public SharedCluster {
 protected:
  void TearDown() override {
    EXPECT_EQ(daemons.command({"stop", experiment}).status, 0);
    EXPECT_THROW(search.get(), Error);
  }

  TemporaryFolder folder;
  std::future<tune::Results> search =
      std::async(std::launch::async, [this] { return search_on(alice, folder.path(), 61); });
  const std::string experiment = id_of("experiment");
  const Future<std::string> waiting = alice.submit({.resources = {.cpus = 64}}, node_name);
};

}  // namespace tuned::testing
