#include "tune/storage/tables/stored_trial.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "runtime/base/files/files.hpp"
#include "runtime/base/files/hash.hpp"
#include "runtime/base/table.hpp"
#include "tune/proto/layout.hpp"
#include "tune/proto/words.hpp"
#include "tune/storage/database/json.hpp"
#include "tune/storage/files/retention.hpp"
#include "tune/storage/tables/holds.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_unwritten_bytes = std::size_t{256} << 10U;

}  // namespace

StoredTrial::StoredTrial(Record& record, const fs::path& experiment_dir, int trial_id)
    : StoredTrial(record, record.trial(trial_id), trial_dir(experiment_dir, trial_id)) {}

StoredTrial::StoredTrial(Record& record, const proto::TrialRow& trial, fs::path dir)
    : record_(record),
      trial_id_(trial.id()),
      dir_(std::move(dir)),
      config_(plain_json(trial.params())),
      is_new_(!fs::exists(dir_)),
      kept_checkpoints_(record.kept_checkpoints(trial)),
      is_stale_(!is_new_ || trial.attempts() > 0),
      events_(record, trial, dir_, is_new_) {
  if (is_new_) return;
  for (const fs::directory_entry& entry : fs::directory_iterator(dir_)) {
    const auto iteration = checkpoint_iteration(entry.path().filename().native());
    if (iteration) checkpoints_.insert(*iteration);
  }
}

void StoredTrial::make() {
  if (std::exchange(is_made_, true)) return;
  fs::create_directories(dir_);
  OutputFile(dir_ / "params.json", OutputFile::Keep::nothing).write(config_ + '\n');
}

void StoredTrial::add(const proto::Iteration& row) {
  if (add_columns(row) && (has_tables_ || !unwritten_csv_.empty())) is_stale_ = true;
  if (row.amends()) is_stale_ = true;
  if (!is_stale_) {
    unwritten_json_ += result_line(row, config_);
    unwritten_csv_ += csv_line(row);
  }
  events_.add(row);
  if (std::max(unwritten_json_.size(), events_.unwritten_bytes()) >= max_unwritten_bytes)
    write_tables();
}

void StoredTrial::write_tables() {
  record_.commit();
  make();
  if (is_stale_) {
    rewrite_tables();
  } else if (!has_tables_ || !unwritten_json_.empty()) {
    OutputFile(dir_ / "result.json", OutputFile::Keep::contents).write(unwritten_json_);
    OutputFile(dir_ / "progress.csv", OutputFile::Keep::contents)
        .write(has_tables_ ? unwritten_csv_ : csv_header() + unwritten_csv_);
  }
  events_.write();
  is_stale_ = false;
  has_tables_ = true;
  unwritten_json_.clear();
  unwritten_csv_.clear();
}

void StoredTrial::repair() {
  if (!is_new_) remove_partial_files(dir_);
  runtime::Hasher json;
  runtime::Hasher csv;
  render_tables([&](std::string_view text) { json.add(text); },
                [&](std::string_view text) { csv.add(text); });
  is_stale_ = !holds(dir_ / "result.json", json.finish()) ||
              !holds(dir_ / "progress.csv", csv.finish()) ||
              !holds(dir_ / "params.json", runtime::hash_bytes(config_ + '\n'));
  if (is_stale_) write_tables();
  events_.repair();
  const std::string error = record_.trial(trial_id_).error();
  if (!error.empty() && read_part(dir_ / "error.txt", 0, 1).empty()) add_error(error);
}

int StoredTrial::newest_usable_checkpoint() const {
  int newest = 0;
  record_.for_each_iteration(trial_id_, [&](const proto::Iteration& row) {
    if (has_checkpoint(row.number())) newest = row.number();
  });
  return newest;
}

void StoredTrial::add_error(const std::string& error) const {
  OutputFile(dir_ / "error.txt", OutputFile::Keep::contents).write(error + '\n');
}

void StoredTrial::keep_checkpoints(const proto::Retention& rule, int scored) {
  if (checkpoints_.empty()) return;
  std::set<int> saved = std::move(kept_checkpoints_);
  saved.insert(checkpoints_.begin(), checkpoints_.end());
  kept_checkpoints_ = best_checkpoints(
      saved, rule, [this](int iteration) { return record_.iteration(trial_id_, iteration); });
  kept_checkpoints_.insert(*checkpoints_.rbegin());
  if (saved.contains(scored)) kept_checkpoints_.insert(scored);
  record_.set_kept_checkpoints(trial_id_, kept_checkpoints_);
  record_.commit();  // Before a checkpoint that the record named is dropped.
  drop_checkpoints([this](int iteration) { return !kept_checkpoints_.contains(iteration); });
}

void StoredTrial::drop_iterations_after(int iteration) {
  drop_checkpoints([=](int other) { return other > iteration; });
  kept_checkpoints_.erase(kept_checkpoints_.upper_bound(iteration), kept_checkpoints_.end());
  events_.drop_iterations_after(iteration);
}

bool StoredTrial::add_columns(const proto::Iteration& row) {
  const std::size_t before = metrics_.size();
  for (const proto::Metric& metric : row.metrics()) metrics_.insert(metric.name());
  return metrics_.size() > before;
}

std::string StoredTrial::csv_header() const {
  std::string line;
  for (const std::string& metric : metrics_) line += csv_text(metric_column(metric)) + ',';
  return line + "training_iteration,time_total_s,timestamp,trial_id\n";
}

std::string StoredTrial::csv_line(const proto::Iteration& row) const {
  return csv_numbers(metrics_, from_proto(row.metrics())) +
         fmt::format("{},{},{},{}\n", row.number(), row.seconds(), row.timestamp(), trial_id_);
}

void StoredTrial::render_tables(const Write& json, const Write& csv) {
  record_.for_each_iteration(trial_id_, [this](const proto::Iteration& row) { add_columns(row); });
  csv(csv_header());
  record_.for_each_iteration(trial_id_, [&](const proto::Iteration& row) {
    json(result_line(row, config_));
    csv(csv_line(row));
  });
}

void StoredTrial::rewrite_tables() {
  Replacement json(dir_ / "result.json");
  Replacement csv(dir_ / "progress.csv");
  render_tables([&](std::string_view text) { json.write(text); },
                [&](std::string_view text) { csv.write(text); });
  json.finish();
  csv.finish();
}

void StoredTrial::drop_checkpoints(const std::function<bool(int)>& is_unwanted) {
  std::erase_if(checkpoints_, [&](int iteration) {
    if (!is_unwanted(iteration)) return false;
    // Rename first, so that a half-removed checkpoint never has a valid name.
    const fs::path doomed = dir_ / (std::string(partial_prefix) + "dropped");
    std::error_code ignored;  // A person may have removed or protected it.
    try_remove_tree(doomed);
    fs::rename(dir_ / checkpoint_name(iteration), doomed, ignored);
    try_remove_tree(doomed);
    return true;
  });
}

}  // namespace tuned::tune::detail
