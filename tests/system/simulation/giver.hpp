#pragma once

#include "tests/system/simulation/holder.hpp"

namespace tuned::simulation {

/// A program that passes objects to a Keeper of its own and to a detached one. Its tasks are
/// the siblings of the first, which lends them its CPU while it waits for a channel.
class Giver final : public Holder {
 public:
  /// Where `is_calm`, no fault strikes in its time, so it ends only once its objects are freed.
  Giver(World& world, const std::string& user, bool is_calm)
      : Holder(world, user), is_calm_(is_calm), acts_left_(20 + world.below(60)) {}

 private:
  void act() override;
  std::string spawn(bool detached, const std::string& partner);
  void on_state(const proto::FromHead& message) override;
  void start_task();
  void end_task();
  void finish();

  bool is_calm_;
  int acts_left_;
  bool has_begun_ = false;
  int rounds_unfreed_ = 0;
  std::string lease_;
  std::string task_worker_;
};

}  // namespace tuned::simulation
