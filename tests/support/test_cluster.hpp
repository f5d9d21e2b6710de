#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "tests/support/process.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tuned::testing {

struct TestNode {
  std::string name{};
  int cpus = 1;
  std::vector<std::string> flags{};          ///< More flags for `tuned node`.
  std::map<std::string, std::string> env{};  ///< More variables for the daemon.
};

/// `a` and `b`, with one CPU each. Others reach `b` as if it were on another host.
[[nodiscard]] std::vector<TestNode> two_nodes();

/// A real head named `head`, on loopback and with no CPUs of its own, and its node daemons.
class TestCluster {
 public:
  /// Returns once the head lists every node. Throws, with the daemons' output, where it does not.
  explicit TestCluster(const std::vector<TestNode>& nodes = two_nodes(),
                       const std::vector<std::string>& head_flags = {},
                       std::string binary = tuned_binary());
  TestCluster(const TestCluster&) = delete;
  TestCluster& operator=(const TestCluster&) = delete;
  ~TestCluster();

  /// Starts one more node, or one that has ended again, and waits until the head lists it.
  Process& add_node(const TestNode& node);
  /// With SIGKILL, and waits for its end.
  void kill(const std::string& name);
  /// As it was first started. Returns once the nodes that still run are back, since the head would
  /// wait all of --node-timeout for one that a test kills before that.
  void restart_head();
  /// Stops the nodes, then the head, with SIGTERM. True where all that still ran exited with 0.
  bool stop();

  [[nodiscard]] std::filesystem::path ticket() const { return state("head") / "admin.ticket"; }
  [[nodiscard]] std::filesystem::path node_ticket() const { return state("head") / "node.ticket"; }
  /// The state folder of the daemon with this name.
  [[nodiscard]] std::filesystem::path state(const std::string& name) const {
    return folder_ / name;
  }
  [[nodiscard]] Process& daemon(const std::string& name) { return daemons_.at(name); }
  /// Runs `tuned ARGUMENTS... --cluster TICKET`.
  [[nodiscard]] Finished command(std::vector<std::string> arguments) const;
  /// The same with another ticket.
  [[nodiscard]] Finished command_as(const std::filesystem::path& ticket,
                                    std::vector<std::string> arguments) const;
  /// Gives the path of their ticket. Throws where `tuned user add` fails.
  std::filesystem::path add_user(const std::string& name, double weight = 1) const;
  /// What the daemons have written so far, for a failure's message.
  [[nodiscard]] std::string logs() const;

 private:
  void start_node(const TestNode& node);
  void await_nodes(const std::vector<TestNode>& nodes);

  std::string binary_;
  std::vector<std::string> head_argv_;
  TemporaryFolder folder_;
  std::map<std::string, Process> daemons_;
};

}  // namespace tuned::testing
