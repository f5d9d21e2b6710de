// Actors and functions that several tests run on workers.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <tuned/tuned.hpp>

#include "tests/support/eventually.hpp"

namespace tuned::testing {

inline std::string variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? value : "(unset)";
}

inline std::string node_name() { return variable("TUNED_NODE_NAME"); }

inline bool is_gone(int process) {
  std::ifstream status("/proc/" + std::to_string(process) + "/stat");
  std::string line;
  return !std::getline(status, line) || line.find(") Z ") != std::string::npos;
}

inline void touch(const std::filesystem::path& file) { std::ofstream(file) << ::getpid() << '\n'; }

inline bool appears(const std::filesystem::path& file) {
  return eventually([&file] { return std::filesystem::exists(file); });
}

/// The CPUs of all live nodes: their total, or what is available.
inline double cpus(const Cluster& cluster, Resources NodeInfo::*which) {
  double sum = 0;
  for (const NodeInfo& node : cluster.nodes()) sum += node.alive ? *(node.*which).cpus : 0;
  return sum;
}

inline bool is_idle(const Cluster& cluster) {
  return cpus(cluster, &NodeInfo::available) == cpus(cluster, &NodeInfo::total);
}

class Counter {
 public:
  explicit Counter(int start = 0) : total_(start) {
    if (start < 0) throw std::invalid_argument("negative start");
  }

  int add(int amount) { return total_ += amount; }
  [[nodiscard]] int process() const { return total_ >= 0 ? ::getpid() : 0; }
  [[nodiscard]] std::string read(const std::string& name) const { return prefix_ + variable(name); }
  void nap() const { std::this_thread::sleep_for(std::chrono::milliseconds(total_ >= 0 ? 1 : 0)); }
  void crash() const {
    std::cerr << prefix_ << "my last words\n";
    std::abort();
  }
  bool wait_for(const std::filesystem::path& started, const std::filesystem::path& go) const {
    touch(started);
    return appears(go) && total_ >= 0;
  }

  using Methods = tuned::Methods<&Counter::add, &Counter::process, &Counter::read, &Counter::crash,
                                 &Counter::nap, &Counter::wait_for>;

 private:
  int total_;
  std::string prefix_;
};

}  // namespace tuned::testing
