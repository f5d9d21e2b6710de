#include "tune/trainable/log_trimmer.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <mutex>
#include <thread>
#include <tuple>
#include <utility>

#include "net/fd.hpp"
#include "net/thread.hpp"
#include "tune/disk/log_limit.hpp"

namespace tuned::tune::detail {
namespace {

constexpr std::chrono::milliseconds period{100};

struct Watched {
  std::mutex mutex;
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
  // A file system without holes loses the end so far too.
  if (::ftruncate(file.get(), half) == 0) {
    std::ignore = ::write(file.get(), log_was_cut.data(), log_was_cut.size());
  }
}

Watched* start_watching() {
  auto* const watched = new Watched();  // Never freed, since a trial may call exit() at any time.
  net::start_thread("tuned-logs", [watched] {
    while (true) {
      std::this_thread::sleep_for(period);
      const std::scoped_lock lock(watched->mutex);
      for (const std::filesystem::path& log : watched->logs) trim(log, watched->max_bytes);
    }
  }).detach();
  return watched;
}

}  // namespace

void trim_logs(std::vector<std::filesystem::path> logs, std::uint64_t max_bytes) {
  static Watched* const watched = start_watching();
  const std::scoped_lock lock(watched->mutex);
  watched->logs = std::move(logs);
  watched->max_bytes = max_bytes;
}

}  // namespace tuned::tune::detail
