#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/head/scheduler/holders.hpp"
#include "runtime/head/scheduler/seating.hpp"
#include "runtime/head/scheduler/shares.hpp"
#include "runtime/head/scheduler/wait_queue.hpp"

namespace tuned::runtime {

/// Keeps small requests from starving large ones: sets resources aside for the first of a line as
/// they come free, but only where passing holders are all that is in its way.
class Holdbacks {
 public:
  struct Holdback {
    const Line* line = nullptr;
    std::map<PoolId, Amounts> amounts;
    std::map<PoolId, std::vector<std::int64_t>> gpus;  ///< Those of each part that goes there.
    Amounts promised;                                  ///< What of that is on nodes.
    Amounts asked;
    double excess = 0;   ///< As in Shares.
    std::string debtor;  ///< The user or the owner that goes beyond its share.
  };

  Holdbacks(Ledger& ledger, const Seating& seating, const Holders& holders, Shares& shares)
      : ledger_(ledger), seating_(seating), holders_(holders), shares_(shares) {}

  /// Whether `seats` have taken some of what `line` lacks.
  [[nodiscard]] bool is_overtaken(const Line& line, const std::vector<Seat>& seats) const;
  /// `rival` is about to overtake `line`, whose turn it is. Holds back, if that is fair and of use.
  void consider(Line& line, const Want& rival);
  /// Whether a holder that something is held back for may itself be waiting for `want`.
  [[nodiscard]] bool lets_pass(const Want& want) const;

  /// Gives what `attempt` gives while the line's own resources are not set aside.
  template <class Attempt>
  auto for_line(const Line& line, const Attempt& attempt) {
    const Holdback* own = find(line);
    if (own == nullptr) return attempt();
    for (const auto& [pool, amounts] : own->amounts) ledger_.put_back(pool, amounts);
    auto result = attempt();
    for (const auto& [pool, amounts] : own->amounts) ledger_.set_aside(pool, amounts);
    return result;
  }

  void on_placed(const Line& line, const std::vector<Seat>& seats);
  void on_released(GrantId id, const Holders::Holder& holder);
  /// Both add the pools that they open up to `gained`.
  void lift(const Line& line, std::set<PoolId>& gained);
  void lift_hopeless(std::set<PoolId>& gained);

  [[nodiscard]] const Holdback* find(const Line& line) const;
  /// By the id of the line.
  [[nodiscard]] const std::map<std::uint64_t, Holdback>& all() const { return holdbacks_; }

 private:
  void plan(Line& line, Holdback& holdback) const;
  [[nodiscard]] bool is_hopeless(const Holdback& holdback);

  Ledger& ledger_;
  const Seating& seating_;
  const Holders& holders_;
  Shares& shares_;
  std::map<std::uint64_t, Holdback> holdbacks_;
  std::unordered_map<GrantId, std::pair<std::string, double>> beyond_share_;
  /// By debtor, the tick until which it does not go beyond its share again.
  std::unordered_map<std::string, double> repaid_at_;
};

}  // namespace tuned::runtime
