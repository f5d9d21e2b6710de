#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "net/fd.hpp"

namespace tuned::runtime {

struct Packet;

/// The shorter of two timeouts for poll(), where -1 is for ever.
[[nodiscard]] constexpr int sooner(int one_ms, int other_ms) {
  return one_ms < 0 || (other_ms >= 0 && other_ms < one_ms) ? other_ms : one_ms;
}

/// The children of the launcher or of a fork server. Makes this process adopt orphans, and kills
/// every child that it was not told of. It signals only children that it has not yet reaped, so a
/// reused process id is never hit. Needs the C library alone, and no allocator.
class Children {
 public:
  /// What becomes of a child that is stopped again and again.
  enum class OnRepeatedStops { resume, kill };

  Children();
  Children(const Children&) = delete;
  Children& operator=(const Children&) = delete;
  ~Children();

  /// As fork(). The child has a session of its own, and is killed when this process ends.
  /// With `namespaces`, which are flags of clone(), it must soon execute a program or exit.
  [[nodiscard]] pid_t fork(std::uint64_t id, int namespaces = 0);
  void kill(std::uint64_t id);

  /// Readable when a child has ended.
  [[nodiscard]] int fd() const { return signals_.get(); }
  /// The `exited` packet of the next child that has ended. Call it until there is none.
  [[nodiscard]] std::optional<Packet> reap();
  /// Kills adopted orphans, if it is time to. Gives the milliseconds to the next call, or -1.
  [[nodiscard]] int sweep();
  /// Sends SIGCONT to children that have been stopped for a moment. One that `policy` kills is
  /// reported as ended by SIGSTOP. Returns the milliseconds to the next call, or -1.
  [[nodiscard]] int resume_stopped(OnRepeatedStops policy);
  /// Kills all descendants and waits for them, but not for ever: one may be stuck in a driver.
  void end_all();

 private:
  struct Child {
    pid_t pid;
    std::uint64_t id;
    std::int64_t stopped_us = 0;  ///< 0 while it runs.
    std::int64_t resumed_us = 0;
    int stops = 0;  ///< In quick succession.
    bool is_killed_for_stops = false;
  };

  [[nodiscard]] std::span<Child> known() const { return {table_, count_}; }
  void kill_orphans() const;

  net::Fd signals_;
  Child* table_ = nullptr;
  std::size_t count_ = 0;
  bool may_have_stopped_ = false;
  bool may_have_orphans_ = false;
  std::int64_t next_sweep_us_ = 0;
};

}  // namespace tuned::runtime
