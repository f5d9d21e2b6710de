#include "runtime/base/descriptors.hpp"

#include <sys/resource.h>

#include <algorithm>

namespace tuned::runtime {
namespace {

constexpr std::uint64_t daemons_own = 48;
constexpr std::uint64_t spare_for_programs = 16;

/// Read each time, since `prlimit` can change it.
std::uint64_t descriptors_for_users() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  const std::uint64_t limit = files.rlim_cur;
  return limit - std::min(limit / 2, daemons_own + max_objects_in_memory);
}

/// A reserve for the links of programs whose user is over quota.
Quota& spare_quota() {
  static auto* const quota = [] {
    auto* spare = new Quota();
    spare->set_terms({.bound = spare_for_programs});
    spare->set_shared(true);
    return spare;
  }();
  return *quota;
}

}  // namespace

Quota& descriptor_quota() {
  static auto* const quota = new Quota();  // Other threads may use it during exit.
  return *quota;
}

Charge take_descriptors(const std::string& user, unsigned count, DescriptorUse use) {
  Quota& quota = descriptor_quota();
  quota.set_capacity(descriptors_for_users());
  Charge charge(quota, user);
  const std::uint64_t wanted = quota.held_by(user) + count;
  if (use == DescriptorUse::worker && wanted > quota.bound_of(user) / 4 * 3) {
    throw quota.refusal(user);
  }
  if (charge.try_add(count)) return charge;
  Charge spare(spare_quota(), user);
  if (use != DescriptorUse::program_link || !spare.try_add(count)) throw quota.refusal(user);
  return spare;
}

std::shared_ptr<net::Link> with_charge(std::shared_ptr<net::Link> link, Charge charge) {
  const auto both = std::make_shared<std::pair<std::shared_ptr<net::Link>, Charge>>(
      std::move(link), std::move(charge));
  return {both, both->first.get()};
}

}  // namespace tuned::runtime
