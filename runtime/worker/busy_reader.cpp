#include "runtime/worker/busy_reader.hpp"

#include <poll.h>

#include <chrono>
#include <exception>
#include <thread>

#include "net/thread.hpp"

namespace tuned::runtime {
namespace {

using Clock = net::Loop::Clock;

/// A caller that is ending asks more often than this.
constexpr std::chrono::milliseconds reading_time{500};
constexpr std::chrono::microseconds handover_pause{100};

}  // namespace

void BusyReader::start(int node_socket, std::function<bool()> after_turn) {
  try {
    net::start_thread("tuned-reader", [this, node_socket, action = std::move(after_turn)] {
      watch(node_socket, action);
    }).detach();
  } catch (const std::exception&) {
    return;  // Calls are then read only between calls, and their callers report what is left.
  }
}

void BusyReader::watch(int node_socket, const std::function<bool()>& after_turn) {
  for (pollfd node{.fd = node_socket, .events = POLLIN}; (node.revents & POLLNVAL) == 0;) {
    if (::poll(&node, 1, -1) <= 0) continue;
    Clock::time_point end = Clock::now();
    do {
      while (is_wanted_back_) std::this_thread::sleep_for(handover_pause);
      const std::lock_guard lock(turn_);
      loop_.run_once(end - Clock::now());
      if (after_turn()) end = Clock::now() + reading_time;
    } while (Clock::now() < end);
  }
}

void BusyReader::take_back() {
  if (turn_.try_lock()) return;
  is_wanted_back_ = true;
  loop_.post([] {});
  turn_.lock();
  is_wanted_back_ = false;
}

}  // namespace tuned::runtime
