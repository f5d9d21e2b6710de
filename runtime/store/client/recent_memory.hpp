#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "net/loop.hpp"
#include "runtime/base/files/file_io.hpp"

namespace tuned::runtime::store {

/// An object's sealed memory, with the only mapping through which it can still be written.
class ReusableMemory {
 public:
  /// Null, with `file` as it was, where the system cannot do that.
  [[nodiscard]] static std::unique_ptr<ReusableMemory> seal(MemoryFile& file);

  ReusableMemory(net::Fd fd, std::span<char> bytes) : fd_(std::move(fd)), bytes_(bytes) {}
  ReusableMemory(const ReusableMemory&) = delete;
  ReusableMemory& operator=(const ReusableMemory&) = delete;
  ~ReusableMemory();

  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] std::span<char> bytes() const { return bytes_; }

 private:
  net::Fd fd_;
  std::span<char> bytes_;
};

/// Keeps the memory of this process's last large objects for a second. New pages cost several times
/// as much as copying into them, so the next object reuses those of one that was freed before any
/// other process saw it. For any thread.
class RecentMemory {
 public:
  static constexpr std::size_t min_bytes = std::size_t{1} << 20U;

  /// It must outlive the running of `loop`.
  explicit RecentMemory(net::Loop& loop) : loop_(loop) {}

  void on_put(std::string object, std::unique_ptr<ReusableMemory> memory);
  void on_exported(const std::string& object);
  void on_freed(const std::string& object);
  /// The smallest that is free and has at least `size` bytes, or null.
  [[nodiscard]] std::unique_ptr<ReusableMemory> take(std::size_t size);

 private:
  struct Entry {
    std::string object;
    std::unique_ptr<ReusableMemory> memory;
    net::Loop::Clock::time_point expiry;
    unsigned forks = 0;
    bool is_free = false;
  };

  void expire();

  net::Loop& loop_;
  std::mutex mutex_;
  std::deque<Entry> entries_;  ///< The oldest first.
  bool has_timer_ = false;
};

}  // namespace tuned::runtime::store
