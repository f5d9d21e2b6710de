#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime/extension/session.hpp"
#include "tune/proto/tune.pb.h"
#include "tune/storage/write_report.hpp"

namespace tuned::tune::detail {

/// What run() has prepared for an experiment. Its actors only read it.
struct ExperimentContext {
  std::shared_ptr<const runtime::SessionPlan> sessions{};
  std::vector<std::string> shared{};  ///< Exported handles.
  tuned::detail::Holds holds{};       ///< Keeps the objects of `shared` alive.
  proto::Open open{};
  WriteReport write_report = nullptr;
  /// Called with the results folder, once storage has locked it.
  std::function<void(const std::filesystem::path&)> on_opened{};
  bool awaits_confirmation = false;  ///< After its last trial, and before its storage closes.
};

}  // namespace tuned::tune::detail
