#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "tune/space/combinations.hpp"

namespace tuned::tune::detail {

/// Gives the combinations of a space's grids, or of a sweep, their turns, round after round. A
/// trial that ran out of turn, as under an earlier space, takes its combination's next turn.
class GridTurns {
 public:
  /// Both must outlive it.
  GridTurns(const Space& space, const Combinations& grid);

  /// The index of the combination whose turn it is. Not all may be used up.
  [[nodiscard]] std::uint64_t next();
  void on_start(const Params& params);
  /// That combination has no point left, and gets no more turns.
  void use_up(std::uint64_t index) { used_up_.insert(index); }
  [[nodiscard]] bool are_all_used_up() const { return used_up_.size() == grid_.size(); }
  /// How many of the trials so far take none of the first `turns` turns, since their combination is
  /// gone or has had enough. `turns` is the same in each call.
  [[nodiscard]] std::uint64_t surplus(std::uint64_t turns);

 private:
  [[nodiscard]] std::string key_of_grids(const Params& params) const;
  [[nodiscard]] std::string key_at(std::uint64_t index) const;

  const Space& space_;
  const Combinations& grid_;
  std::vector<std::string> names_;  ///< Those that tell one combination from another.
  std::uint64_t turn_ = 0;
  std::unordered_map<std::string, std::uint64_t> out_of_turn_;  ///< Trials, by combination.
  std::unordered_set<std::uint64_t> used_up_;
  std::optional<std::uint64_t> surplus_;  ///< Once it has been counted.
};

}  // namespace tuned::tune::detail
