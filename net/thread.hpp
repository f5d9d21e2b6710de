#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <thread>

namespace tuned::net {

/// Starts a named thread that blocks all asynchronous signals, so that they reach the user's own.
[[nodiscard]] std::thread start_thread(const std::string& name, std::function<void()> work);

/// Higher in a forked child than it was in its parent. Unlike getpid(), it costs no system call.
[[nodiscard]] unsigned forks_so_far();

/// How many cores this process could run on when it first asked.
[[nodiscard]] std::size_t usable_cores();

/// Calls `work` for each index below `count`, in order, on this thread and up to three new ones.
/// Returns when all have ended, and throws the error of the lowest index that had one.
void side_by_side(std::size_t count, const std::function<void(std::size_t)>& work);
/// The same on up to `threads` threads, however few the cores: for work that mostly waits.
void side_by_side(std::size_t count, std::size_t threads,
                  const std::function<void(std::size_t)>& work);

}  // namespace tuned::net
