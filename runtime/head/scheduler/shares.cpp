#include "runtime/head/scheduler/shares.hpp"

#include <algorithm>
#include <cmath>

namespace tuned::runtime {
namespace {

/// So that 3/10 at the weight 3 ties with 1/10.
double rounded(double level) { return std::round(level * 1e10) / 1e10; }

}  // namespace

Shares::User Shares::user(const std::string& name) const {
  const auto found = users_.find(name);
  return found == users_.end() ? User() : found->second;
}

Amounts Shares::of_user(const Claimant& claimant) const {
  Amounts amounts = held_.of_user(claimant.user);
  amounts += promised_.of_user(claimant.user);
  return amounts;
}

Amounts Shares::of_owner(const Claimant& claimant) const {
  Amounts amounts = held_.of_owner(claimant.owner);
  amounts += promised_.of_owner(claimant.owner);
  return amounts;
}

void Shares::on_granted(const Claimant& claimant, const Amounts& amounts) {
  const double size = size_of(amounts);
  if (size == 0) return;
  granted_ += size;
  User& served = users_[claimant.user];
  turn_ = std::max(turn_, served.next_turn);
  served.next_turn = turn_ + size / served.weight;
  double& owners_next_turn = owners_next_turns_[claimant.owner];
  served.owners_turn = std::max(served.owners_turn, owners_next_turn);
  owners_next_turn = served.owners_turn + size;
}

void Shares::forget_owners(const std::function<bool(const std::string&)>& is_gone) {
  std::erase_if(owners_next_turns_, [&](const auto& owner) { return is_gone(owner.first); });
}

double Shares::level(const std::string& name, const Amounts& amounts) const {
  return rounded(size_of(amounts) / user(name).weight);
}

Shares::Rank Shares::rank(const Claimant& claimant, std::uint64_t arrival,
                          const Amounts& less) const {
  const User own = user(claimant.user);
  const auto owner = owners_next_turns_.find(claimant.owner);
  return {.user_level = rounded(size_of(of_user(claimant) -= less) / own.weight),
          .user_turn = std::max(turn_, own.next_turn),
          .owner_level = rounded(size_of(of_owner(claimant) -= less)),
          .owner_turn =
              std::max(own.owners_turn, owner == owners_next_turns_.end() ? 0 : owner->second),
          .arrival = arrival};
}

double Shares::excess(const Claimant& claimant, const Amounts& more, const Claimant& rival,
                      const Amounts& theirs) const {
  if (claimant.owner == rival.owner) return 0;
  const bool is_same_user = claimant.user == rival.user;
  Amounts own = is_same_user ? of_owner(claimant) : of_user(claimant);
  Amounts other = is_same_user ? of_owner(rival) : of_user(rival);
  const double before = size_of(own);
  const double after = size_of(own += more);
  if (after == 0) return 0;
  const double shared = std::max(after, before + size_of(other += theirs));
  const double weight = user(claimant.user).weight;
  const double part = shared * weight / (weight + user(rival.user).weight);
  return std::max(0.0, rounded(after / part - 1));
}

}  // namespace tuned::runtime
