#pragma once

#include <optional>
#include <string>

#include "tests/system/simulation/program.hpp"

namespace tuned::simulation {

/// The process of a durable actor that counts. It checks that it starts from no lower a count than
/// the head has confirmed to any incarnation, even one that was cut off and went on saving.
class Saver final : public Program {
 public:
  Saver(World& world, const Worker& worker);

  /// Its node drains. True once it has told the head.
  [[nodiscard]] bool depart();

 private:
  void act() override;
  void on_state(const proto::FromHead& /*message*/) override {}
  void ask(proto::ToHead message, OnReply on_reply);

  std::string actor_;
  std::optional<int> count_;  ///< Once it is loaded.
  bool is_asking_ = false;
  bool is_departing_ = false;
  bool is_finished_ = false;
};

}  // namespace tuned::simulation
