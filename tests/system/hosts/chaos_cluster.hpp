#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tests/system/hosts/chaos_plan.hpp"
#include "tests/system/hosts/host_cluster.hpp"
#include "tests/system/hosts/network.hpp"

namespace tuned::testing::chaos {

/// A desk, a head and three nodes, one of them closed, with a program at the desk.
class ChaosCluster {
 public:
  /// `program` is "climber" for start_search(), or "weaver" for start_dataflow().
  ChaosCluster(Network& network, const std::string& program);

  void start_search(const std::string& name, int waves, int pause_ms);
  /// Starts programs/piper.cpp, which goes on through all faults.
  Process& start_channels();
  void start_dataflow(int steps);
  /// Lets the search take so many steps in all.
  void allow(int steps);
  /// Causes the fault, calls `meanwhile`, and returns when what was lost is back. Throws where it
  /// does not come back.
  void suffer(const Fault& fault, const std::function<void()>& meanwhile);

  /// Whether the program and every daemon do.
  [[nodiscard]] bool all_run();
  /// What there is on any host, but for the daemons and their caches.
  [[nodiscard]] std::vector<std::string> leftovers();
  /// For a failure's message.
  [[nodiscard]] std::string describe();

  [[nodiscard]] Process& program() { return *program_; }
  [[nodiscard]] const Host& desk() const { return desk_; }

 private:
  [[nodiscard]] Host& busy_node(const Fault& fault);
  void kill_worker(const Fault& fault);
  void stop_daemon(Host& host, int signal, const std::function<void()>& meanwhile);
  void cut_off(Host& host, const std::function<void()>& meanwhile);
  void await_listed(const Host& node, bool alive);

  Host& desk_;
  Host& head_;
  std::vector<Host*> nodes_;
  HostCluster cluster_;
  std::string installed_;
  std::vector<std::string> command_;
  Process* program_ = nullptr;
};

}  // namespace tuned::testing::chaos
