#pragma once

#include <map>
#include <set>
#include <string>

#include "tests/system/simulation/program.hpp"

namespace tuned::simulation {

/// Makes and ends actors, groups and tasks at random, all under the same name as every other such
/// program, and tries to end what is not its own.
class Tenant final : public Program {
 public:
  Tenant(World& world, const std::string& user, int acts)
      : Program(world, user), acts_left_(acts) {}

 private:
  struct Actor {
    int max_restarts = 0;
    std::string group{};
    bool is_durable = false;
    bool awaits_arguments = false;
    bool was_deferred = false;  ///< It was spawned without them.
  };
  struct Task {
    std::string worker;
  };

  void act() override;
  void on_state(const proto::FromHead& message) override;

  void spawn();
  void give_arguments();
  void find();
  void reserve();
  void submit();
  void end_one();
  void end_task(const std::string& id);
  void meddle();
  void on_actor(const proto::ActorState& state);
  void on_lease(const proto::LeaseState& state);

  int acts_left_;
  std::map<std::string, Actor> actors_;
  std::string named_;
  std::set<std::string> groups_;
  std::map<std::string, Task> tasks_;
};

}  // namespace tuned::simulation
