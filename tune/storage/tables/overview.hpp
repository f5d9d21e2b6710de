// What report.html and the dashboard show of an experiment.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>

#include "tune/storage/database/record.hpp"

namespace tuned::tune::detail {

/// Past these, an overview has the best trials and an even sample of the others.
struct Detail {
  std::size_t trials = 0;
  std::size_t values = 0;  ///< Of all trials' parameters.
  std::size_t curves = 0;
};

constexpr Detail report_detail{.trials = 50'000, .values = 2'000'000, .curves = 150};
/// It passes through the head every few seconds.
constexpr Detail live_detail{.trials = 5'000, .values = 50'000, .curves = 60};

/// The overview as JSON, for tune/web/assets/experiment.js. `dir` is the experiment's folder.
[[nodiscard]] std::string overview(Record& record, const std::filesystem::path& dir,
                                   const Detail& detail);

}  // namespace tuned::tune::detail
