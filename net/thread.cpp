#include "net/thread.hpp"

#include <pthread.h>

#include <csignal>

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

}  // namespace tuned::net
