#include "runtime/head/state/accounts.hpp"

#include <algorithm>

namespace tuned::runtime {
namespace {

using Sums = std::unordered_map<std::string, Amounts>;

void subtract_from(Sums& sums, const std::string& key, const Amounts& amounts) {
  Amounts& sum = sums[key] -= amounts;
  std::erase_if(sum.custom, [](const auto& custom) { return custom.second == 0; });
  if (sum == Amounts()) sums.erase(key);
}

const Amounts& sum_of(const Sums& sums, const std::string& key) {
  static const Amounts* const nothing = new Amounts();
  const auto sum = sums.find(key);
  return sum == sums.end() ? *nothing : sum->second;
}

std::int64_t custom_of(const Amounts& amounts, const std::string& name) {
  const auto custom = amounts.custom.find(name);
  return custom == amounts.custom.end() ? 0 : custom->second;
}

}  // namespace

void Accounts::add(const Claimant& claimant, const Amounts& amounts) {
  users_[claimant.user] += amounts;
  owners_[claimant.owner] += amounts;
}

void Accounts::subtract(const Claimant& claimant, const Amounts& amounts) {
  subtract_from(users_, claimant.user, amounts);
  subtract_from(owners_, claimant.owner, amounts);
}

const Amounts& Accounts::of_user(const std::string& user) const { return sum_of(users_, user); }

const Amounts& Accounts::of_owner(const std::string& owner) const { return sum_of(owners_, owner); }

bool is_short(const Amounts& available, const Amounts& needed, const Amounts& kinds) {
  const auto lacks = [](std::int64_t has, std::int64_t needs, std::int64_t counts) {
    return counts > 0 && needs > 0 && has < needs;
  };
  return lacks(available.cpus, needed.cpus, kinds.cpus) ||
         lacks(available.gpus, needed.gpus, kinds.gpus) ||
         lacks(available.memory_bytes, needed.memory_bytes, kinds.memory_bytes) ||
         std::ranges::any_of(needed.custom, [&](const auto& custom) {
           const auto& [name, amount] = custom;
           return lacks(custom_of(available, name), amount, custom_of(kinds, name));
         });
}

double dominant_share(const Amounts& amounts, const Amounts& total) {
  const auto part = [](std::int64_t some, std::int64_t all) {
    return all > 0 ? static_cast<double>(some) / static_cast<double>(all) : 0;
  };
  double share = std::max({part(amounts.cpus, total.cpus), part(amounts.gpus, total.gpus),
                           part(amounts.memory_bytes, total.memory_bytes)});
  for (const auto& [name, amount] : amounts.custom) {
    share = std::max(share, part(amount, custom_of(total, name)));
  }
  return share;
}

}  // namespace tuned::runtime
