#include "tune/cli/results.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <sstream>

#include "runtime/base/files/file_error.hpp"
#include "runtime/base/files/files.hpp"
#include "runtime/base/text.hpp"
#include "runtime/cli/listing.hpp"
#include "tune/analysis/best.hpp"
#include "tune/analysis/confirmation.hpp"
#include "tune/analysis/failures.hpp"
#include "tune/analysis/front.hpp"
#include "tune/analysis/remarks.hpp"
#include "tune/analysis/shortfall.hpp"
#include "tune/analysis/winner.hpp"
#include "tune/cli/commands.hpp"
#include "tune/cli/recorded_command.hpp"
#include "tune/program/trainable.hpp"
#include "tune/proto/layout.hpp"
#include "tune/proto/words.hpp"
#include "tune/search/pareto/goals.hpp"
#include "tune/storage/database/confirmation_json.hpp"
#include "tune/storage/database/identity.hpp"
#include "tune/storage/database/json.hpp"
#include "tune/storage/database/record.hpp"
#include "tune/storage/files/experiment_lock.hpp"
#include "tune/web/page.hpp"

namespace tuned::cli {
namespace {

namespace fs = std::filesystem;
using tune::TrialResult;
using tune::detail::record_name;

std::string cell(const tune::Value& value) {
  if (value.kind() != tune::Value::Kind::real) return value.text();
  return std::isnan(*value.as<double>()) ? "nan" : fmt::format("{:.6g}", *value.as<double>());
}

void warn_of_failed_runs(const TrialResult& trial) {
  constexpr std::uintmax_t quoted_bytes = 600;
  const fs::path log = trial.dir / "stderr.log";
  std::error_code missing;
  const std::uintmax_t size = fs::file_size(log, missing);
  fmt::print(stderr,
             "tuned: warning: even in the best trial, every run failed or was cut off. {} ends:\n",
             printable(log.native()));
  std::istringstream lines(
      missing ? "" : read_part(log, size - std::min(size, quoted_bytes), quoted_bytes));
  for (std::string line; std::getline(lines, line);) fmt::print(stderr, "  {}\n", printable(line));
}

/// Leaves out those that a person has removed.
Json checkpoints_json(const fs::path& trial_dir, const std::set<int>& iterations) {
  Json list = Json::array();
  for (const int iteration : iterations) {
    const fs::path path = trial_dir / tune::detail::checkpoint_name(iteration);
    if (std::error_code closed; fs::is_directory(path, closed))
      list.push_back({{"iteration", iteration}, {"path", path.native()}});
  }
  return list;
}

/// `dir`, or the one experiment in it if it is a storage folder. Throws for none, or several.
fs::path experiment_in(const fs::path& dir) {
  if (fs::exists(dir / record_name)) return fs::canonical(dir);
  if (dir.filename() == record_name && fs::exists(dir)) return fs::canonical(dir).parent_path();
  std::set<std::string> inner;
  std::error_code unreadable;
  for (const fs::path& entry : fs::directory_iterator(dir, unreadable)) {
    if (std::error_code ignored; fs::exists(entry / record_name, ignored)) inner.insert(entry);
  }
  if (inner.size() == 1) return fs::canonical(*inner.begin());
  std::string fault =
      fmt::format("has no {}, so it is not the folder of an experiment.", record_name);
  if (unreadable) fault = fmt::format("cannot be read: {}.", unreadable.message());
  if (!inner.empty()) fault = "holds several experiments. Name one:";
  for (const std::string& path : inner) fault += "\n  " + printable(path);
  throw Error(ErrorCode::invalid_argument, printable(dir.native()) + ' ' + fault);
}

}  // namespace

RecordedResults::RecordedResults(const fs::path& dir) : dir_(experiment_in(dir)) {
  tune::detail::Record record(dir_, tune::detail::ReadOnly{});
  if (const auto description = record.description())
    setup_ = tune::detail::ranking_of(description->identity);
  record.for_each_trial([&](const auto& row) {
    trials_.push_back(tune::detail::from_proto(row, dir_));
    checkpoints_[row.id()] = record.kept_checkpoints(row);
  });
  confirmation_ = tune::detail::confirmation_in(record);
  best_ = tune::detail::winner_of(trials_, setup_, confirmation_);
  if (best_) refusal_ = tune::detail::refusal_of(dir_, best_->id, best_->cut_short);
  if (!refusal_.empty()) best_.reset();
  if (const auto command = RecordedCommand::parse(best_ ? record.command_of(best_->id) : ""))
    command_ = command->words_for(*best_);
  if (!setup_.objectives.empty()) front_ = tune::detail::certain_front_of(trials_, setup_, dir_);
  if (tune::detail::ExperimentLock::is_held(dir_)) return;
  for (TrialResult& trial : trials_) {  // A killed run leaves trials marked as running.
    if (trial.state == tune::TrialState::running) trial.state = tune::TrialState::pending;
  }
}

std::vector<const TrialResult*> RecordedResults::ranking() const {
  std::vector<const TrialResult*> ranked;
  ranked.reserve(trials_.size());
  for (const TrialResult& trial : trials_) ranked.push_back(&trial);
  std::ranges::stable_sort(ranked, {}, [this](const TrialResult* trial) {
    const tune::detail::Rank rank = tune::detail::rank_of(*trial, setup_);
    return std::pair(rank, rank.lacks_value ? -trial->iteration : 0);
  });
  std::set<int> on_the_front;
  for (const TrialResult& trial : front_) on_the_front.insert(trial.id);
  std::ranges::stable_partition(
      ranked, [&](const TrialResult* trial) { return on_the_front.contains(trial->id); });
  if (confirmation_) {
    std::ranges::stable_partition(
        ranked, [this](const TrialResult* trial) { return trial->id == confirmation_->trial_id; });
  }
  return ranked;
}

std::string RecordedResults::goal_note(const TrialResult& trial) const {
  if (std::ranges::count(front_, trial.id, &TrialResult::id) > 0) return "front";
  const bool has_a_value = trial.state != tune::TrialState::failed && !trial.metrics.empty();
  return has_a_value ? tune::detail::unmet_goal(trial.metrics, setup_) : "";
}

Json RecordedResults::json() const {
  const auto json_of = [this](const TrialResult& trial) {
    Json json = Json::parse(tune::detail::plain_json(trial));
    json["checkpoints"] = checkpoints_json(trial.dir, checkpoints_.at(trial.id));
    return json;
  };
  const std::optional<TrialResult> winner = best();
  Json all{{"name", dir_.filename()},
           {"dir", dir_},
           {"best", winner ? json_of(*winner) : Json()},
           {"trials", Json::array()}};
  all["command"] = command_ ? Json(*command_) : Json();
  for (const TrialResult& trial : trials_) all["trials"].push_back(json_of(trial));
  all["confirmation"] = confirmation_ && !tune::detail::finds_no_winner(confirmation_)
                            ? Json::parse(tune::detail::confirmation_json(*confirmation_))
                            : Json();
  if (!setup_.objectives.empty()) all["pareto_front"] = Json::array();
  for (const TrialResult& trial : front_) all["pareto_front"].push_back(json_of(trial));
  return all;
}

void RecordedResults::print_table(int top) const {
  std::vector<const TrialResult*> shown = ranking();
  if (top > 0 && top < std::ssize(shown)) shown.resize(static_cast<std::size_t>(top));
  std::set<std::string> names;
  for (const TrialResult* trial : shown) {
    for (const auto& entry : trial->params) names.insert(entry.first);
  }
  std::vector<Row> rows{{"TRIAL", "STATE", "ITERATION"}};
  const std::vector<std::string> metrics = tune::detail::goal_metrics(setup_);
  const bool has_notes = tune::detail::has_several_goals(setup_);
  rows.front().insert(rows.front().end(), metrics.begin(), metrics.end());
  if (has_notes) rows.front().emplace_back("NOTE");
  rows.front().insert(rows.front().end(), names.begin(), names.end());
  for (const TrialResult* trial : shown) {
    Row& row = rows.emplace_back(Row{std::to_string(trial->id), tune::detail::shown_state(*trial),
                                     std::to_string(trial->iteration)});
    for (const std::string& name : metrics)
      row.push_back(trial->metrics.contains(name) ? cell(trial->metrics.at(name)) : "");
    if (has_notes) row.push_back(goal_note(*trial));
    for (const std::string& name : names) {
      row.push_back(trial->params.contains(name) ? cell(trial->params.at(name)) : "");
    }
  }
  cli::print_table(rows);
  fmt::print("{} of {} trials in {}\n", shown.size(), trials_.size(), printable(dir_.native()));
  if (confirmation_ && !tune::detail::finds_no_winner(confirmation_))
    fmt::print("{}\n", tune::detail::confirmation_text(*confirmation_, setup_.metric));
  if (std::ssize(shown) < std::ssize(front_))
    fmt::print("The front has {0} trials. `tuned results --top {0}` shows all.\n", front_.size());
}

void RecordedResults::print_remark() const {
  const std::string remark =
      tune::detail::ranking_remark(trials_, setup_, confirmation_, program::capabilities.wording);
  if (!remark.empty()) fmt::print(stderr, "tuned: note: {}\n", printable(remark));
}

void RecordedResults::require_certain() const {
  if (!refusal_.empty()) throw Error(ErrorCode::invalid_argument, refusal_);
}

int RecordedResults::status(bool with_errors) const {
  if (const std::optional<TrialResult> winner = best()) {
    if (tune::detail::has_only_failed_runs(*winner, setup_.score)) warn_of_failed_runs(*winner);
    if (!winner->error.empty())
      fmt::print(stderr, "tuned: warning: the best, {}\n", printable(winner->error));
    if (const std::string lost = tune::detail::lost_model_warning(*winner, trials_); !lost.empty())
      fmt::print(stderr, "tuned: warning: {}\n", printable(lost));
    if (!front_.empty() && front_.size() < tune::detail::front_of(trials_, setup_).size())
      fmt::print(stderr,
                 "tuned: warning: trials whose files are in doubt are left off the front.\n");
    return 0;
  }
  if (confirmation_ && tune::detail::finds_no_winner(confirmation_)) {
    fmt::print(stderr, "tuned: {}\n",
               tune::detail::confirmation_text(*confirmation_, setup_.metric));
    return 1;
  }
  if (const std::string why = tune::detail::Shortfall(setup_, trials_).text(); !why.empty()) {
    fmt::print(stderr, "tuned: {}\n", printable(why));
    return 1;
  }
  fmt::print(stderr, "tuned: no {}trial {} a finite \"{}\".\n",
             std::ranges::all_of(trials_, &TrialResult::ranked) ? "" : "ranked ",
             setup_.score == tune::Score::full ? "has completed with" : "gave",
             printable(setup_.metric));
  std::istringstream errors(with_errors ? tune::detail::commonest_error(trials_) : "");
  for (std::string line; std::getline(errors, line);) fmt::print(stderr, "{}\n", printable(line));
  return 1;
}

int show_results(const std::string& dir, int top, bool json) {
  const RecordedResults outcome(dir);
  if (json) print_json(outcome.json());
  if (!json) outcome.print_table(top);
  outcome.print_remark();
  outcome.require_certain();
  return outcome.status(true);
}

int report_on(const std::string& dir, const std::string& output) {
  const fs::path experiment = experiment_in(dir);
  fs::path file = output.empty() ? experiment : fs::absolute(output);
  if (is_directory(file)) file /= tune::detail::report_name;
  // The report overwrites the file, which might be experiment.db or a device.
  if (file.extension() != ".html" && file.extension() != ".htm") {
    throw Error(ErrorCode::invalid_argument,
                "--output needs a folder, or a name that ends in .html.");
  }
  tune::detail::Record record(experiment, tune::detail::ReadOnly{});
  try {
    write_report(record, experiment, file);
  } catch (const std::exception& error) {
    if (!errno_of(error)) throw;
    throw Error(ErrorCode::failed,
                fmt::format("cannot write {}: {}. Give another place with --output.",
                            printable(file.native()), errno_of(error).message()));
  }
  fmt::print("{}\n", printable(file.native()));
  return 0;
}

}  // namespace tuned::cli
