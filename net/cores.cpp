#include "net/cores.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <system_error>
#include <thread>
#include <vector>

#include "net/thread.hpp"

namespace tuned::net {
namespace {

constexpr std::size_t max_threads = 4;

}  // namespace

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
