#include "tune/experiment/signal_watch.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <mutex>

namespace tuned::tune::detail {
namespace {

/// `timeout` and the like signal their child and then its group, which is one request.
constexpr std::chrono::milliseconds echo_time{50};
/// Bounded, since another run's `after_sync` may be waiting for this run.
constexpr std::chrono::minutes patience_with_other_runs{2};

struct Taken {
  int number;
  struct sigaction former;
};

// State of the signal handler.
std::array<Taken, 2> taken{{{SIGINT, {}}, {SIGTERM, {}}}};
std::atomic<pid_t> watching_process = 0;  ///< A fork of the program inherits the handler.
std::atomic<std::chrono::steady_clock::time_point> first_at{};
std::atomic<int> first_signal = 0;
std::atomic<bool> was_signalled_again = false;

std::mutex mutex;  // Guards the next three.
int watches = 0;
int rounds = 0;  ///< How often `watches` has fallen to 0.
bool passes_on = true;
std::condition_variable has_ended;
thread_local int own_watches = 0;

void on_signal(int number);

/// Restores the former handlers where ours is still set. Returns whether it was for `number`.
bool give_back(int number) {
  bool was_ours = false;
  for (const Taken& each : taken) {
    struct sigaction now {};
    if (::sigaction(each.number, nullptr, &now) != 0 || now.sa_handler != on_signal) continue;
    ::sigaction(each.number, &each.former, nullptr);
    was_ours = was_ours || each.number == number;
  }
  return was_ours;
}

void on_signal(int number) {
  if (::getpid() == watching_process) {
    const std::chrono::steady_clock::time_point now = std::chrono::steady_clock::now();
    std::chrono::steady_clock::time_point before;
    if (first_at.compare_exchange_strong(before, now)) {
      first_signal = number;
      return;
    }
    if (now - before < echo_time) return;
    was_signalled_again = true;
  }
  const int error = errno;
  if (give_back(number)) static_cast<void>(std::raise(number));
  errno = error;
}

void take_signals() {
  first_at = std::chrono::steady_clock::time_point();
  first_signal = 0;
  was_signalled_again = false;
  watching_process = ::getpid();
  struct sigaction ours {};
  ours.sa_handler = on_signal;
  ours.sa_flags = SA_RESTART;
  for (Taken& each : taken) {
    struct sigaction now {};
    ::sigaction(each.number, nullptr, &now);
    if (now.sa_handler == SIG_IGN || now.sa_handler == on_signal) continue;
    each.former = now;
    ::sigaction(each.number, &ours, nullptr);
  }
}

}  // namespace

SignalWatch::SignalWatch() {
  const std::scoped_lock lock(mutex);
  ++own_watches;
  if (watches++ == 0) take_signals();
}

SignalWatch::~SignalWatch() {
  std::unique_lock lock(mutex);
  --own_watches;
  if (--watches > 0) {
    if (first_signal == 0 || own_watches > 0) return;
    has_ended.wait_for(lock, patience_with_other_runs, [round = rounds] { return rounds > round; });
    return;
  }
  give_back(0);
  watching_process = 0;
  if (first_signal != 0 && !was_signalled_again && passes_on) ::kill(::getpid(), first_signal);
  ++rounds;
  has_ended.notify_all();
}

int SignalWatch::count() { return (first_signal != 0 ? 1 : 0) + (was_signalled_again ? 1 : 0); }

int SignalWatch::signal() { return first_signal; }

void SignalWatch::keep_signals() {
  const std::scoped_lock lock(mutex);
  passes_on = false;
}

}  // namespace tuned::tune::detail
