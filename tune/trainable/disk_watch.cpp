#include "tune/trainable/disk_watch.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <tuple>
#include <utility>

#include "net/fd.hpp"
#include "net/thread.hpp"
#include "runtime/base/files/disk.hpp"
#include "tune/storage/files/log_limit.hpp"
#include "tune/trainable/node_fault.hpp"

namespace tuned::tune::detail {
namespace {

constexpr std::chrono::milliseconds period{100};
/// A program may fill what is left, fail, and remove its file, all within one usual period.
constexpr std::chrono::milliseconds period_near_full{1};
constexpr std::uintmax_t near_full_bytes = std::uintmax_t{256} << 20U;

struct Watched {
  std::mutex mutex;
  std::filesystem::path folder;
  bool was_full = false;
  std::vector<std::filesystem::path> logs;
  std::uint64_t max_bytes = 0;
};

void trim(const std::filesystem::path& log, std::uint64_t max_bytes) {
  struct stat status {};
  if (::lstat(log.c_str(), &status) != 0 || std::cmp_less_equal(status.st_size, max_bytes)) return;
  const net::Fd file(::open(log.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW));
  const auto half = static_cast<off_t>(max_bytes / 2);
  if (!file ||
      ::fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, half,
                  status.st_size - 2 * half) == 0 ||
      errno != EOPNOTSUPP) {
    return;
  }
  // Without hole punching, truncate, which loses the log's current end too.
  if (::ftruncate(file.get(), half) == 0) {
    std::ignore = ::write(file.get(), log_was_cut.data(), log_was_cut.size());
  }
}

bool is_over_quota(const std::filesystem::path& folder) {
  constexpr off_t least_room_bytes = off_t{256} << 10U;
  std::string name = folder / ".quota-XXXXXX";
  const net::Fd file(::mkostemp(name.data(), O_CLOEXEC));
  if (!file) return errno == EDQUOT;
  // NFS tells of a write that has failed only when a descriptor is closed.
  const bool is_over = ::posix_fallocate(file.get(), 0, least_room_bytes) == EDQUOT ||
                       (::close(::fcntl(file.get(), F_DUPFD_CLOEXEC, 0)) != 0 && errno == EDQUOT);
  ::unlink(name.c_str());
  return is_over;
}

Watched* start_watching() {
  auto* const state = new Watched();  // Never freed, since a trial may call exit() at any time.
  net::start_thread("tuned-disk", [state] {
    for (auto pause = period_near_full;; std::this_thread::sleep_for(pause)) {
      const std::scoped_lock lock(state->mutex);
      for (const std::filesystem::path& log : state->logs) trim(log, state->max_bytes);
      std::error_code unknown;  // The room is then the largest number.
      const std::filesystem::space_info space = std::filesystem::space(state->folder, unknown);
      const bool is_near_full = space.capacity > 0 && space.available < near_full_bytes;
      state->was_full = state->was_full || is_full(state->folder);
      pause = is_near_full || state->folder.empty() ? period_near_full : period;
    }
  }).detach();
  return state;
}

Watched& watched() {
  static Watched* const state = start_watching();
  return *state;
}

}  // namespace

void watch_disk(std::filesystem::path folder, std::vector<std::filesystem::path> logs,
                std::uint64_t max_log_bytes) {
  Watched& state = watched();
  const std::scoped_lock lock(state.mutex);
  state.folder = std::move(folder);
  state.logs = std::move(logs);
  state.max_bytes = max_log_bytes;
  state.was_full = false;
}

void require_sound_disk(Quota quota) {
  Watched& state = watched();
  const std::scoped_lock lock(state.mutex);
  state.was_full = state.was_full || is_full(state.folder);
  if (state.was_full) {
    throw NodeFault("the node's disk is full at " + state.folder.native() +
                    ". Free some space, or move the node's folder with TMPDIR or --state.");
  }
  if (quota == Quota::probe && is_over_quota(state.folder)) {
    throw NodeFault("the user's disk quota is used up at " + state.folder.native() +
                    ". Free some space, or move the node's folder with TMPDIR or --state.");
  }
  if (::access(state.folder.c_str(), F_OK) != 0 && errno == ENOENT) {
    throw NodeFault(state.folder.native() + " has vanished from the node.");
  }
}

}  // namespace tuned::tune::detail
