#include "runtime/node/users/user_ids.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <grp.h>
#include <pwd.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <tuned/error.hpp>
#include <vector>

namespace tuned::runtime {
namespace {

// https://systemd.io/UIDS-GIDS/ lists 0x70000000-0x7FFDFFFF as unused. SSSD maps directories' users
// up to 2000200000, so the blocks start above that.
constexpr std::uint32_t first_block = 0x7740;
constexpr std::uint32_t block_count = 0x7FFE - first_block;
constexpr std::uint32_t block_size = 0x10000;
constexpr std::uint32_t blocks_to_try = 16;
/// Also listed as unused, and within the 65,536 ids that a container usually has.
constexpr IdRange container_range{60706, 61183};

/// It stays empty. A node locks the byte at (cluster << 32) + id for each of its ids.
constexpr const char* claims_file = "/run/tuned-user-ids";
constexpr unsigned id_bits = 32;

/// A 30-bit tag for the cluster, to fit in a file offset. A key's bytes are as good as random.
std::uint32_t tag_of(const net::Key& cluster) {
  std::uint32_t tag = 0;
  for (const char byte : cluster.substr(0, 4)) tag = tag << 8U | static_cast<unsigned char>(byte);
  return tag >> 2U;
}

/// Whether all of `range` is mapped in this user namespace. `map` is a uid_map or gid_map file.
bool is_mapped(IdRange range, const char* map) {
  std::ifstream lines(map);
  if (!lines) return true;  // The kernel has no user namespaces.
  std::uint64_t missing = std::uint64_t{range.last} - range.first + 1;
  for (std::uint64_t first = 0, outside = 0, count = 0; lines >> first >> outside >> count;) {
    const std::uint64_t begin = std::max<std::uint64_t>(first, range.first);
    const std::uint64_t end = std::min(first + count, std::uint64_t{range.last} + 1);
    if (begin < end) missing -= end - begin;
  }
  return missing == 0;
}

bool is_mapped(IdRange range) {
  return is_mapped(range, "/proc/self/uid_map") && is_mapped(range, "/proc/self/gid_map");
}

/// Names an account or a group that has an id in `range`. Empty if there is none.
std::string listed_holder(IdRange range) {
  std::string holder;
  ::setpwent();
  for (const passwd* user = nullptr; holder.empty() && (user = ::getpwent()) != nullptr;) {
    if (range.holds(user->pw_uid)) holder = fmt::format("the account {}", user->pw_name);
  }
  ::endpwent();
  ::setgrent();
  for (const group* each = nullptr; holder.empty() && (each = ::getgrent()) != nullptr;) {
    if (range.holds(each->gr_gid)) holder = fmt::format("the group {}", each->gr_name);
  }
  ::endgrent();
  return holder;
}

/// A directory service may answer for an id that it does not list.
bool has_holder(uid_t id) {
  std::vector<char> buffer(std::size_t{1} << 16U);
  passwd user{};
  passwd* found_user = nullptr;
  group each{};
  group* found_group = nullptr;
  return ::getpwuid_r(id, &user, buffer.data(), buffer.size(), &found_user) == ERANGE ||
         ::getgrgid_r(id, &each, buffer.data(), buffer.size(), &found_group) == ERANGE ||
         found_user != nullptr || found_group != nullptr;
}

/// Whether a lock between the offsets `begin` and `end` is another cluster's, on an id of `range`.
bool has_rival(int file, off_t begin, off_t end, IdRange range, std::uint32_t cluster) {
  struct flock lock {
    .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = begin, .l_len = end - begin
  };
  if (begin >= end || ::fcntl(file, F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) {
    return false;
  }
  const auto start = static_cast<std::uint64_t>(lock.l_start);
  const IdRange held{static_cast<std::uint32_t>(start),
                     static_cast<std::uint32_t>(lock.l_start + lock.l_len - 1)};
  return (start >> id_bits != cluster && held.first <= range.last && range.first <= held.last) ||
         has_rival(file, begin, lock.l_start, range, cluster) ||
         (lock.l_len > 0 && has_rival(file, lock.l_start + lock.l_len, end, range, cluster));
}

[[noreturn]] void refuse(IdRange range, const std::string& why) {
  throw Error(ErrorCode::invalid_argument, fmt::format("--user-ids {}: {}", range.text(), why));
}

}  // namespace

UserIds::UserIds(const std::optional<IdRange>& wanted, const net::Key& cluster) {
  const std::uint32_t tag = tag_of(cluster);
  if (wanted) {
    if (!is_mapped(*wanted)) {
      refuse(*wanted, "this user namespace lacks some of these ids. See /proc/self/uid_map.");
    }
    if (const std::string holder = listed_holder(*wanted); !holder.empty()) {
      refuse(*wanted, holder + " has one of these ids. Give a range that nobody uses.");
    }
    if (!claim(*wanted, tag)) {
      refuse(*wanted, "another cluster's node on this host uses some of these. Give other ids.");
    }
    return;
  }
  // Pick the block by the cluster's key, so that a user has one id on all nodes, across restarts.
  for (std::uint32_t tried = 0; tried < blocks_to_try; ++tried) {
    const std::uint32_t first = (first_block + (tag + tried) % block_count) * block_size;
    const IdRange block{first, first + block_size - 1};
    if (is_mapped(block) && claim(block, tag)) return;
  }
  if (is_mapped(container_range)) claim(container_range, tag);
}

bool UserIds::claim(IdRange range, std::uint32_t cluster) {
  net::Fd file(::open(claims_file, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR));
  struct flock lock {
    .l_type = F_RDLCK, .l_whence = SEEK_SET,
    .l_start = static_cast<off_t>((std::uint64_t{cluster} << id_bits) + range.first),
    .l_len = off_t{range.last} - range.first + 1
  };
  // Lock before checking, so that of two nodes that start at once, one sees the other. A read-only
  // /run is no reason to refuse.
  if (file && ::fcntl(file.get(), F_OFD_SETLK, &lock) == 0 &&
      has_rival(file.get(), 0, std::numeric_limits<off_t>::max(), range, cluster)) {
    return false;
  }
  claim_ = std::move(file);
  range_ = range;
  return true;
}

uid_t UserIds::id_of(std::uint32_t number) const {
  if (!range_) {
    throw Error(ErrorCode::unavailable,
                "its node runs as root, in a user namespace with no free ids for users' workers. "
                "Start the node with --user-ids, with more ids mapped, or not as root.");
  }
  const std::uint64_t id = std::uint64_t{range_->first} + number - 1;
  if (!range_->holds(id)) {
    throw Error(ErrorCode::limit_exceeded,
                fmt::format("its node's Unix user ids, {}, are used up: this is user number {}, "
                            "and removed users count. Start the node with a wider --user-ids.",
                            range_->text(), number));
  }
  if (has_holder(static_cast<uid_t>(id))) {
    throw Error(ErrorCode::unavailable,
                fmt::format("on its node an account or group has the id {}, which this user's "
                            "workers would get. Start the node with other --user-ids.",
                            id));
  }
  return static_cast<uid_t>(id);
}

}  // namespace tuned::runtime
