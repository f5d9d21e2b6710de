#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <functional>

#include "runtime/base/files/files.hpp"
#include "tune/analysis/run_totals.hpp"
#include "tune/program/checkpoints/checkpoints.hpp"
#include "tune/program/conversation.hpp"
#include "tune/storage/database/json.hpp"

namespace tuned::program {
namespace {

namespace fs = std::filesystem;
namespace detail = tune::detail;

/// Only the wall clock can cap a run, so a cap on processor time leaves room for a busy machine.
/// Where that was too little, the run is repeated with this many times more.
constexpr double wall_per_cpu_time = 3;
/// How often a run looks for a lower cap, which another trial's end may bring.
constexpr double cap_period_s = 0.1;

/// The time at which to end a run, as of now. Empty for a run without a cap.
using Cap = std::function<double()>;

/// The totals are the whole checkpoint of such a trial.
constexpr const char* totals_file = "sums_and_counts.jsonl";

detail::RunTotals load_totals(const std::optional<fs::path>& checkpoint) {
  detail::RunTotals totals;
  if (!checkpoint) return totals;
  std::ifstream file(*checkpoint / totals_file);
  for (tune::Metrics* each : {&totals.sums, &totals.counts}) {
    std::string line;
    std::getline(file, line);
    *each = detail::from_proto(detail::parse_metrics(line));
  }
  return totals;
}

void save_totals(const detail::RunTotals& totals, const fs::path& folder) {
  OutputFile file(folder / totals_file, OutputFile::Keep::nothing);
  for (const tune::Metrics* each : {&totals.sums, &totals.counts}) {
    file.write(detail::exact_json(detail::to_proto(*each)) + '\n');
  }
}

/// The newest value under each name, but the best of the metric where that is asked for.
/// At the cap, it returns with the program still running.
tune::Metrics printed_by(Execution& execution, Conversation& conversation, const Spec& spec,
                         const Cap& cap_s) {
  const std::string& metric = spec.reading.metric;
  tune::Metrics printed;
  while (!execution.has_ended()) {
    const double left_s = cap_s ? cap_s() - execution.now_s() : HUGE_VAL;
    if (left_s <= 0) break;
    execution.read(cap_s ? std::min(left_s, cap_period_s) : HUGE_VAL);
    conversation.answer();
    for (Row& taken : execution.speaks() ? conversation.take_rows() : execution.take_rows()) {
      tune::Metrics& row = taken.metrics;
      if (const auto before = printed.find(metric);
          spec.best_of_a_run != 0 && before != printed.end() && row.contains(metric)) {
        const bool gains =
            std::isfinite(row[metric]) && (row[metric] - before->second) * spec.best_of_a_run > 0;
        if (!gains && std::isfinite(before->second)) row.erase(metric);
      }
      row.merge(printed);
      printed = std::move(row);
    }
    execution.acknowledge();
  }
  return printed;
}

/// How much more of the metric, a time, the trial may use before its mean over all runs is worse
/// than the best trial's.
double time_to_win_s(CommandTrial& self, const detail::RunTotals& totals) {
  const auto used = totals.sums.find(self.spec.reading.metric);
  return self.attempt.best_value().value_or(INFINITY) * self.attempt.begin().max_iterations() -
         (used != totals.sums.end() ? used->second : 0);
}

struct RunOutcome {
  tune::Metrics metrics;
  bool is_capped = false;
};

/// Nothing where the trial's own time is up. A run that is capped has only measured metrics.
std::optional<RunOutcome> make_run(CommandTrial& self, const Run& run, const Cap& cap_s) {
  const Spec& spec = self.spec;
  make_checkpoint_folder(self.folder.checkpoint_dir(), std::nullopt);
  const Child::Start start = self.prepare(run, 0);
  Execution execution(spec, start, self.time_limit_s(), self.first_unit());
  Conversation conversation(self, execution, Conversation::Mode::one_of_runs, run);
  tune::Metrics printed = printed_by(execution, conversation, spec, cap_s);
  const Execution::Ending& ending = execution.finish();
  if (ending.kind == Execution::Ending::Kind::dismissed) return RunOutcome{ending.metrics, true};
  if (self.times_out(ending)) return std::nullopt;
  const bool has_failed = self.has_failed(execution, printed.contains(spec.reading.metric), run);
  tune::Metrics metrics = ending.metrics;
  metrics.merge(printed);
  if (has_failed) metrics[spec.reading.metric] = *spec.failure_value;
  if (spec.failure_value) metrics["failed_runs"] = has_failed ? 1 : 0;
  return RunOutcome{std::move(metrics)};
}

/// Of the folder in storage that gets the run's files, as in 000003_a.cnf_seed1.
std::string name_of(const Run& run, std::size_t number) {
  constexpr std::size_t max_instance_bytes = 200;
  const std::string instance =
      fs::path(run.instance).filename().native().substr(0, max_instance_bytes);
  return fmt::format("{:06}_{}{}seed{}", number, instance, instance.empty() ? "" : "_", run.seed);
}

}  // namespace

void average_runs(CommandTrial& self, const std::vector<Run>& runs) {
  const std::string& metric = self.spec.reading.metric;
  detail::RunTotals totals = load_totals(self.trial.checkpoint());
  double slack = metric == "cpu_s" ? wall_per_cpu_time : 1;
  const Cap cap_s =
      self.spec.caps_runs ? [&] { return time_to_win_s(self, totals) * slack; } : Cap();
  for (auto at = static_cast<std::size_t>(self.trial.iteration());
       at < runs.size() && !self.attempt.is_over(); ++at) {
    const Run& run = runs[at];
    fmt::print(stderr, "[tuned: run {} of {}: {}{}seed {}]\n", at + 1, runs.size(), run.instance,
               run.instance.empty() ? "" : ", ", run.seed);
    const std::string name = name_of(run, at + 1);
    self.folder.begin_run(name);
    auto outcome = make_run(self, run, cap_s);
    for (int tries = 2;
         outcome && outcome->is_capped && outcome->metrics.at(metric) < time_to_win_s(self, totals);
         ++tries) {
      fmt::print(stderr,
                 "[tuned: it had too little processor time to be judged, and runs again]\n");
      slack *= wall_per_cpu_time;
      self.folder.begin_run(fmt::format("{}_try{}", name, tries));
      outcome = make_run(self, run, cap_s);
    }
    if (!outcome) return;
    totals.add(outcome->metrics);
    tune::Metrics row = totals.means(metric);
    row["run/" + metric] = outcome->metrics.at(metric);
    if (outcome->is_capped) {
      // With no checkpoint, so that a restart does not take this run for a whole one.
      self.attempt.report(row, {}, true);
      return self.attempt.give_up(
          fmt::format("was capped in run {}, when it could no longer win.", at + 1));
    }
    self.attempt.report(
        row, [&totals](const fs::path& folder) { save_totals(totals, folder); },
        at + 1 == runs.size());
  }
}

}  // namespace tuned::program
