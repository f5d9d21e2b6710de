#include "runtime/node/node_drain.hpp"

#include <algorithm>
#include <utility>

namespace tuned::runtime {

bool NodeDrain::has_retired(const std::string& worker) const {
  const auto actor = actors_.find(worker);
  return actor != actors_.end() && actor->second == Stage::retired;
}

NodeDrain::Actions NodeDrain::on_begin() {
  has_begun_ = true;
  return on_second();
}

NodeDrain::Actions NodeDrain::on_second() {
  is_move_due_ = true;
  return advance();
}

NodeDrain::Actions NodeDrain::on_leases_gone() {
  are_leases_gone_ = true;
  return advance();
}

NodeDrain::Actions NodeDrain::on_calls_done(const std::string& worker) {
  const auto actor = actors_.find(worker);
  if (actor != actors_.end() && actor->second == Stage::finishing) actor->second = Stage::finished;
  return advance();
}

NodeDrain::Actions NodeDrain::on_exit(const std::string& worker) {
  actors_.erase(worker);
  return advance();
}

NodeDrain::Actions NodeDrain::on_objects_moved(bool has_moved_all) {
  const bool was_last = std::exchange(move_, Move::none) == Move::last;
  return was_last && has_moved_all ? Actions{.is_done = true} : advance();
}

NodeDrain::Actions NodeDrain::advance() {
  Actions actions;
  if (!has_begun_) return actions;
  const bool have_all_finished = std::ranges::all_of(
      actors_, [](const auto& actor) { return actor.second >= Stage::finished; });
  for (auto& [worker, stage] : actors_) {
    if (are_leases_gone_ && stage == Stage::running) {
      stage = Stage::finishing;
      actions.ask_to_finish.push_back(worker);
    } else if (have_all_finished && stage == Stage::finished) {
      stage = Stage::retired;
      actions.retire.push_back(worker);
    }
  }
  const bool is_empty = are_leases_gone_ && actors_.empty();
  if (move_ == Move::none && (is_move_due_ || (is_empty && !has_tried_last_move_))) {
    move_ = is_empty ? Move::last : Move::early;
    has_tried_last_move_ = is_empty;
    is_move_due_ = false;
    actions.moves_objects = true;
    actions.closes_store = is_empty;
  }
  return actions;
}

}  // namespace tuned::runtime
