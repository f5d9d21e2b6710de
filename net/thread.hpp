#pragma once

#include <functional>
#include <string>
#include <thread>

namespace tuned::net {

/// Starts a named thread that blocks all asynchronous signals, so that they reach the user's own.
[[nodiscard]] std::thread start_thread(const std::string& name, std::function<void()> work);

/// Higher in a forked child than it was in its parent. Unlike getpid(), it costs no system call.
[[nodiscard]] unsigned forks_so_far();

}  // namespace tuned::net
