// Runs a command with TUNED_CLUSTER set to a head and two node daemons of its own.
// Usage: with_cluster COMMAND [ARGUMENT...]
#include <iostream>

#include "tests/support/test_cluster.hpp"

int main(int argc, char** argv) try {
  if (argc < 2) {
    std::cerr << "usage: with_cluster COMMAND [ARGUMENT...]\n";
    return 2;
  }
  tuned::testing::TestCluster cluster;
  tuned::testing::Process command({argv + 1, argv + argc},
                                  {.env = {{"TUNED_CLUSTER", cluster.ticket()}}, .capture = false});
  int status = command.wait(std::chrono::hours(24));
  if (!cluster.stop()) {
    std::cerr << "with_cluster: a daemon did not stop cleanly\n";
    status = 1;
  }
  if (status != 0) std::cerr << cluster.logs();
  return status;
} catch (const std::exception& error) {
  std::cerr << "with_cluster: " << error.what() << '\n';
  return 1;
}
