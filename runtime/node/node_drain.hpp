#pragma once

#include <map>
#include <string>
#include <vector>

namespace tuned::runtime {

/// The order in which a node drains. Tasks and trials leave first, since they may need its actors.
/// Then all actors finish the calls that they have, and only then does any end, since one may need
/// another. Objects move all along, in case time runs out, and once more when no more can come.
class NodeDrain {
 public:
  struct Actions {
    std::vector<std::string> ask_to_finish;  ///< on_calls_done() follows for each worker.
    std::vector<std::string> retire;
    bool moves_objects = false;  ///< on_objects_moved() follows.
    bool is_done = false;
    /// Before that move. Another draining node's object would otherwise come too late to move on.
    bool closes_store = false;
  };

  /// Call for every actor, also before the drain begins.
  void on_actor_started(const std::string& worker) { actors_[worker] = Stage::running; }
  [[nodiscard]] bool has_retired(const std::string& worker) const;

  [[nodiscard]] Actions on_begin();
  [[nodiscard]] Actions on_second();
  [[nodiscard]] Actions on_leases_gone();
  [[nodiscard]] Actions on_calls_done(const std::string& worker);
  [[nodiscard]] Actions on_exit(const std::string& worker);
  /// Unless `has_moved_all`, it is tried again in a second.
  [[nodiscard]] Actions on_objects_moved(bool has_moved_all);

 private:
  enum class Stage { running, finishing, finished, retired };
  enum class Move { none, early, last };

  [[nodiscard]] Actions advance();

  std::map<std::string, Stage> actors_;
  bool has_begun_ = false;
  bool are_leases_gone_ = false;
  bool is_move_due_ = false;
  bool has_tried_last_move_ = false;
  Move move_ = Move::none;
};

}  // namespace tuned::runtime
