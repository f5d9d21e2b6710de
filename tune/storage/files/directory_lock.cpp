#include "tune/storage/files/directory_lock.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <system_error>
#include <tuned/error.hpp>
#include <utility>

#include "net/thread.hpp"
#include "runtime/base/files/file_io.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/text.hpp"
#include "tune/storage/files/file_system.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;
using std::chrono::milliseconds;

constexpr milliseconds heartbeat_period{1'000};
/// An owner that is silent for this long is dead. By the watcher's clock, since hosts' may differ.
constexpr std::chrono::seconds silence_of_the_dead{15};
constexpr milliseconds watch_period{100};
/// For is_held(), which cannot wait for a heartbeat and so has to compare clocks.
constexpr milliseconds oldest_live_heartbeat{60'000};

[[noreturn]] void fail(const fs::path& dir) { throw FileError(errno, "cannot lock ", dir); }

std::int64_t now_ms() {
  return duration_cast<milliseconds>(std::chrono::system_clock::now().time_since_epoch()).count();
}

/// Nothing where it cannot be read. NFS checks its cache whenever a file is opened.
std::optional<std::string> read_lock_file(const fs::path& file) {
  const net::Fd fd(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  std::array<char, 512> bytes{};
  const ssize_t size = fd ? ::read(fd.get(), bytes.data(), bytes.size()) : -1;
  if (size < 0) return std::nullopt;
  return std::string(bytes.data(), static_cast<std::size_t>(size));
}

/// A byte lock, which unlike flock() can be queried. Returns its type, or F_UNLCK on a failure.
short sign_of_life(int folder, int command, short type) {
  struct flock first_byte {};
  first_byte.l_type = type;
  first_byte.l_len = 1;
  return ::fcntl(folder, command, &first_byte) == 0 ? first_byte.l_type : short{F_UNLCK};
}

/// Where hosts share their locks, this also shows an owner that is suspended.
bool has_kernel_lock(const fs::path& file) {
  const net::Fd fd(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  return fd && ::flock(fd.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

}  // namespace

DirectoryLock::DirectoryLock(fs::path dir)
    : dir_(std::move(dir)), folder_(::open(dir_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  struct stat status {};
  if (!folder_ || ::fstat(folder_.get(), &status) != 0) fail(dir_);
  pin_ = net::Fd(::openat(folder_.get(), ".", O_PATH | O_CLOEXEC));
  if (!pin_) fail(dir_);
  pinned_dir_ = path_of(pin_.get());
  const bool is_locked = ::flock(folder_.get(), LOCK_EX | LOCK_NB) == 0;
  if (!is_locked && errno == EWOULDBLOCK) refuse(std::nullopt);
  self_.folder_inode = status.st_ino;
  self_.is_on_local_disk = is_locked && is_local_disk(pinned_dir_);
  file_ = acquire(pinned_dir_ / file_name);
  sign_of_life(folder_.get(), F_OFD_SETLK, F_RDLCK);
  try {
    heartbeat_ = net::start_thread("tuned-lock", [this] { keep_alive(); });
  } catch (const std::system_error&) {
    remove_file();
    throw;
  }
}

DirectoryLock::~DirectoryLock() {
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  ends_.notify_one();
  heartbeat_.join();
  remove_file();
  ::flock(folder_.get(), LOCK_UN);  // Closing would not do while a forked child has a copy.
  sign_of_life(folder_.get(), F_OFD_SETLK, F_UNLCK);
}

bool DirectoryLock::is_held(const fs::path& dir) {
  if (is_held_on_this_host(dir)) return true;
  const auto owner = LockOwner::parse(read_lock_file(dir / file_name).value_or(""));
  if (!owner || (owner->is_on_local_disk && is_local_disk(dir))) return false;
  return owner->life() != LockOwner::Life::dead &&
         now_ms() - owner->heartbeat_ms < oldest_live_heartbeat.count();
}

bool DirectoryLock::is_held_on_this_host(const fs::path& dir) {
  const net::Fd folder(::open(dir.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return sign_of_life(folder.get(), F_OFD_GETLK, F_WRLCK) != F_UNLCK;
}

bool DirectoryLock::is_removed() const {
  struct stat status {};
  return ::fstat(folder_.get(), &status) == 0 && status.st_nlink == 0;
}

void DirectoryLock::revoke() {
  // Not by closing it, since the number would soon name another file.
  const net::Fd nothing(::open("/dev/null", O_PATH | O_CLOEXEC));
  ::dup3(nothing.get(), pin_.get(), O_CLOEXEC);
}

net::Fd DirectoryLock::acquire(const fs::path& file) {
  while (true) {
    if (net::Fd fd(::open(file.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666)); fd) {
      ::flock(fd.get(), LOCK_EX | LOCK_NB);
      if (write_heartbeat(fd.get())) return fd;
      const int cause = errno;
      ::unlink(file.c_str());
      errno = cause;
    }
    if (errno != EEXIST) fail(dir_);
    refresh_attributes(file);
    const std::optional<std::string> text = read_lock_file(file);
    if (!text && errno != ENOENT && errno != ESTALE) fail(dir_);
    if (!text) std::this_thread::sleep_for(watch_period);
    if (!text || !is_stale(file, *text)) continue;
    // Several processes may have found it stale, so a second lock file decides who replaces it.
    const fs::path successor = file.native() + '+';
    net::Fd fd = acquire(successor);
    StaleFile stale{*text};
    if (::lstat(file.c_str(), &stale.status) == 0 && read_lock_file(file) == text) {
      if (::rename(successor.c_str(), file.c_str()) != 0) fail(dir_);
      last_owner_ = std::move(stale);
      return fd;
    }
    fd = {};
    ::unlink(successor.c_str());
  }
}

bool DirectoryLock::is_stale(const fs::path& file, const std::string& text) const {
  const std::optional<LockOwner> owner = LockOwner::parse(text);
  // An owner on this disk would still have the kernel's lock on the folder.
  if (self_.is_on_local_disk && (!owner || owner->is_on_local_disk)) return true;
  const LockOwner::Life life = owner ? owner->life() : LockOwner::Life::unknown;
  if (life == LockOwner::Life::dead) return true;
  // The file may have been copied here together with a live run's folder.
  if (life == LockOwner::Life::alive && owner->folder_inode == self_.folder_inode) refuse(owner);
  if (has_kernel_lock(file)) refuse(owner);
  const auto start = std::chrono::steady_clock::now();
  for (bool has_told = false; std::chrono::steady_clock::now() - start < silence_of_the_dead;) {
    std::this_thread::sleep_for(watch_period);
    refresh_attributes(file);
    if (const std::optional<std::string> later = read_lock_file(file); later != text) {
      const std::optional<LockOwner> writer = LockOwner::parse(later.value_or(""));
      if (writer && owner && writer->token == owner->token) refuse(writer);
      return false;
    }
    if (std::chrono::steady_clock::now() - start > 3 * heartbeat_period &&
        !std::exchange(has_told, true)) {
      runtime::log().warn("the last run in {} did not end in order. Waiting {} s to be sure of it.",
                          printable(dir_.native()), silence_of_the_dead.count());
    }
  }
  return true;
}

DirectoryLock::State DirectoryLock::state_in(const fs::path& folder) const {
  const std::string text = read_lock_file(folder / file_name).value_or("");
  if (text.starts_with(self_.token)) return State::held;
  return text.empty() ? State::missing : State::taken;
}

bool DirectoryLock::write_heartbeat(int file) {
  self_.heartbeat_ms = now_ms();
  const std::string text = self_.text();
  errno = ENOSPC;  // What a short write means.
  return ::pwrite(file, text.data(), text.size(), 0) == std::ssize(text) &&
         (self_.is_on_local_disk || ::fdatasync(file) == 0 || errno == EINVAL);
}

void DirectoryLock::keep_alive() {
  std::unique_lock lock(mutex_);
  while (!ends_.wait_for(lock, heartbeat_period, [this] { return is_ending_; })) {
    if (state_in(pinned_dir_) == State::taken) return revoke();
    // Should this fail for long, another may take the lock, which the line above then shows.
    std::ignore = write_heartbeat(file_.get());
  }
}

void DirectoryLock::remove_file() {
  if (state_in(pinned_dir_) != State::held) return;
  ::flock(file_.get(), LOCK_UN);
  if (last_owner_) {
    const auto& [text, status] = *last_owner_;
    if (::pwrite(file_.get(), text.data(), text.size(), 0) == std::ssize(text) &&
        ::ftruncate(file_.get(), std::ssize(text)) == 0) {
      ::futimens(file_.get(), std::array{status.st_atim, status.st_mtim}.data());
      return;
    }
  }
  file_ = {};  // NFS would keep an open file under another name.
  ::unlink((pinned_dir_ / file_name).c_str());
}

void DirectoryLock::refuse(const std::optional<LockOwner>& owner) const {
  throw Error(
      ErrorCode::already_exists,
      fmt::format(
          "the experiment in {} is running{}, or is being uploaded there. Wait for that to "
          "end, or choose another name.",
          dir_.native(),
          owner ? fmt::format(" as process {} on {}", owner->pid, printable(owner->host)) : ""));
}

}  // namespace tuned::tune::detail
