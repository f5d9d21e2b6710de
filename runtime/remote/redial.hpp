#pragma once

#include <chrono>
#include <cstdint>

#include "net/link.hpp"
#include "runtime/proto/control.pb.h"

namespace tuned::runtime {

/// How long programs and nodes keep their work for a head that is out of reach, unless told.
constexpr std::chrono::seconds usual_head_timeout{300};

/// How one process makes itself known to the head on link after link.
class Redial {
 public:
  /// Short, so that a network that has healed is soon tried again.
  static constexpr net::DialOptions options{.heartbeats = true,
                                            .patience = std::chrono::milliseconds(5'000)};

  Redial();
  explicit Redial(std::uint64_t random) : peer_(random | std::uint64_t{1} << 63U) {}

  /// The first message of a new link.
  [[nodiscard]] proto::ToHead greeting();
  void on_greeted();
  /// The link has closed: how long to wait before the next.
  [[nodiscard]] std::chrono::milliseconds next_pause();

 private:
  std::uint64_t peer_;
  std::uint32_t dials_ = 0;
  bool is_known_ = false;
  int failures_ = 0;
};

}  // namespace tuned::runtime
