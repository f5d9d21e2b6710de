#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "net/awake_clock.hpp"
#include "runtime/client/session.hpp"
#include "tune/experiment/conventions.hpp"
#include "tune/proto/tune.pb.h"
#include "tune/terms/rules.hpp"

namespace tuned::tune::detail {

/// All that an experiment's actors start from.
struct Brief {
  Rules rules{};
  std::shared_ptr<const runtime::SessionPlan> sessions{};
  std::vector<std::string> shared{};  ///< Exported handles.
  tuned::detail::Holds holds{};       ///< For those.
  proto::Open open{};
  /// Told the results folder, once storage has claimed it.
  std::function<void(const std::filesystem::path&)> on_opened{};
  /// When trials are ended for `time_budget`. Set once storage has said how much of it is left.
  std::optional<net::AwakeClock::time_point> trials_end_at{};
  /// Changed by the trials' actors, which share one thread.
  std::shared_ptr<Conventions> conventions = std::make_shared<Conventions>();
};

}  // namespace tuned::tune::detail
