#pragma once

#include <optional>
#include <set>
#include <string>

#include "runtime/auth/redial.hpp"
#include "runtime/node/inventory.hpp"
#include "tests/system/simulation/world.hpp"

namespace tuned::simulation {

/// One life of a node, from joining until it is killed, drained or given up.
class Node final : public Process {
 public:
  Node(World& world, std::string name, const runtime::Amounts& total, bool is_heads);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node() override;

  void on_second() override;
  void drain();
  void crash_a_worker();
  [[nodiscard]] bool has_joined() const { return has_joined_; }
  [[nodiscard]] bool is_draining() const { return is_draining_; }
  void store(const proto::Reference& object);
  void drop(const std::string& object) { objects_.erase(object); }
  [[nodiscard]] const std::string& life() const { return life_; }
  /// Each with its scope.
  [[nodiscard]] const std::map<std::string, std::string>& objects() const { return objects_; }
  /// No worker, no object and no scope's files.
  [[nodiscard]] bool is_empty() const;

 private:
  void work() override;
  void make_ready(Worker& worker);
  void on_dialled() override;
  void on_message(proto::FromHead& message) override;
  void on_closed() override;

  void on_greeted();
  /// Has the durable actors depart. True once all have.
  [[nodiscard]] bool move_actors();
  void drop_objects(const proto::FromHead& order);
  void tell(const proto::ToHead& report);
  [[nodiscard]] proto::Join describe() const;

  std::string name_;
  std::string life_;
  runtime::Redial redial_;
  runtime::Inventory inventory_;
  std::set<std::string> workers_;
  std::map<std::string, std::string> objects_;
  std::set<std::string> scopes_;  ///< Of which it has told, for their objects.
  bool has_joined_ = false;
  bool is_away_ = false;
  bool is_draining_ = false;
  int drained_ = 0;
  int silent_s_ = 0;
};

}  // namespace tuned::simulation
