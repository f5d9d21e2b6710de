#pragma once

#include <gtest/gtest.h>

#include "tests/runtime/head/scheduler/stream.hpp"

namespace tuned::runtime {

using Ask = Simulation::Ask;
using Owner = Simulation::Owner;

inline Ask group_of(int count, Strategy strategy = Strategy::pack) {
  return {Work::group, std::vector(static_cast<std::size_t>(count), cpus(1)), strategy};
}

class Placing : public testing::Test {
 protected:
  void add_nodes(int count, int cpus_each) {
    for (int i = 0; i < count; ++i) sim.add_node("n" + std::to_string(i), cpus(cpus_each));
  }
  Owner search(const std::string& user) { return sim.experiment(sim.job(user)); }
  void tick(int count) {
    for (int i = 0; i < count; ++i) sim.tick();
  }
  std::string reason(const Owner& asker, const std::string& id) {
    return sim.why(asker, id).waits().at(0).reason();
  }

  Simulation sim;
};

}  // namespace tuned::runtime
