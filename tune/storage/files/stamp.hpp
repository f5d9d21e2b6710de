#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>

namespace tuned::tune::detail {

/// A file's inode, size, mode and time: enough to detect a write.
struct Stamp {
  ino_t inode = 0;
  off_t size = 0;
  mode_t mode = 0;
  std::int64_t written_ns = 0;

  friend bool operator==(const Stamp&, const Stamp&) = default;

  [[nodiscard]] bool has_grown_from(const Stamp& earlier) const {
    return inode == earlier.inode && size > earlier.size;
  }

  /// Unlike `!=`, this ignores the backdating by to_watch().
  [[nodiscard]] bool is_written_since(const Stamp& earlier) const {
    return inode != earlier.inode || size != earlier.size || written_ns > earlier.written_ns;
  }

  [[nodiscard]] double age_s() const {
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    return std::chrono::duration<double>(now - std::chrono::nanoseconds(written_ns)).count();
  }

  /// Nothing for anything but a regular file.
  [[nodiscard]] static std::optional<Stamp> of(const std::filesystem::path& file) {
    const std::optional<Stamp> stamp = of_any(file);
    return stamp && S_ISREG(stamp->mode) ? stamp : std::nullopt;
  }

  /// Also of a symbolic link itself, or a folder.
  [[nodiscard]] static std::optional<Stamp> of_any(const std::filesystem::path& path) {
    struct stat status {};
    if (::lstat(path.c_str(), &status) != 0) return std::nullopt;
    return Stamp{status.st_ino, status.st_size, status.st_mode,
                 status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec};
  }

  /// First sets the file's time back a little, or a write in the same tick of the kernel's clock
  /// would not show.
  [[nodiscard]] static std::optional<Stamp> to_watch(const std::filesystem::path& file) {
    std::error_code refused;
    const auto written = std::filesystem::last_write_time(file, refused);
    if (!refused)
      std::filesystem::last_write_time(file, written - std::chrono::microseconds(1), refused);
    return of(file);
  }
};

}  // namespace tuned::tune::detail
