#include <fmt/core.h>

#include <cmath>
#include <fstream>

#include "runtime/base/files/files.hpp"
#include "tune/program/checkpoints/checkpoints.hpp"
#include "tune/program/trials.hpp"
#include "tune/storage/database/json.hpp"

namespace tuned::program {
namespace {

namespace fs = std::filesystem;
namespace detail = tune::detail;

/// Each metric's mean over the runs that have it. It is the whole checkpoint of such a trial.
class Means {
 public:
  explicit Means(const std::optional<fs::path>& checkpoint) {
    if (!checkpoint) return;
    std::ifstream file(*checkpoint / file_name);
    for (tune::Metrics* each : {&sums_, &counts_}) {
      std::string line;
      std::getline(file, line);
      *each = detail::from_proto(detail::parse_metrics(line));
    }
  }

  void add(const tune::Metrics& metrics) {
    for (const auto& [name, value] : metrics) {
      sums_[name] += value;
      ++counts_[name];
    }
  }

  [[nodiscard]] tune::Metrics so_far() const {
    tune::Metrics means = sums_;
    for (auto& [name, value] : means) {
      if (name != "failed_runs") value /= counts_.at(name);
    }
    return means;
  }

  void save(const fs::path& folder) const {
    OutputFile file(folder / file_name, OutputFile::Keep::nothing);
    for (const tune::Metrics* each : {&sums_, &counts_}) {
      file.write(detail::exact_json(detail::to_proto(*each)) + '\n');
    }
  }

 private:
  static constexpr const char* file_name = "sums_and_counts.jsonl";

  tune::Metrics sums_;
  tune::Metrics counts_;
};

/// The newest value under each name, but the best of the metric where that is asked for.
tune::Metrics printed_by(Execution& execution, const Spec& spec) {
  const std::string& metric = spec.reading.metric;
  tune::Metrics printed;
  while (!execution.has_ended()) {
    execution.read(INFINITY);
    for (Row& taken : execution.take_rows()) {
      tune::Metrics& row = taken.metrics;
      if (const auto before = printed.find(metric);
          spec.best_of_a_run != 0 && before != printed.end()) {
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

/// Of the folder in storage that gets the run's files, as in 000003_a.cnf_seed1.
std::string name_of(const Run& run, std::size_t number) {
  constexpr std::size_t max_instance_bytes = 200;
  const std::string instance =
      fs::path(run.instance).filename().native().substr(0, max_instance_bytes);
  return fmt::format("{:06}_{}{}seed{}", number, instance, instance.empty() ? "" : "_", run.seed);
}

}  // namespace

void average_runs(CommandTrial& self, const std::vector<Run>& runs) {
  const Spec& spec = self.spec;
  Means means(self.trial.checkpoint());
  for (auto at = static_cast<std::size_t>(self.trial.iteration());
       at < runs.size() && !self.attempt.is_over(); ++at) {
    const Run& run = runs[at];
    fmt::print(stderr, "[tuned: run {} of {}: {}{}seed {}]\n", at + 1, runs.size(), run.instance,
               run.instance.empty() ? "" : ", ", run.seed);
    self.folder.begin_run(name_of(run, at + 1));
    make_checkpoint_folder(self.folder.checkpoint_dir(), std::nullopt);
    const Child::Start start = self.prepare(run, 0);
    Execution execution(spec, start, self.time_limit_s(), self.first_unit());
    tune::Metrics printed = printed_by(execution, spec);
    if (self.times_out(execution.finish())) return;
    const bool has_failed = self.has_failed(execution, printed.contains(spec.reading.metric), run);
    tune::Metrics metrics = execution.finish().metrics;
    metrics.merge(printed);
    if (has_failed) metrics[spec.reading.metric] = *spec.failure_value;
    if (spec.failure_value) metrics["failed_runs"] = has_failed ? 1 : 0;
    means.add(metrics);
    self.attempt.report(
        means.so_far(), [&means](const fs::path& folder) { means.save(folder); },
        at + 1 == runs.size());
  }
}

}  // namespace tuned::program
