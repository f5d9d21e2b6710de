// Reading and writing files by descriptor. Everything here throws by fail().
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <stop_token>
#include <string>
#include <string_view>

#include "net/fd.hpp"
#include "runtime/base/files/file_error.hpp"

namespace tuned {

/// The most that travels in one message.
constexpr std::size_t chunk_bytes = std::size_t{1} << 20U;

using TakeChunk = std::function<void(std::string_view)>;

[[nodiscard]] struct stat status_of(int fd);
[[nodiscard]] std::uint64_t size_of(int fd);
/// The /proc/self/fd path of `fd`.
[[nodiscard]] std::string path_of(int fd);
[[nodiscard]] net::Fd open_to_read(const std::filesystem::path& path);
/// Makes a folder that only its owner can enter, and any missing parents.
void make_private_folder(const std::filesystem::path& path);

/// Gives fewer than `size` bytes only at the end of the file.
std::size_t read_at(int fd, std::uint64_t offset, char* into, std::size_t size);
/// From `offset` to the present end.
void read_chunks(int fd, std::uint64_t offset, const TakeChunk& take);
/// False, with errno set, where a write fails.
[[nodiscard]] bool write_all(int fd, std::string_view bytes);
/// Whether the file takes less space than its size says.
[[nodiscard]] bool is_sparse(const struct stat& status);

// In these, `target` is a new file whose offset is at its end, and `write` writes there.

/// Appends all of `source`, sharing blocks where it can. `write` gets what the kernel does not
/// copy, and an empty chunk before each step, so that it can stop the copy by throwing.
void copy_dense(int source, int target, const TakeChunk& write);
/// Adds all of `source`, whose holes it does not read.
void copy_sparse(int source, int target, const TakeChunk& write);
/// Adds `bytes`, with a hole in place of each block of zeros.
void write_sparse(int target, std::string_view bytes, const TakeChunk& write);

/// A file that has no name, and whose memory any process with its descriptor can map.
class MemoryFile {
 public:
  MemoryFile();

  void write(std::string_view bytes);
  [[nodiscard]] int fd() const { return fd_.get(); }
  /// From here on, nobody can change it.
  [[nodiscard]] net::Fd seal();
  /// Like seal(), but existing mappings stay writable. Empty before Linux 5.1.
  [[nodiscard]] net::Fd seal_beside_mappings();
  [[nodiscard]] static bool is_sealed(int fd);

 private:
  net::Fd fd_;
};

/// A new file with a random name, which is removed unless it has been moved.
class TemporaryFile {
 public:
  /// Makes `folder` where it is missing.
  explicit TemporaryFile(const std::filesystem::path& folder, mode_t mode = S_IRUSR | S_IWUSR);
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile();

  void write(std::string_view bytes);
  /// Appends all of `source`.
  void copy(int source, const std::stop_token& stop);
  /// Ends writing.
  void close();
  /// Replaces `target`, which may be relative to the open `folder`.
  void move_to(int folder, const std::filesystem::path& target);

  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  net::Fd fd_;
};

}  // namespace tuned
