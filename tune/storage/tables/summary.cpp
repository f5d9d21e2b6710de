#include "tune/storage/tables/summary.hpp"

#include <fmt/format.h>

#include <optional>
#include <set>
#include <tuned/tune/setup.hpp>

#include "runtime/base/files/files.hpp"
#include "runtime/base/table.hpp"
#include "tune/analysis/best.hpp"
#include "tune/analysis/confirmation.hpp"
#include "tune/analysis/shortfall.hpp"
#include "tune/analysis/winner.hpp"
#include "tune/proto/words.hpp"
#include "tune/storage/database/confirmation_json.hpp"
#include "tune/storage/database/identity.hpp"
#include "tune/storage/database/json.hpp"

namespace tuned::tune::detail {
namespace {

using Columns = std::set<std::string>;

std::string csv_header(const Columns& metrics, const Columns& params) {
  std::string line = "trial_id,trial_state,training_iteration,";
  for (const std::string& metric : metrics) line += csv_text(metric_column(metric)) + ',';
  for (const std::string& param : params) line += csv_text("config/" + param) + ',';
  return line +
         "trial_attempts,trial_node,trial_cloned_from,trial_code,trial_error,"
         "trial_cut_short,trial_ranked\n";
}

std::string csv_line(const Columns& metrics, const Columns& params, const TrialResult& trial,
                     const std::string& code) {
  std::string line = fmt::format("{},{},{},{}", trial.id, state_name(trial.state), trial.iteration,
                                 csv_numbers(metrics, trial.metrics));
  for (const std::string& name : params) {
    const Value value = trial.params.contains(name) ? trial.params.at(name) : "";
    line += (value.kind() == Value::Kind::text ? csv_text(value.text()) : value.text()) + ',';
  }
  return line + fmt::format("{},{},{},{},{},{:d},{:d}\n", trial.attempts, csv_text(trial.node),
                            trial.cloned_from ? std::to_string(*trial.cloned_from) : "",
                            csv_text(code), csv_text(trial.error.substr(0, trial.error.find('\n'))),
                            trial.cut_short, trial.ranked);
}

}  // namespace

void write_summary(Record& record, const proto::Identity& identity,
                   const std::filesystem::path& dir, const std::filesystem::path& destination) {
  const Setup setup = ranking_of(identity);
  Columns params;
  for (const proto::Identity::Domain& domain : identity.space()) params.insert(domain.name());
  Columns metrics = record.scored_metric_names();
  metrics.insert(setup.metric);

  Replacement table(destination / "trials.csv");
  table.write(csv_header(metrics, params));
  std::optional<TrialResult> best;
  Rank best_rank;
  Shortfall shortfall(setup);
  record.for_each_trial([&](const proto::TrialRow& row) {
    const TrialResult trial = from_proto(row, ".");  // Relative paths survive a move of the folder.
    table.write(csv_line(metrics, params, trial, row.code()));
    shortfall.add(trial);
    const Rank rank = rank_of(trial, setup);
    if (!rank.can_win() || rank >= best_rank) return;
    best_rank = rank;
    best = trial;
  });
  table.finish();
  if (shortfall.count() > 0) best.reset();
  if (const auto confirmation = confirmation_in(record); finds_no_winner(confirmation)) {
    best.reset();
  } else if (confirmation) {
    best = from_proto(record.trial(confirmation->trial_id), ".");
  }
  if (best && !refusal_of(dir, best->id, best->cut_short).empty()) best.reset();

  Replacement json(destination / "best.json");
  json.write((best ? plain_json(*best) : "null") + '\n');
  json.finish();
}

}  // namespace tuned::tune::detail
