#pragma once

#include <set>
#include <string>
#include <unordered_map>

#include "runtime/proto/amounts.hpp"

namespace tuned::runtime {

/// Who asks for resources. It decides who is charged, and whose CPUs they may borrow.
struct Claimant {
  std::string job;
  int depth = 1;      ///< 1 for what a program starts, 2 for what that starts, and so on.
  std::string actor;  ///< The actor's id, if the claimant is an actor.
  /// The actors that it works for: itself, its creator, and so on.
  std::set<std::string> serves;
  std::string user;
  std::string owner;  ///< Its experiment, or else its job.
  bool may_take_set_aside = false;
  std::string shape;  ///< Of a task's lease.
};

/// Amounts, added up for each user and for each owner.
class Accounts {
 public:
  void add(const Claimant& claimant, const Amounts& amounts);
  void subtract(const Claimant& claimant, const Amounts& amounts);
  [[nodiscard]] const Amounts& of_user(const std::string& user) const;
  [[nodiscard]] const Amounts& of_owner(const std::string& owner) const;
  /// Only the users who hold something.
  [[nodiscard]] const std::unordered_map<std::string, Amounts>& users() const { return users_; }

 private:
  std::unordered_map<std::string, Amounts> users_;
  std::unordered_map<std::string, Amounts> owners_;
};

/// Whether `available` is less than `needed` in one of the resources that `kinds` has.
[[nodiscard]] bool is_short(const Amounts& available, const Amounts& needed, const Amounts& kinds);

/// The largest fraction of any one resource in `total` that `amounts` make up.
[[nodiscard]] double dominant_share(const Amounts& amounts, const Amounts& total);

}  // namespace tuned::runtime
