#include "runtime/client/objects/backup_file.hpp"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <filesystem>
#include <vector>

#include "runtime/base/files/file_io.hpp"

namespace tuned::runtime {
namespace {

/// Each piece starts on a block of its own, since only whole blocks can be freed.
constexpr std::uint64_t block_bytes = 4096;
/// A copy is a precaution, so it never takes the last tenth of a disk.
constexpr std::uint64_t spared_part = 10;
/// A spare chunk lasts until the end of the next round.
constexpr std::chrono::milliseconds round_of_spares{500};

std::uint64_t in_blocks(std::uint64_t size) {
  return (size + block_bytes - 1) / block_bytes * block_bytes;
}

net::Fd open_nameless() {
  std::error_code unusable;
  std::string name = std::filesystem::temp_directory_path(unusable) / "tuned-objects-XXXXXX";
  net::Fd file(unusable ? -1 : ::mkostemp(name.data(), O_CLOEXEC));
  if (file) ::unlink(name.c_str());
  return file;
}

}  // namespace

std::optional<std::uint64_t> BackupFile::allot(std::uint64_t size) {
  const std::lock_guard lock(mutex_);
  if (size == chunk_bytes && !spares_.empty()) {
    const std::uint64_t offset = spares_.back().offset;
    spares_.pop_back();
    return offset;
  }
  if (!file_) file_ = open_nameless();
  struct statvfs disk {};
  if (::fstatvfs(file_.get(), &disk) != 0 ||
      disk.f_bavail < disk.f_blocks / spared_part + size / block_bytes) {
    return std::nullopt;
  }
  // The kernel caches an aligned chunk in one piece.
  if (size == chunk_bytes) end_ = (end_ + chunk_bytes - 1) / chunk_bytes * chunk_bytes;
  return std::exchange(end_, end_ + in_blocks(size));
}

void BackupFile::release(std::uint64_t offset, std::uint64_t size) {
  std::unique_lock lock(mutex_);
  if (size != chunk_bytes || !later_) {
    lock.unlock();
    return punch_hole(offset, size);
  }
  spares_.push_back({offset, round_});
  if (!std::exchange(has_timer_, true)) await_next_round();
}

void BackupFile::stop_reusing() {
  const std::lock_guard lock(mutex_);
  later_ = nullptr;
}

void BackupFile::await_next_round() {
  later_(round_of_spares, [self = shared_from_this()] { self->end_round(); });
}

void BackupFile::end_round() {
  std::vector<std::uint64_t> unused;
  std::unique_lock lock(mutex_);
  for (; !spares_.empty() && spares_.front().round < round_; spares_.pop_front()) {
    unused.push_back(spares_.front().offset);
  }
  ++round_;
  has_timer_ = later_ && !spares_.empty();
  if (has_timer_) await_next_round();
  lock.unlock();
  for (const std::uint64_t offset : unused) punch_hole(offset, chunk_bytes);
}

void BackupFile::punch_hole(std::uint64_t offset, std::uint64_t size) const {
  ::fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
              static_cast<off_t>(in_blocks(size)));
}

}  // namespace tuned::runtime
