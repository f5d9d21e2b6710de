#include "net/thread.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <exception>
#include <system_error>
#include <vector>

#include "net/system_limits.hpp"

namespace tuned::net {
namespace {

constexpr std::size_t max_name_bytes = 15;

/// A new thread inherits its mask, so no signal can slip in before its first instruction.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT}) {
      sigdelset(&blocked, fault);
    }
    pthread_sigmask(SIG_BLOCK, &blocked, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

constexpr std::size_t max_threads = 4;

}  // namespace

unsigned forks_so_far() {
  static unsigned forks = 0;
  [[maybe_unused]] static const int counting = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks;
}

std::thread start_thread(const std::string& name, std::function<void()> work) try {
  const SignalsBlocked blocked;
  return std::thread([label = name.substr(0, max_name_bytes), body = std::move(work)] {
    pthread_setname_np(pthread_self(), label.c_str());
    body();
  });
} catch (const std::system_error& error) {
  throw system_failure(error.code().value(), "cannot start a thread");
}

std::size_t usable_cores() {
  static const std::size_t count = [] {
    cpu_set_t cpus;
    // This fails where the machine has more CPUs than a cpu_set_t holds.
    const bool is_known = sched_getaffinity(0, sizeof cpus, &cpus) == 0;
    return static_cast<std::size_t>(is_known ? CPU_COUNT(&cpus) : CPU_SETSIZE);
  }();
  return count;
}

void side_by_side(std::size_t count, const std::function<void(std::size_t)>& work) {
  side_by_side(count, std::min(usable_cores(), max_threads), work);
}

void side_by_side(std::size_t count, std::size_t threads,
                  const std::function<void(std::size_t)>& work) {
  std::vector<std::exception_ptr> errors(count);
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&] {
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        work(index);
      } catch (...) {
        errors[index] = std::current_exception();
      }
    }
  };
  std::vector<std::thread> others;
  others.reserve(threads);
  try {
    while (others.size() + 1 < std::min(count, threads)) {
      others.push_back(start_thread("tuned-aid", take_turns));
    }
  } catch (const std::system_error&) {  // Fewer threads will do.
  }
  take_turns();
  for (std::thread& other : others) other.join();
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace tuned::net
