#pragma once

#include <functional>
#include <string>
#include <thread>

namespace tuned::net {

/// Starts a named thread that blocks all asynchronous signals, so that they reach the user's own.
[[nodiscard]] std::thread start_thread(const std::string& name, std::function<void()> work);

}  // namespace tuned::net
