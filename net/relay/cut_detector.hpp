#pragma once

#include <algorithm>
#include <chrono>
#include <optional>

#include "net/tcp/tcp_activity.hpp"

namespace tuned::net {

/// Decides whether a direct link is cut: it stays silent, though both of its hosts reach the relay.
/// A host that nobody reaches, such as a suspended machine, is left to the head. It counts samples,
/// so time in which this process does not run is left out.
class CutDetector {
 public:
  using Duration = std::chrono::milliseconds;
  enum class State {
    healthy,
    in_doubt,  ///< The link is silent: probe its host, and call on_relay_answered().
    vouched,
    cut,
  };

  /// A link may be silent for half of `node_timeout`.
  explicit CutDetector(Duration node_timeout)
      : patience_(std::min(node_timeout / 2, longest_patience)),
        period_(std::clamp(node_timeout / 20, shortest_period, longest_period)) {}

  /// The time between two samples.
  [[nodiscard]] Duration period() const { return period_; }
  /// The listener's host has just been reached through the relay.
  void on_relay_answered() {
    if (silence_ >= doubt_after) vouch_ = Vouch{.retransmissions = last_.retransmissions};
  }

  [[nodiscard]] State on_sample(const TcpActivity& now) {
    // With one direction cut, the peer's probes still come.
    const bool is_unheard =
        (now.retransmissions > 0 || now.unanswered_probes > 0) && now.since_last_ack >= grace;
    const bool is_silent = now.segments_in == last_.segments_in || is_unheard;
    last_ = now;
    silence_ = is_silent ? silence_ + period_ : Duration();
    if (silence_ < doubt_after) {
      vouch_.reset();
      return State::healthy;
    }
    if (!vouch_) return State::in_doubt;
    // After an outage of the whole network, TCP may not try again for as long as that lasted.
    if (now.retransmissions == 0 || now.retransmissions > vouch_->retransmissions) {
      vouch_->silence += period_;
    }
    return vouch_->silence >= grace && silence_ >= patience_ ? State::cut : State::vouched;
  }

 private:
  struct Vouch {
    int retransmissions = 0;
    Duration silence{};  ///< Counted once TCP has retransmitted since the relay's answer.
  };

  /// Longer than the time between two keepalive probes.
  static constexpr Duration grace{1'500};
  static constexpr Duration doubt_after = grace;
  /// Less than heartbeats and keepalive allow, which would end the link without naming the cause.
  static constexpr Duration longest_patience{25'000};
  static constexpr Duration shortest_period{250};
  static constexpr Duration longest_period{1'000};

  Duration patience_;
  Duration period_;
  TcpActivity last_;
  Duration silence_{};
  std::optional<Vouch> vouch_;
};

}  // namespace tuned::net
