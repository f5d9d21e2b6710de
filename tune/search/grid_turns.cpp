#include "tune/search/grid_turns.hpp"

#include <algorithm>

#include "tune/space/conditions.hpp"

namespace tuned::tune::detail {

std::uint64_t GridTurns::next() {
  for (;; ++turn_) {
    const std::uint64_t index = turn_ % grid_.size();
    if (used_up_.contains(index)) continue;
    const auto taken = out_of_turn_.empty() ? out_of_turn_.end() : out_of_turn_.find(key_at(index));
    if (taken == out_of_turn_.end()) return index;
    if (--taken->second == 0) out_of_turn_.erase(taken);
  }
}

bool GridTurns::on_start(const Params& params) {
  const std::string key = key_of_grids(params);
  const bool is_its_turn = !out_of_turn_.contains(key) && key == key_at(turn_ % grid_.size());
  ++(is_its_turn ? turn_ : out_of_turn_[key]);
  return is_its_turn;
}

std::uint64_t GridTurns::surplus(std::uint64_t turns) const {
  auto left = out_of_turn_;
  for (std::uint64_t turn = turn_; !left.empty() && turn < std::min(turns, turn_ + grid_.size());
       ++turn) {
    const auto taken = left.find(key_at(turn % grid_.size()));
    const std::uint64_t rounds = (turns - 1 - turn) / grid_.size() + 1;
    if (taken != left.end()) taken->second -= std::min(taken->second, rounds);
  }
  std::uint64_t count = 0;
  for (const auto& entry : left) count += entry.second;
  return count;
}

std::string GridTurns::key_of_grids(const Params& params) const {
  std::string key;
  for (const auto& [name, domain] : space_) {
    if (domain.kind() != Domain::Kind::grid) continue;
    key += params.contains(name) ? key_of(params.at(name)) : "-";
  }
  return key;
}

std::string GridTurns::key_at(std::uint64_t index) const {
  return grid_.num_domains() == 0 ? "" : key_of_grids(settled(space_, grid_.at(index)));
}

}  // namespace tuned::tune::detail
