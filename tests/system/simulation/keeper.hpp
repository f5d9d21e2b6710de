#pragma once

#include <string_view>

#include "tests/system/simulation/holder.hpp"

namespace tuned::simulation {

/// The process of an actor that keeps some of the objects that it is given, returns some, and
/// passes some on. For some calls it runs a task, and lends its CPU while it waits for that.
/// Some also wait now and then for their partner, which the head takes for a channel.
class Keeper final : public Holder {
 public:
  /// Begins its constructor's arguments. The id of the actor that it calls may follow.
  static constexpr std::string_view mark = "keeper ";

  Keeper(World& world, const Worker& worker);

 private:
  void act() override;
  void on_state(const proto::FromHead& message) override;

  /// False where it has to wait for a task.
  bool serve(const std::shared_ptr<DirectLink>& link, Worker& self);
  void wait_for_channel(Worker& self, bool waits);
  void start_task(Worker& self);
  void end_task(Worker& self);

  std::string id_;
  std::string partner_;
  std::string channel_;
  int channel_rounds_ = 0;  ///< What is left of its wait.
  std::map<std::shared_ptr<DirectLink>, Loans> loans_;
  int busy_rounds_ = 0;
  std::string lease_;
  std::string task_worker_;
  std::optional<runtime::Amounts> lent_;
};

}  // namespace tuned::simulation
