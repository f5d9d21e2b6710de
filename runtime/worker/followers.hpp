#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>

#include "net/link.hpp"

namespace tuned::runtime {

/// The tasks of a batch that follow the running one. After a moment a watcher thread hands those
/// that have not begun back to their caller, so that none waits behind a long one. Lives as long as
/// the worker. Members are for its main thread.
class Followers {
 public:
  void begin(std::shared_ptr<net::Link> caller, std::uint64_t call, std::uint32_t count);
  /// Takes the next task to run. False where it has been handed back to the caller.
  [[nodiscard]] bool take_one();
  void hand_back();

 private:
  using Clock = std::chrono::steady_clock;

  [[noreturn]] void watch();
  void hand_back_locked();

  std::mutex mutex_;
  std::condition_variable begun_;
  std::shared_ptr<net::Link> caller_;
  std::uint64_t call_ = 0;
  std::uint32_t left_ = 0;
  Clock::time_point due_;
  bool has_watcher_ = false;
};

}  // namespace tuned::runtime
