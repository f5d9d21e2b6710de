// A trial's states, and how the record and the tables spell things.
#pragma once

#include <array>
#include <set>
#include <string>
#include <string_view>
#include <tuned/tune/results.hpp>

namespace tuned::tune::detail {

/// The key of the Convention whose value is shown to the user once, at the end of the run.
constexpr const char* note_key = "note";

/// What the tables call an iteration's number.
constexpr const char* iteration_column = "training_iteration";

/// The metrics that tuned measures of a command.
constexpr std::array<const char*, 3> measured_names{"wall_s", "cpu_s", "peak_memory_bytes"};

[[nodiscard]] constexpr bool is_finished(TrialState state) {
  return state == TrialState::completed || state == TrialState::stopped ||
         state == TrialState::failed;
}

[[nodiscard]] std::string_view score_name(Score score);
[[nodiscard]] Score score_named(std::string_view name);
[[nodiscard]] std::string_view state_name(TrialState state);
/// For people: its name, with a mark where the trial is not ranked.
[[nodiscard]] std::string shown_state(const TrialResult& trial);
/// Throws for any other word.
[[nodiscard]] TrialState state_named(std::string_view name);
/// The fewest digits that read back the same; or nan, inf or -inf.
[[nodiscard]] std::string number_text(double number);
/// The metric's name, after "reported/" where a column of the tables' own has that name.
[[nodiscard]] std::string metric_column(const std::string& metric);
/// A cell and a comma for each of `names`, empty where `metrics` lack it.
[[nodiscard]] std::string csv_numbers(const std::set<std::string>& names, const Metrics& metrics);

}  // namespace tuned::tune::detail
