#include "tune/storage/flusher.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include "runtime/base/files/disk.hpp"
#include "tune/proto/layout.hpp"
#include "tune/storage/database/record_file.hpp"
#include "tune/storage/files/file_system.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;

/// After this many paths, the record is synced again.
constexpr std::size_t max_paths_at_once = 256;
/// No file system's clock has longer ticks.
constexpr std::time_t longest_tick_s = 2;

bool has_grown_since(const fs::path& log, std::time_t time) {
  struct stat status {};
  return ::lstat(log.c_str(), &status) == 0 && status.st_size > 0 &&
         status.st_ctime + longest_tick_s >= time;
}

/// Where SQLite's readers hold their lock. It removes a log only if it can lock all these bytes.
constexpr off_t shared_lock_start = 0x40000002;
constexpr off_t shared_lock_bytes = 510;

void lock_as_reader(int record, short type) {
  struct flock range {};
  range.l_type = type;
  range.l_start = shared_lock_start;
  range.l_len = shared_lock_bytes;
  ::fcntl(record, F_OFD_SETLK, &range);
}

}  // namespace

// The lock stops programs that can see it; the spare link undoes a removal by the others.
LogGuard::LogGuard(const std::filesystem::path& dir)
    : log_(write_ahead_log_in(dir)),
      spare_link_(log_.native() + "-link"),
      record_(::open((dir / record_name).c_str(), O_RDONLY | O_CLOEXEC)) {
  lock_as_reader(record_.get(), F_RDLCK);
  ::unlink(spare_link_.c_str());
  std::ignore = ::link(log_.c_str(), spare_link_.c_str());
}

LogGuard::~LogGuard() {
  ::unlink(spare_link_.c_str());
  lock_as_reader(record_.get(), F_UNLCK);
}

void LogGuard::restore() const { std::ignore = ::link(spare_link_.c_str(), log_.c_str()); }

Flusher::Flusher(fs::path experiment_dir) : dir_(std::move(experiment_dir)) {
  if (!is_local_disk(dir_)) log_guard_.emplace(dir_);
}

void Flusher::begin_round() {
  if (log_guard_) log_guard_->restore();
  if (round_.valid()) {
    if (round_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
    round_.get();
  }
  const auto task = std::make_shared<std::packaged_task<void()>>(
      [this, trials = std::exchange(trials_, {})] { flush_round(trials); });
  round_ = task->get_future();
  thread_pool_.run(std::make_shared<runtime::store::ThreadPool::Strand>(), [task] { (*task)(); });
}

void Flusher::finish() {
  if (round_.valid()) round_.get();
  flush_round(std::exchange(trials_, {}));
}

void Flusher::flush_record() {
  // SQLite flushes what it moves from its write-ahead log to the record itself, and all of it
  // before it removes that log.
  flush({write_ahead_log_in(dir_)});
  const std::scoped_lock lock(mutex_);
  if (is_rooted_) return;
  flush({dir_, dir_ / ".."});
  is_rooted_ = true;
}

void Flusher::flush_round(const std::set<int>& trials) {
  const std::time_t since = std::exchange(last_round_at_, std::time(nullptr));
  std::vector<fs::path> paths;
  const auto flush_paths = [&] {
    flush_record();
    if (!paths.empty()) paths.push_back(dir_ / "trials");
    flush(std::exchange(paths, {}));
  };
  for (const int id : trials) {
    const fs::path folder = trial_dir(dir_, id);
    const std::size_t before = paths.size();
    for (const char* name : {"stdout.log", "stderr.log"}) {
      if (has_grown_since(folder / name, since)) paths.push_back(folder / name);
    }
    if (paths.size() > before) paths.push_back(folder);
    if (paths.size() >= max_paths_at_once) flush_paths();
  }
  flush_paths();
}

}  // namespace tuned::tune::detail
