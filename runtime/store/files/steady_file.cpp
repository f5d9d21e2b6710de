#include "runtime/store/files/steady_file.hpp"

#include <fmt/format.h>

#include <chrono>
#include <ctime>
#include <thread>
#include <tuned/error.hpp>

#include "runtime/base/files/file_io.hpp"
#include "runtime/base/files/hash.hpp"

namespace tuned::runtime {
namespace {

/// A file's time has coarse steps, so it need not show a second change within so many seconds.
constexpr std::time_t recent_s = 2;
constexpr std::uint64_t max_bytes_in_memory = std::uint64_t{4} << 20U;
constexpr int max_copies = 20;
constexpr std::chrono::milliseconds wait_for_the_writer{10};

/// As far as `source` reaches now, in a file without a name.
net::Fd copy_of(int source) {
  if (size_of(source) <= max_bytes_in_memory) {
    MemoryFile copy;
    read_chunks(source, 0, [&copy](std::string_view chunk) { copy.write(chunk); });
    return copy.seal();
  }
  std::error_code unusable;
  const std::filesystem::path folder = std::filesystem::temp_directory_path(unusable);
  TemporaryFile copy(unusable ? "/tmp" : folder);
  copy.copy(source, {});
  copy.close();
  return open_to_read(copy.path());
}

}  // namespace

std::string version_of(const struct stat& status) {
  return fmt::format("{} {} {} {}.{}", status.st_dev, status.st_ino, status.st_size,
                     status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

SteadyFile::SteadyFile(net::Fd fd, std::filesystem::path path)
    : fd_(std::move(fd)), path_(std::move(path)) {
  const struct stat status = status_of(fd_.get());
  size_ = static_cast<std::uint64_t>(status.st_size);
  // Copy a small, recent file: its time may hide a change. Hashing a large one outlasts that risk.
  if (size_ <= max_bytes_in_memory && status.st_ctim.tv_sec + recent_s >= std::time(nullptr)) {
    copy();
    return;
  }
  version_ = version_of(status);
  hash_ = hash_file(fd_.get());
  copy_if_changed();
}

bool SteadyFile::copy_if_changed() {
  if (version_.empty() || version_ == version_of(status_of(fd_.get()))) return false;
  copy();
  return true;
}

void SteadyFile::copy() {
  for (int copies = 0; copies < max_copies; ++copies) {
    net::Fd copy = copy_of(fd_.get());
    size_ = size_of(copy.get());
    hash_ = hash_file(copy.get());
    // The copy is of one moment if the file still starts with it, whatever has been appended.
    Hasher start;
    hash_start(fd_.get(), size_, start);
    if (start.finish() == hash_) {
      fd_ = std::move(copy);
      version_.clear();
      return;
    }
    std::this_thread::sleep_for(wait_for_the_writer);
  }
  throw Error(ErrorCode::invalid_argument,
              fmt::format("{} is being rewritten all the time, so no whole copy of it can travel. "
                          "Stop what writes it, or leave it out (in a search file, by `exclude`).",
                          path_.string()));
}

}  // namespace tuned::runtime
