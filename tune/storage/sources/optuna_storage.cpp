// Optuna's SQLite storage, in the form that it has had since Optuna 2.4.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>

#include "runtime/base/database.hpp"
#include "tune/storage/sources/sources.hpp"

namespace tuned::tune::detail {
namespace {

using runtime::Database;

/// Python writes NaN and Infinity into JSON, so a text may not parse.
nlohmann::json parse_leniently(const std::string& text) {
  return nlohmann::json::parse(text, nullptr, false);
}

/// A category is stored as its index among the distribution's choices.
std::optional<Value> optuna_value(double stored, const nlohmann::json& distribution) {
  if (!distribution.is_object()) return std::nullopt;
  const nlohmann::json::json_pointer path("/attributes/choices");
  if (!distribution.contains(path)) return stored;
  const nlohmann::json& choices = distribution.at(path);
  const bool is_an_index = stored >= 0 && stored < static_cast<double>(choices.size());
  if (!is_an_index) return std::nullopt;
  const nlohmann::json& chosen = choices.at(static_cast<std::size_t>(stored));
  if (chosen.is_boolean()) return chosen.get<bool>();
  if (chosen.is_number_integer()) return chosen.get<std::int64_t>();
  if (chosen.is_number()) return chosen.get<double>();
  if (chosen.is_string()) return chosen.get<std::string>();
  return chosen.is_null() ? "None" : chosen.dump();
}

/// The index of the study's objective that stands for the metric, if any does.
std::optional<int> objective_for(Database& database, int study, const std::string& metric) {
  auto names = database.query(
      "SELECT name.key FROM study_system_attributes AS attribute, json_each(value_json) AS name "
      "WHERE study_id = ? AND attribute.key = 'study:metric_names' AND name.value = ?",
      study, metric);
  if (names.next()) return names.count(0);
  auto count = database.query("SELECT count(*) FROM study_directions WHERE study_id = ?", study);
  const bool has_one = count.next() && count.count(0) == 1;
  return has_one || metric == any_metric ? std::optional(0) : std::nullopt;
}

PastSearch read_study(Database& database, int study, int objective) {
  // A pruned trial has its last intermediate value. An infinite value is stored as NULL.
  auto values = database.query(
      "SELECT trial_id, iif(direction = 'MAXIMIZE', -value, value), value IS NULL, state = "
      "'PRUNED' "
      "FROM trials JOIN trial_values USING (trial_id) JOIN study_directions "
      "USING (study_id, objective) "
      "WHERE study_id = ? AND objective = ? AND state IN ('COMPLETE', 'PRUNED')",
      study, objective);
  std::map<std::int64_t, PastTrial> trials;
  while (values.next()) {
    const bool is_finite = values.count(2) == 0 && std::isfinite(values.real(1));
    trials[values.integer(0)] = {{}, is_finite ? values.real(1) : HUGE_VAL, values.count(3) != 0};
  }
  auto params = database.query(
      "SELECT trial_id, param_name, param_value, distribution_json "
      "FROM trials JOIN trial_params USING (trial_id) WHERE study_id = ?",
      study);
  std::map<std::string, nlohmann::json> distributions;
  while (params.next()) {
    const auto trial = trials.find(params.integer(0));
    if (trial == trials.end()) continue;
    const auto [known, is_new] = distributions.try_emplace(params.text(3));
    if (is_new) known->second = parse_leniently(known->first);
    if (auto value = optuna_value(params.real(2), known->second)) {
      trial->second.params.set(params.text(1), *std::move(value));
    }
  }
  PastSearch search;
  for (auto& entry : trials) search.push_back(std::move(entry.second));
  return search;
}

}  // namespace

std::vector<PastSearch> read_optuna(const std::filesystem::path& file, const Setup& setup) {
  Database database(file, runtime::ReadOnly{}, runtime::Locking::none);
  if (database.number("SELECT count(*) FROM sqlite_master "
                      "WHERE name IN ('studies', 'study_directions', 'trial_params')") != 3) {
    throw Error(ErrorCode::invalid_argument,
                "this database is not the storage of Optuna 2.4 or later. Export it as CSV, or "
                "give an older storage to `optuna storage upgrade`.");
  }
  std::vector<PastSearch> searches;
  std::vector<std::string> unclear;
  for (auto studies = database.query("SELECT study_id, study_name FROM studies"); studies.next();) {
    if (const auto objective = objective_for(database, studies.count(0), setup.metric)) {
      searches.push_back(read_study(database, studies.count(0), *objective));
    } else {
      unclear.push_back(studies.text(1));
    }
  }
  if (!searches.empty() || unclear.empty()) return searches;
  throw Error(ErrorCode::invalid_argument,
              fmt::format("the study {} has several objectives, and none is named \"{}\". Name "
                          "them with Optuna's study.set_metric_names().",
                          unclear.front(), setup.metric));
}

}  // namespace tuned::tune::detail
