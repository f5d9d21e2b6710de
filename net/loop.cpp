#include "net/loop.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <future>
#include <limits>
#include <map>
#include <mutex>
#include <span>
#include <system_error>
#include <unordered_map>
#include <vector>

#include "net/fd.hpp"
#include "net/polling.hpp"
#include "net/system_limits.hpp"
#include "net/thread.hpp"

namespace tuned::net {
namespace {

using namespace std::chrono_literals;

/// Less than it takes to wake a thread on another core.
constexpr auto own_spin_time = 20us;
/// For a peer that may first have to be woken.
constexpr auto waking_spin_time = 100us;
constexpr auto longest_help = 400us;
/// The longest that shared-memory input stays unread after the last helper has left.
constexpr Loop::Clock::duration nap_time = 1ms;
/// epoll_wait() costs a quarter of a call through shared memory. So while such input keeps coming,
/// the loop calls it only this often.
constexpr auto watch_period = 20us;
constexpr std::size_t max_events_per_turn = 64;
constexpr std::uint64_t wake_tag = std::numeric_limits<std::uint64_t>::max();

int checked(int result, const char* what) {
  if (result < 0) throw system_failure(errno, what);
  return result;
}

int whole_milliseconds(Loop::Clock::duration time) {
  const auto count = std::chrono::ceil<std::chrono::milliseconds>(time).count();
  return static_cast<int>(std::clamp<std::int64_t>(count, 0, std::numeric_limits<int>::max()));
}

void relax() {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Marks the calling thread as the one inside a loop.
class Turn {
 public:
  explicit Turn(std::atomic<std::thread::id>& runner) : runner_(runner) {
    runner_.store(std::this_thread::get_id(), std::memory_order_relaxed);
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { runner_.store({}, std::memory_order_relaxed); }

 private:
  std::atomic<std::thread::id>& runner_;
};

}  // namespace

struct Loop::State {
  struct Watch {
    /// Tells an event for this watch from one for an earlier file with the same number.
    std::uint32_t serial = 0;
    std::shared_ptr<std::function<void(std::uint32_t)>> callback;
  };

  Fd epoll{checked(epoll_create1(EPOLL_CLOEXEC), "cannot make an event loop")};
  Fd wake{checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an event loop")};
  std::atomic<std::thread::id> runner;
  const unsigned forks = forks_so_far();
  std::atomic<bool> has_posted = false;
  std::atomic<bool> has_polled = false;
  std::atomic<bool> is_helped = false;  ///< A helper is polling, and has not handed back.

  std::mutex mutex;  // Guards the next three.
  std::vector<Callback> posted;
  bool asleep = false;
  std::unordered_map<const void*, Callback> held;

  std::mutex turn;  // Guards the rest. The loop's thread gives it up only to sleep.
  Polling polling;
  Spin spin;
  bool naps = false;  ///< The loop's thread sleeps for at most nap_time.
  std::vector<Callback> running;
  std::unordered_map<int, Watch> watches;
  std::uint32_t last_serial = 0;
  Clock::time_point next_watch;
  std::map<std::pair<Clock::time_point, TimerId>, Callback> timers;
  std::unordered_map<TimerId, Clock::time_point> deadlines;
  TimerId last_timer = 0;
  bool stopping = false;

  /// Spins briefly, then asks the polled sources for wake-ups. False where work came meanwhile.
  bool rest_polling() {
    if (polling.empty()) return true;
    const auto has_work = [this] { return polling.has_input() || has_posted; };
    if (has_work()) return false;
    if (usable_cores() > 1 && spin.is_due()) {
      // Two loops that answer each other and both sleep would never see a short spin succeed.
      const Clock::time_point end =
          Clock::now() + (spin.is_recovering() ? waking_spin_time : own_spin_time);
      while (!has_work() && !is_helped && Clock::now() < end) relax();
      spin.on_end(has_work());
      if (has_work() || is_helped) return false;
    }
    polling.rest();
    return polling.empty();
  }

  void wake_up(std::unique_lock<std::mutex> lock) {
    if (!std::exchange(asleep, false)) return;
    const int fd = wake.get();
    lock.unlock();
    eventfd_write(fd, 1);
  }

  [[nodiscard]] bool may_be_helped() const {
    return forks == forks_so_far() &&
           runner.load(std::memory_order_relaxed) != std::this_thread::get_id();
  }

  /// Polls once, on a helper's thread. False where there was no input, or another thread has the
  /// turn. A handler that throws ends the process, as on the loop's own thread.
  bool look() noexcept {
    if (!is_helped.load(std::memory_order_relaxed)) is_helped = true;
    const std::unique_lock has_turn(turn, std::try_to_lock);
    if (!has_turn) return false;
    polling.resume();
    if (polling.empty()) return false;
    // Wakes the loop's thread: peers no longer wake it for input, and handlers may set timers.
    if (!std::exchange(naps, true)) wake_up(std::unique_lock(mutex));
    const Turn mark(runner);
    return polling.take_input();
  }

  /// Returns polling to the loop's thread, since the helper is going to sleep.
  void hand_back() {
    is_helped = false;
    if (const std::unique_lock has_turn(turn, std::try_to_lock); has_turn) {
      polling.rest();
      if (polling.empty()) return;
    }
    std::unique_lock lock(mutex);
    posted.emplace_back([] {});
    has_posted = true;
    wake_up(std::move(lock));
  }

  int plan_sleep(std::optional<Clock::duration> limit) {
    if (has_posted || (limit && *limit <= Clock::duration::zero())) return 0;
    naps = !polling.empty() && is_helped.exchange(false);
    if (naps) {
      limit = std::min(limit.value_or(nap_time), nap_time);
    } else if (!rest_polling()) {
      return 0;
    }
    if (!timers.empty()) {
      const Clock::duration next = timers.begin()->first.first - Clock::now();
      limit = limit ? std::min(*limit, next) : next;
    }
    const int timeout_ms = limit ? whole_milliseconds(*limit) : -1;
    const std::lock_guard lock(mutex);
    asleep = posted.empty() && timeout_ms != 0;
    return asleep ? timeout_ms : 0;
  }

  template <class Wait>
  int sleep(const Wait& wait) {
    runner.store({}, std::memory_order_relaxed);
    turn.unlock();
    const int count = wait();
    turn.lock();
    runner.store(std::this_thread::get_id(), std::memory_order_relaxed);
    const std::lock_guard lock(mutex);
    asleep = false;
    return count;
  }

  void run_watches(int timeout_ms) {
    if (timeout_ms == 0 && polling.has_input()) {
      const Clock::time_point now = Clock::now();
      if (now < next_watch) return;
      next_watch = now + watch_period;
    }
    std::array<epoll_event, max_events_per_turn> events;
    const auto wait = [&] {
      return epoll_wait(epoll.get(), events.data(), events.size(), timeout_ms);
    };
    const int count = timeout_ms == 0 ? wait() : sleep(wait);
    for (const auto& event : std::span(events).first(static_cast<unsigned>(std::max(count, 0)))) {
      const std::uint64_t tag = event.data.u64;
      const auto found = watches.find(static_cast<int>(static_cast<std::uint32_t>(tag)));
      if (found == watches.end() || found->second.serial != tag >> 32U) continue;
      const auto callback = found->second.callback;  // It may unwatch itself.
      (*callback)(event.events);
    }
  }

  void run_timers() {
    if (timers.empty()) return;
    const Clock::time_point now = Clock::now();
    while (!timers.empty() && timers.begin()->first.first <= now) {
      const auto timer = timers.extract(timers.begin());
      deadlines.erase(timer.key().second);
      timer.mapped()();
    }
  }

  void run_posted() {
    if (!has_posted) return;
    running.clear();
    {
      const std::lock_guard lock(mutex);
      has_posted = false;
      running.swap(posted);
    }
    for (Callback& callback : running) std::exchange(callback, nullptr)();
  }

  /// Drops all callbacks; false where there were none. Their destructors may add new ones.
  bool drop_callbacks() {
    std::unique_lock lock(mutex);
    const auto farewells = std::exchange(held, {});
    const auto unrun = std::exchange(posted, {});
    lock.unlock();
    for (const auto& [owner, farewell] : farewells) farewell();
    deadlines.clear();
    const auto unfired = std::exchange(timers, {});
    const auto watched = std::exchange(watches, {});
    const Polling polled = std::exchange(polling, {});
    return !farewells.empty() || !unrun.empty() || !unfired.empty() || !watched.empty();
  }
};

Loop::Loop() : state_(std::make_unique<State>()) {
  // Each write is a new edge, so the counter never has to be read.
  epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.u64 = wake_tag}};
  checked(epoll_ctl(state_->epoll.get(), EPOLL_CTL_ADD, state_->wake.get(), &event),
          "cannot make an event loop");
}

Loop::~Loop() {
  while (state_->drop_callbacks()) {
  }
}

void Loop::post(Callback callback) {
  std::unique_lock lock(state_->mutex);
  state_->posted.push_back(std::move(callback));
  state_->has_posted = true;
  state_->wake_up(std::move(lock));
}

void Loop::watch(int fd, std::uint32_t events, std::function<void(std::uint32_t)> callback) {
  const auto found = state_->watches.find(fd);
  const bool is_new = found == state_->watches.end();
  State::Watch entry{is_new ? ++state_->last_serial : found->second.serial,
                     std::make_shared<std::function<void(std::uint32_t)>>(std::move(callback))};
  const std::uint64_t tag = std::uint64_t{entry.serial} << 32U | static_cast<std::uint32_t>(fd);
  epoll_event event{.events = events, .data = {.u64 = tag}};
  checked(epoll_ctl(state_->epoll.get(), is_new ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, fd, &event),
          "cannot watch a file descriptor");
  std::swap(state_->watches[fd], entry);
}

void Loop::unwatch(int fd) {
  if (const auto entry = state_->watches.extract(fd)) {
    epoll_ctl(state_->epoll.get(), EPOLL_CTL_DEL, fd, nullptr);
  }
}

void Loop::poll(std::shared_ptr<Polled> source) {
  state_->has_polled = true;
  state_->polling.add(std::move(source));
}

Loop::TimerId Loop::after(Clock::duration delay, Callback callback) {
  const TimerId timer = ++state_->last_timer;
  const Clock::time_point now = Clock::now();
  const Clock::time_point deadline =
      now + std::clamp(delay, Clock::duration::zero(), Clock::time_point::max() - now);
  state_->timers.emplace(std::pair(deadline, timer), std::move(callback));
  state_->deadlines.emplace(timer, deadline);
  return timer;
}

void Loop::cancel(TimerId timer) {
  if (const auto deadline = state_->deadlines.extract(timer)) {
    // Taken out first, since the callback's destructor may cancel other timers.
    const auto entry = state_->timers.extract({deadline.mapped(), timer});
  }
}

void Loop::hold(const void* owner, Callback farewell) {
  const std::lock_guard lock(state_->mutex);
  state_->held[owner].swap(farewell);
}

void Loop::release(const void* owner) {
  std::unique_lock lock(state_->mutex);
  const auto entry = state_->held.extract(owner);
  lock.unlock();  // Before the entry's destructor, which may post.
}

void Loop::run_once(std::optional<Clock::duration> limit) {
  const std::lock_guard has_turn(state_->turn);
  const Turn mark(state_->runner);
  state_->run_watches(state_->plan_sleep(limit));
  state_->polling.take_input();
  state_->run_timers();
  state_->run_posted();
}

void Loop::run() {
  while (!std::exchange(state_->stopping, false)) run_once();
}

void Loop::stop() {
  post([this] { state_->stopping = true; });
}

bool Loop::help_until(const std::function<bool()>& is_done) {
  thread_local Spin spin;
  if (!state_->may_be_helped() || !state_->has_polled) return is_done();
  if (usable_cores() > 1 && spin.is_due()) {
    const Clock::time_point start = Clock::now();
    for (Clock::time_point now = start, heard = start;
         !is_done() && now - heard < waking_spin_time && now - start < longest_help;) {
      const bool had_input = state_->look();
      if (!had_input) relax();
      now = Clock::now();
      if (had_input) heard = now;
    }
    spin.on_end(is_done());
  }
  if (is_done()) return true;
  state_->hand_back();
  return is_done();
}

void Loop::help_once() {
  if (state_->may_be_helped() && state_->has_polled) state_->look();
}

bool Loop::is_current() const {
  return state_->runner.load(std::memory_order_relaxed) == std::this_thread::get_id();
}

LoopThread::LoopThread(const std::string& name)
    : thread_(start_thread(name, [this] { loop_.run(); })) {}

LoopThread::~LoopThread() { join(); }

void LoopThread::call(const std::function<void()>& work) {
  if (loop_.is_current() || !thread_.joinable()) {
    work();
    return;
  }
  const auto task = std::make_shared<std::packaged_task<void()>>([&work] { work(); });
  std::future<void> done = task->get_future();
  loop_.post([task] { (*task)(); });
  done.get();
}

void LoopThread::join() {
  if (!thread_.joinable()) return;
  loop_.stop();
  thread_.join();
}

}  // namespace tuned::net
