#pragma once

#include <cstdint>
#include <functional>
#include <tuned/tune/options.hpp>

#include <tuned/tune/detail/capabilities.hpp>
#include "tune/experiment/trial/caller.hpp"
#include "tune/proto/attempt.pb.h"
#include "tune/proto/words.hpp"

namespace tuned::tune::detail {

/// What holds for every trial of an experiment.
struct Rules {
  Setup setup{};      ///< For searchers and schedulers. Takes precedence over `options`.
  Options options{};  ///< The user's, checked, and with a searcher.
  Capabilities trainable{};
  std::filesystem::path dir{};  ///< The experiment's folder in storage.
  std::uint64_t max_log_bytes = 0;
  /// In a confirmation, turns a trial of it into the fresh run that it stands for.
  std::function<void(proto::Begin&)> amend_begin{};
  Caller caller{};
};

}  // namespace tuned::tune::detail
