#include "tune/storage/database/record_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <chrono>
#include <cstdlib>
#include <string>
#include <tuned/error.hpp>

#include "runtime/base/files/disk.hpp"
#include "runtime/base/files/files.hpp"
#include "tune/proto/layout.hpp"
#include "tune/storage/files/directory_lock.hpp"
#include "tune/storage/files/file_system.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;
using runtime::Database;
using runtime::Locking;

constexpr std::chrono::seconds patience_with_a_writer{60};

class TemporaryFolder {
 public:
  TemporaryFolder() {
    const char* const chosen = std::getenv("TMPDIR");
    for (const char* parent : {chosen != nullptr && *chosen != 0 ? chosen : "/tmp", "/tmp"}) {
      path_ = fmt::format("{}/tuned-record-XXXXXX", parent);
      if (::mkdtemp(path_.data()) != nullptr) return;
    }
    throw FileError(errno, "cannot make a folder in TMPDIR", {});
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { try_remove_tree(path_); }

  [[nodiscard]] fs::path path() const { return path_; }

 private:
  std::string path_;
};

/// Identifies the write-ahead log. While it is the same, the log only grows, and misses no page.
std::string log_generation(const fs::path& dir) {
  constexpr std::size_t log_header_bytes = 32;  // With salts that are new each time it starts over.
  refresh_attributes(write_ahead_log_in(dir));
  std::string header = read_part(write_ahead_log_in(dir), 0, log_header_bytes);
  refresh_attributes(dir / record_name);
  if (!header.empty()) return header;
  return std::to_string(fs::last_write_time(dir / record_name).time_since_epoch().count());
}

/// The log comes second, and so repairs the pages that a writer tears in the first copy.
bool try_to_copy(const fs::path& dir, const fs::path& target) try {
  const std::string generation = log_generation(dir);
  copy_regular_file(dir / record_name, target / record_name);
  fs::remove(write_ahead_log_in(target));
  if (has_write_ahead_log(dir)) {
    copy_regular_file(write_ahead_log_in(dir), write_ahead_log_in(target));
  }
  return log_generation(dir) == generation;
} catch (const std::exception& error) {
  const bool was_replaced = errno_of(error).value() == ENOENT || errno_of(error).value() == ESTALE;
  if (!was_replaced || !fs::exists(dir / record_name)) throw;
  return false;
}

Database open_copy(const fs::path& dir) {
  const TemporaryFolder folder;
  const auto deadline = std::chrono::steady_clock::now() + patience_with_a_writer;
  while (!try_to_copy(dir, folder.path())) {
    if (std::chrono::steady_clock::now() < deadline) continue;
    throw Error(ErrorCode::timed_out,
                fmt::format("{} changes faster than it can be read. Try again, or read trials.csv.",
                            (dir / record_name).native()));
  }
  Database copy(folder.path() / record_name, runtime::ReadOnly{}, Locking::none);
  copy.freeze();  // Opens its files, so that they can be unlinked.
  return copy;
}

/// Gives the file a new inode: a run wrongly taken for dead then writes to an unlinked file.
void replace_with_copy(const fs::path& file) {
  const fs::path copy = file.parent_path() / std::string(partial_prefix).append("record");
  copy_regular_file(file, copy);
  flush({copy});
  fs::rename(copy, file);
}

}  // namespace

fs::path write_ahead_log_in(const fs::path& dir) { return (dir / record_name) += "-wal"; }

bool has_write_ahead_log(const fs::path& dir) {
  return refresh_attributes(write_ahead_log_in(dir));
}

Database open_record_to_write(const fs::path& dir) {
  if (is_local_disk(dir)) return Database(dir / record_name);
  // O_EXCL bypasses a network file system's cache, and SQLite ignores an empty log.
  const fs::path log = write_ahead_log_in(dir);
  if (!net::Fd(::open(log.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644)) &&
      errno == EEXIST) {
    replace_with_copy(log);
    replace_with_copy(dir / record_name);
    flush({dir});
  }
  return Database(dir / record_name, Locking::none);
}

Database open_record_to_read(const fs::path& dir) {
  // SQLite removes a log and its index where it sees no lock: a killed run's, or another host's.
  const bool has_log = has_write_ahead_log(dir) || fs::exists((dir / record_name) += "-shm");
  if (!is_local_disk(dir) || (has_log && !DirectoryLock::is_held_on_this_host(dir))) {
    return open_copy(dir);
  }
  Database database(dir / record_name, runtime::ReadOnly{});
  database.freeze();
  return database;
}

}  // namespace tuned::tune::detail
