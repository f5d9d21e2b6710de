#include "tune/storage/log_guard.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <tuple>

#include "tune/proto/layout.hpp"
#include "tune/storage/database/record_file.hpp"

namespace tuned::tune::detail {
namespace {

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

}  // namespace tuned::tune::detail
