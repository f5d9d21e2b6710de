#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "net/link.hpp"
#include "runtime/proto/control.pb.h"

namespace tuned::runtime {

/// How long, by default, programs and nodes keep their work while the head is unreachable.
constexpr std::chrono::seconds usual_head_timeout{300};

/// Decides, for one process, when the head is away or back, when to dial it and when to give it up.
class Redial {
 public:
  using Time = std::chrono::steady_clock::time_point;

  /// The defaults suit a worker, which has no timeout: its node decides when to give up.
  struct Policy {
    bool head_may_return = true;     ///< False for a head in the same process or private cluster.
    bool retries_first_link = true;  ///< Also before the head has accepted the process.
    bool retries_refused_key = false;
    std::optional<std::chrono::duration<double>> timeout{};
  };
  /// What a closed link means. After the last two, dial again in next_pause().
  enum class Loss { for_good, now_away, still_away };

  Redial();
  explicit Redial(const Policy& policy);
  explicit Redial(std::uint64_t random) : peer_(random | std::uint64_t{1} << 63U) {}

  [[nodiscard]] net::DialOptions dial_options() const;
  /// The first message of a new link.
  [[nodiscard]] proto::ToHead greeting();
  /// Returns whether the head is back after being away.
  bool on_greeted();
  /// The head has answered a program, or let a node join.
  void on_accepted() { is_accepted_ = true; }
  [[nodiscard]] Loss on_closed(net::CloseReason::Kind kind, Time now);
  [[nodiscard]] std::chrono::milliseconds next_pause();

  [[nodiscard]] const Policy& policy() const { return policy_; }
  [[nodiscard]] bool is_accepted() const { return is_accepted_; }
  [[nodiscard]] bool is_away() const { return away_since_.has_value(); }
  /// Whether the head has been away for the whole timeout, and so is to be given up.
  [[nodiscard]] bool has_timed_out(Time now) const;

 private:
  Policy policy_;
  std::uint64_t peer_;
  std::uint32_t dials_ = 0;
  bool is_known_ = false;
  bool is_accepted_ = false;
  int failures_ = 0;
  std::optional<Time> away_since_;
};

}  // namespace tuned::runtime
