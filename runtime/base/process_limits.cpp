#include "runtime/base/process_limits.hpp"

#include <fmt/format.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include <cerrno>
#include <future>
#include <tuned/error.hpp>
#include <vector>

#include "net/fd.hpp"
#include "net/system_limits.hpp"
#include "net/thread.hpp"

namespace tuned::runtime {
namespace {

/// Above this `ulimit -u`, the probe is skipped: it would slow every start, and rarely fail.
constexpr rlim_t few_processes = 1024;

[[noreturn]] void refuse(int count, const char* things, int error) {
  throw Error(ErrorCode::limit_exceeded, fmt::format("tuned needs at least {} more {}{}.", count,
                                                     things, net::name_limit(error)));
}

void try_descriptors(int count) {
  std::vector<net::Fd> held;
  while (std::ssize(held) < count) {
    if (!held.emplace_back(::eventfd(0, EFD_CLOEXEC))) refuse(count, "file descriptors", errno);
  }
}

bool can_start_threads(int count) {
  std::promise<void> end;
  const std::shared_future<void> ended = end.get_future();
  std::vector<std::thread> threads;
  bool can = true;
  try {
    while (std::ssize(threads) < count) {
      threads.push_back(net::start_thread("tuned-probe", [ended] { ended.wait(); }));
    }
  } catch (const std::system_error&) {
    can = false;
  }
  end.set_value();
  for (std::thread& thread : threads) thread.join();
  return can;
}

}  // namespace

void prepare_process(const ProcessNeeds& needs) {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &limit);
  }
  try_descriptors(needs.descriptors);
  if (::getrlimit(RLIMIT_NPROC, &limit) != 0 || limit.rlim_cur >= few_processes) return;
  if (!can_start_threads(needs.threads)) refuse(needs.threads, "threads and processes", EAGAIN);
}

}  // namespace tuned::runtime
