#include "net/awake_clock.hpp"

#include <atomic>
#include <cstdint>

#include "net/thread.hpp"

namespace tuned::net {
namespace {

using Steady = std::chrono::steady_clock;
/// Coarse, so that two tick counts fit in one atomic word. They wrap after 17 years.
using Ticks = std::chrono::duration<std::uint32_t, std::ratio<1, 8>>;

constexpr Ticks time_between_looks{2};
constexpr Ticks longest_counted_gap{8};

struct alignas(std::uint64_t) Reading {
  Ticks last_look;
  Ticks left_out;
};

AwakeClock::time_point look() {
  static const Steady::time_point start = Steady::now();
  static std::atomic<Reading> shared{};
  for (Reading known = shared.load();;) {
    const Steady::duration elapsed = Steady::now() - start;
    Reading next{std::chrono::floor<Ticks>(elapsed), known.left_out};
    const Ticks gap = next.last_look - known.last_look;
    if (gap > longest_counted_gap) next.left_out += gap - Ticks(1);
    if (gap == Ticks::zero() || shared.compare_exchange_weak(known, next)) {
      // From the steady clock's own epoch, so that no reading is a time_point's zero.
      return AwakeClock::time_point(start.time_since_epoch() + elapsed - next.left_out);
    }
  }
}

void keep_looking() {
  for (;; std::this_thread::sleep_for(time_between_looks)) look();
}

}  // namespace

AwakeClock::time_point AwakeClock::now() {
  [[maybe_unused]] static const bool is_looking = [] {
    look();
    start_thread("tuned-clock", keep_looking).detach();
    return true;
  }();
  return look();
}

}  // namespace tuned::net
