#include "runtime/process/confine/landlock.hpp"

#include <sys/stat.h>

#include <cerrno>
#include <cstdint>

#include "runtime/base/new_calls.hpp"

namespace tuned::runtime {
namespace {

// As in <linux/landlock.h>, which may be older than the kernel, or missing.
using Access = unsigned long long;
constexpr Access execute = 1U << 0U;
constexpr Access write_file = 1U << 1U;
constexpr Access read_file = 1U << 2U;
constexpr Access read_dir = 1U << 3U;
constexpr Access refer = 1U << 13U;
constexpr Access all_of_version_2 = (1U << 14U) - 1;
constexpr Access truncate_file = 1U << 14U;
constexpr Access resolve_unix = 1U << 16U;
constexpr long first_with_truncate = 3;
constexpr long first_with_resolve_unix = 9;
constexpr unsigned ask_for_version = 1;
constexpr int path_beneath = 1;

/// A ruleset that does not handle `refer` lets no file move to another folder.
constexpr Access of_reading = execute | read_file | refer;
constexpr Access of_a_file = execute | write_file | read_file | truncate_file | resolve_unix;

bool add_rule(const net::Fd& ruleset, const net::Fd& file, Access access) {
  const struct [[gnu::packed]] {
    Access allowed;
    std::int32_t parent;
  } rule{access, file.get()};
  return ::syscall(new_call::landlock_add_rule, ruleset.get(), path_beneath, &rule, 0) == 0;
}

}  // namespace

Landlock::Landlock(net::Fd for_reading) : ruleset_(std::move(for_reading)), handled_(of_reading) {}

bool Landlock::open() {
  const long version = ::syscall(new_call::landlock_create_ruleset, nullptr, 0, ask_for_version);
  if (version == 1) errno = EOPNOTSUPP;
  if (version <= 1) return false;
  return create(all_of_version_2 | (version >= first_with_truncate ? truncate_file : 0) |
                (version >= first_with_resolve_unix ? resolve_unix : 0));
}

bool Landlock::open_for_reading() { return create(of_reading); }

bool Landlock::create(Access handled) {
  handled_ = handled;
  ruleset_ = net::Fd(static_cast<int>(
      ::syscall(new_call::landlock_create_ruleset, &handled_, sizeof handled_, 0)));
  return static_cast<bool>(ruleset_);
}

bool Landlock::allow(const net::Fd& file, Right right) const {
  if (right == Right::none) return true;
  struct stat status {};
  if (::fstat(file.get(), &status) != 0) return false;
  const bool is_folder = S_ISDIR(status.st_mode);
  if (S_ISLNK(status.st_mode)) return true;
  Access access = execute | read_file;
  if (right == Right::write) access = ~resolve_unix;
  if (right == Right::all) access = handled_;
  return add_rule(ruleset_, file, access & handled_ & (is_folder ? handled_ : of_a_file));
}

bool Landlock::allow_listing(const net::Fd& folder) const {
  return add_rule(ruleset_, folder, read_dir);
}

bool Landlock::enforce() const {
  return ::syscall(new_call::landlock_restrict_self, ruleset_.get(), 0) == 0;
}

bool still_applies(Right right, const net::Fd& file) {
  struct stat status {};
  if (::fstat(file.get(), &status) != 0) return false;
  if (right == Right::read_public_file) {
    return !S_ISDIR(status.st_mode) && (status.st_mode & S_IROTH) != 0;
  }
  return (right != Right::read_public_tree && right != Right::read_listed) ||
         (S_ISDIR(status.st_mode) && (status.st_mode & S_IXOTH) != 0);
}

}  // namespace tuned::runtime
