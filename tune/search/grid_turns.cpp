#include "tune/search/grid_turns.hpp"

#include <algorithm>

#include "tune/space/conditions.hpp"

namespace tuned::tune::detail {

GridTurns::GridTurns(const Space& space, const Combinations& grid) : space_(space), grid_(grid) {
  const Params combination = grid.at(0);
  const Domains domains = domains_in(space);
  const auto is_settled = [&](std::string_view name) {
    return combination.contains(std::string(name)) || domains.at(name)->size() == 1U;
  };
  for (const auto& entry : combination) {
    // Where a drawn value decides whether it applies, a trial in its turn may lack it.
    if (std::ranges::all_of(with_ancestors(domains, {entry.first}), is_settled))
      names_.push_back(entry.first);
  }
}

std::uint64_t GridTurns::next() {
  for (;; ++turn_) {
    const std::uint64_t index = turn_ % grid_.size();
    if (used_up_.contains(index)) continue;
    const auto taken = out_of_turn_.empty() ? out_of_turn_.end() : out_of_turn_.find(key_at(index));
    if (taken == out_of_turn_.end()) return index;
    if (--taken->second == 0) out_of_turn_.erase(taken);
  }
}

void GridTurns::on_start(const Params& params) {
  const std::string key = key_of_grids(params);
  const bool is_its_turn = !out_of_turn_.contains(key) && key == key_at(turn_ % grid_.size());
  ++(is_its_turn ? turn_ : out_of_turn_[key]);
  if (!is_its_turn) surplus_.reset();
}

std::uint64_t GridTurns::surplus(std::uint64_t turns) {
  if (surplus_) return *surplus_;
  auto left = out_of_turn_;
  for (std::uint64_t turn = turn_; !left.empty() && turn < std::min(turns, turn_ + grid_.size());
       ++turn) {
    const auto taken = left.find(key_at(turn % grid_.size()));
    const std::uint64_t rounds = (turns - 1 - turn) / grid_.size() + 1;
    if (taken != left.end()) taken->second -= std::min(taken->second, rounds);
  }
  std::uint64_t count = 0;
  for (const auto& entry : left) count += entry.second;
  surplus_ = count;
  return count;
}

std::string GridTurns::key_of_grids(const Params& params) const {
  std::string key;
  for (const std::string& name : names_)
    key += params.contains(name) ? key_of(params.at(name)) : "-";
  return key;
}

std::string GridTurns::key_at(std::uint64_t index) const {
  return names_.empty() ? "" : key_of_grids(settled(space_, grid_.at(index)));
}

}  // namespace tuned::tune::detail
