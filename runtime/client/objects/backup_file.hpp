#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "net/fd.hpp"

namespace tuned::runtime {

/// Hands out room in one unlinked file under TMPDIR. New pages cost several times as much as
/// copying into them, so a whole chunk that is released waits a second for a next use. For any
/// thread.
class BackupFile : public std::enable_shared_from_this<BackupFile> {
 public:
  /// Runs a task after a delay.
  using Later = std::function<void(std::chrono::milliseconds, const std::function<void()>&)>;

  explicit BackupFile(Later later) : later_(std::move(later)) {}

  /// Reserves `size` bytes, and returns their offset. Nothing on a nearly full disk.
  [[nodiscard]] std::optional<std::uint64_t> allot(std::uint64_t size);
  void release(std::uint64_t offset, std::uint64_t size);
  /// From here on, `later` is not called.
  void stop_reusing();
  /// After allot() has given room.
  [[nodiscard]] int fd() const { return file_.get(); }

 private:
  struct Spare {
    std::uint64_t offset = 0;
    std::uint64_t round = 0;  ///< In which it was released.
  };

  void await_next_round();
  void end_round();
  void punch_hole(std::uint64_t offset, std::uint64_t size) const;

  std::mutex mutex_;
  Later later_;
  net::Fd file_;
  std::uint64_t end_ = 0;
  std::deque<Spare> spares_;  ///< The oldest first.
  std::uint64_t round_ = 0;
  bool has_timer_ = false;
};

}  // namespace tuned::runtime
