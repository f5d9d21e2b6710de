#include "tune/proto/words.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/base/text.hpp"

namespace tuned::tune::detail {
namespace {

constexpr std::array<std::string_view, 6> state_names{"pending",   "running", "paused",
                                                      "completed", "stopped", "failed"};
constexpr std::array<std::string_view, 3> score_names{"last", "best", "full"};
constexpr std::array<std::string_view, 11> own_columns{
    "config",         "time_total_s",      "timestamp",   "training_iteration",
    "trial_attempts", "trial_cloned_from", "trial_error", "trial_id",
    "trial_node",     "trial_state",       "trial_code"};

}  // namespace

std::string_view score_name(Score score) { return score_names.at(static_cast<std::size_t>(score)); }

Score score_named(std::string_view name) {
  const auto* found = std::ranges::find(score_names, name);
  if (found != score_names.end()) return static_cast<Score>(found - score_names.begin());
  throw Error(ErrorCode::invalid_argument,
              fmt::format("the record has the unknown score \"{}\".", printable(name)));
}

std::string_view state_name(TrialState state) {
  return state_names.at(static_cast<std::size_t>(state));
}

std::string shown_state(const TrialResult& trial) {
  return std::string(state_name(trial.state)) + (trial.ranked ? "" : " (unranked)");
}

TrialState state_named(std::string_view name) {
  const auto* found = std::ranges::find(state_names, name);
  if (found == state_names.end()) {
    throw Error(
        ErrorCode::invalid_argument,
        fmt::format("the record has a trial in the unknown state \"{}\".", printable(name)));
  }
  return static_cast<TrialState>(found - state_names.begin());
}

std::string number_text(double number) {
  return std::isnan(number) ? "nan" : fmt::format("{}", number);
}

std::string metric_column(const std::string& metric) {
  const bool is_taken = std::ranges::find(own_columns, metric) != own_columns.end() ||
                        metric.starts_with("config/") || metric.starts_with("reported/");
  return is_taken ? "reported/" + metric : metric;
}

std::string csv_numbers(const std::set<std::string>& names, const Metrics& metrics) {
  std::string cells;
  for (const std::string& name : names) {
    if (const auto found = metrics.find(name); found != metrics.end()) {
      cells += number_text(found->second);
    }
    cells += ',';
  }
  return cells;
}

}  // namespace tuned::tune::detail
