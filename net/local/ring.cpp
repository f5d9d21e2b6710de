#include "net/local/ring.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "net/thread.hpp"

namespace tuned::net {

/// Each field has its own cache line. Operations are sequentially consistent: one end moves its
/// cursor and then reads a flag, while the other sets the flag and then reads the cursor.
struct Ring::Cursors {
  alignas(64) std::atomic<std::uint64_t> written;
  alignas(64) std::atomic<std::uint64_t> read;
  alignas(64) std::atomic<std::uint32_t> wants_wake_up;
  alignas(64) std::atomic<std::uint32_t> wants_room;
};

namespace {

constexpr std::size_t cursors_bytes = 4096;
constexpr std::size_t mapped_bytes = cursors_bytes + 2 * Ring::capacity;
static_assert(std::atomic<std::uint64_t>::is_always_lock_free);

Ring ring_in(char* mapping, std::size_t index) {
  return {reinterpret_cast<Ring::Cursors*>(mapping) + index,
          mapping + cursors_bytes + index * Ring::capacity};
}

std::unique_ptr<Rings> map(const Fd& memory, bool is_maker) {
  void* mapping = mmap(nullptr, mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0);
  if (mapping == MAP_FAILED) return nullptr;
  madvise(mapping, mapped_bytes, MADV_DONTFORK);
  return std::make_unique<Rings>(static_cast<char*>(mapping), is_maker);
}

bool take_flag(std::atomic<std::uint32_t>& flag) { return flag != 0 && flag.exchange(0) != 0; }

}  // namespace

std::size_t Ring::write(std::string_view head, std::string_view body) {
  const auto room = [this] {
    return capacity - std::min<std::uint64_t>(position_ - read_by_peer_, capacity);
  };
  if (room() < head.size() + body.size()) read_by_peer_ = cursors_->read;
  head = head.substr(0, room());
  copy_in(head);
  body = body.substr(0, room());
  copy_in(body);
  cursors_->written = position_;
  return head.size() + body.size();
}

void Ring::copy_in(std::string_view part) {
  const std::size_t at = position_ % capacity;
  const std::size_t before_end = part.copy(bytes_ + at, capacity - at);
  part.copy(bytes_, capacity, before_end);
  position_ += part.size();
}

bool Ring::owes_wake_up() { return take_flag(cursors_->wants_wake_up); }

void Ring::ask_for_room() { cursors_->wants_room = 1; }

void Ring::await_room(std::chrono::milliseconds limit) const {
  const timespec time{.tv_sec = limit.count() / 1000, .tv_nsec = limit.count() % 1000 * 1'000'000};
  syscall(SYS_futex, &cursors_->wants_room, FUTEX_WAIT, 1, &time);
}

std::size_t Ring::unread() const {
  return std::min<std::uint64_t>(cursors_->written - position_, capacity);
}

bool Ring::is_garbled() const { return cursors_->written - position_ > capacity; }

std::size_t Ring::read(std::span<char> room) {
  const std::size_t count = std::min(room.size(), unread());
  if (count == 0) return 0;
  const std::size_t at = position_ % capacity;
  const std::size_t before_end = std::min(count, capacity - at);
  std::memcpy(room.data(), bytes_ + at, before_end);
  std::memcpy(room.data() + before_end, bytes_, count - before_end);
  cursors_->read = position_ += count;
  return count;
}

bool Ring::owes_room() {
  if (!take_flag(cursors_->wants_room)) return false;
  syscall(SYS_futex, &cursors_->wants_room, FUTEX_WAKE, INT32_MAX);
  return true;
}

void Ring::request_wake_up(bool is_wanted) { cursors_->wants_wake_up = is_wanted ? 1 : 0; }

std::unique_ptr<Rings> Rings::make(Fd& memory) {
  memory = Fd(memfd_create("tuned-link", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  const bool is_made = memory && ftruncate(memory.get(), mapped_bytes) == 0 &&
                       fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0;
  return is_made ? map(memory, true) : nullptr;
}

std::unique_ptr<Rings> Rings::join(const Fd& memory) {
  // Memory that shrinks, or whose huge pages run out, would end this process with SIGBUS.
  const int seals = fcntl(memory.get(), F_GET_SEALS);
  struct stat file {};
  struct statfs system {};
  const bool is_safe = seals >= 0 && (seals & F_SEAL_SHRINK) != 0 &&
                       fstat(memory.get(), &file) == 0 &&
                       std::cmp_equal(file.st_size, mapped_bytes) &&
                       fstatfs(memory.get(), &system) == 0 && system.f_type == TMPFS_MAGIC;
  return is_safe ? map(memory, false) : nullptr;
}

Rings::Rings(char* mapping, bool is_maker)
    : in(ring_in(mapping, is_maker ? 0 : 1)),
      out(ring_in(mapping, is_maker ? 1 : 0)),
      mapping_(mapping),
      forks_(forks_so_far()) {}

Rings::~Rings() {
  if (!is_inherited()) munmap(mapping_, mapped_bytes);
}

bool Rings::is_inherited() const { return forks_ != forks_so_far(); }

}  // namespace tuned::net
