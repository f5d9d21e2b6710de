#include "runtime/base/child/forks.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <tuned/detail/handles.hpp>

namespace tuned {
namespace {

struct LinkOwner {
  std::atomic<pid_t> process = 0;
  /// In a page that the kernel zeroes in a child, which pthread_atfork() would miss after clone().
  std::atomic<const volatile bool*> is_claimant = nullptr;
};

LinkOwner& link_owner() {
  static constinit LinkOwner value;
  return value;
}

}  // namespace

void runtime::claim_links() {
  if (pid_t none = 0; !link_owner().process.compare_exchange_strong(none, ::getpid())) return;
  void* page = ::mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED || ::madvise(page, 1, MADV_WIPEONFORK) != 0) return;
  *static_cast<bool*>(page) = true;
  link_owner().is_claimant = static_cast<bool*>(page);
}

bool runtime::is_forked_child() {
  if (const volatile bool* is_claimant = link_owner().is_claimant) return !*is_claimant;
  const pid_t process = link_owner().process;
  return process != 0 && process != ::getpid();
}

void runtime::end_if_forked(bool has_failed) {
  if (is_forked_child()) ::_exit(has_failed ? 1 : 0);
}

void detail::check_not_forked() {
  if (!runtime::is_forked_child()) return;
  throw Error(ErrorCode::invalid_argument,
              "this process was forked from one that had connected, so it can use neither that "
              "one's handles nor a cluster. Fork before connect(), or use a task.");
}

}  // namespace tuned
