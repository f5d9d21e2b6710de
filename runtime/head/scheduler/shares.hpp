#pragma once

#include <compare>
#include <functional>
#include <string>
#include <unordered_map>

#include "runtime/head/state/accounts.hpp"

namespace tuned::runtime {

/// Weighted dominant resource fairness: among users, then among the owners of one user.
class Shares {
 public:
  /// The lowest is served first.
  struct Rank {
    double user_level = 0;  ///< The dominant share, divided by the weight.
    double user_turn = 0;
    double owner_level = 0;
    double owner_turn = 0;
    std::uint64_t arrival = 0;

    auto operator<=>(const Rank& other) const = default;
  };

  Shares(const Accounts& held, const Amounts& total) : held_(held), total_(total) {}

  /// Also forgets the turns of an earlier user of that name.
  void set_weight(const std::string& user, double weight) { users_[user] = {.weight = weight}; }
  void on_granted(const Claimant& claimant, const Amounts& amounts);
  void forget_owners(const std::function<bool(const std::string&)>& is_gone);
  /// Reserved resources, which count towards a share as if they were held.
  [[nodiscard]] Accounts& promised() { return promised_; }

  /// As Rank::user_level, for a user who holds `amounts`.
  [[nodiscard]] double level(const std::string& name, const Amounts& amounts) const;
  /// Ranks `claimant` as if it did not hold `less`.
  [[nodiscard]] Rank rank(const Claimant& claimant, std::uint64_t arrival,
                          const Amounts& less = {}) const;
  [[nodiscard]] double size_of(const Amounts& amounts) const {
    return dominant_share(amounts, total_);
  }
  /// The sizes of all grants so far, added up.
  [[nodiscard]] double granted() const { return granted_; }
  /// How far `more` would take `claimant` past its fair part of what it shares with a `rival` that
  /// asks for `theirs`: 0 for not at all, 1 for twice that part.
  [[nodiscard]] double excess(const Claimant& claimant, const Amounts& more, const Claimant& rival,
                              const Amounts& theirs) const;

 private:
  /// Breaks ties by start-time fair queueing, so that equals take turns in line with their weights.
  struct User {
    double weight = 1;
    double next_turn = 0;
    double owners_turn = 0;  ///< The turn of this user's owner that was served last.
  };

  [[nodiscard]] User user(const std::string& name) const;
  [[nodiscard]] Amounts of_user(const Claimant& claimant) const;
  [[nodiscard]] Amounts of_owner(const Claimant& claimant) const;

  const Accounts& held_;
  const Amounts& total_;
  Accounts promised_;
  std::unordered_map<std::string, User> users_;
  std::unordered_map<std::string, double> owners_next_turns_;
  double turn_ = 0;
  double granted_ = 0;
};

}  // namespace tuned::runtime
