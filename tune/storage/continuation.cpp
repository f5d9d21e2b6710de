#include "tune/storage/continuation.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <sstream>
#include <tuned/error.hpp>
#include <vector>

#include "runtime/base/files/disk.hpp"
#include "runtime/base/files/files.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/text.hpp"
#include "tune/analysis/winner.hpp"
#include "tune/proto/convert.hpp"
#include "tune/proto/layout.hpp"
#include "tune/proto/words.hpp"
#include "tune/storage/changes/code.hpp"
#include "tune/storage/database/damage.hpp"
#include "tune/storage/database/identity.hpp"
#include "tune/storage/tables/stored_trial.hpp"
#include "tune/storage/transfer/stored_files.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;

std::vector<RecordedTrial> trials_in(Record& record) {
  std::vector<RecordedTrial> trials;
  record.for_each_trial([&trials](const proto::TrialRow& row) {
    trials.push_back({from_proto(row, "."), row.revision(), row.newest_checkpoint()});
  });
  return trials;
}

std::vector<TrialResult> results_in(Record& record) {
  std::vector<TrialResult> trials;
  record.for_each_trial(
      [&](const proto::TrialRow& row) { trials.push_back(from_proto(row, ".")); });
  return trials;
}

/// The record keeps them until they are reopened, since a kill must not lose them.
std::set<int> revived_in(Record& record) {
  std::istringstream ids(record.revived());
  return {std::istream_iterator<int>(ids), std::istream_iterator<int>()};
}

/// Moves `source` to `target`, with a `+` added for as long as that is taken. Returns its place.
fs::path move_to_free_name(const fs::path& source, fs::path target) {
  fs::create_directories(target.parent_path());
  while (fs::exists(fs::symlink_status(target))) target += "+";
  fs::rename(source, target);
  return target;
}

/// Moves a trial's old files away, so that a fresh start neither finds nor overwrites them.
void set_aside(const fs::path& dir, int trial_id, bool has_mirror) {
  const fs::path folder = trial_dir(dir, trial_id);
  if (!fs::exists(folder)) return;
  const fs::path target = move_to_free_name(folder, dir / "earlier" / folder.filename());
  if (has_mirror) StoredFiles(folder).succeed(StoredFiles(target));
}

/// Whether a hard link is safe: storage writes logs and tables in place, and replaces other files.
bool may_share(const fs::path& file) {
  return file.extension() != ".log" && file.extension() != ".json" && file.extension() != ".csv" &&
         file.extension() != ".txt";
}

std::string trials_text(std::ptrdiff_t count, std::string_view kind) {
  return fmt::format("{} {} trial{}", count, kind, count == 1 ? "" : "s");
}

/// Moves `work` away, or the next trial or iteration of that number would adopt or overwrite it.
void move_to_unrecorded(const fs::path& work, const fs::path& dir) {
  const fs::path target =
      move_to_free_name(work, dir / "unrecorded" / work.lexically_relative(dir / "trials"));
  runtime::log().warn("the record has lost {}, whose files are now in {}.",
                      work.lexically_relative(dir).native(),
                      target.lexically_relative(dir).native());
}

void set_aside_later_checkpoints(Record& record, const proto::TrialRow& trial,
                                 const fs::path& dir) {
  const int last = std::max(record.last_iteration(trial.id()).value_or(proto::Iteration()).number(),
                            trial.newest_checkpoint());
  std::error_code missing;
  for (const fs::path& entry :
       std::vector<fs::path>(fs::directory_iterator(trial_dir(dir, trial.id()), missing), {})) {
    if (checkpoint_iteration(entry.filename().native()) > last) move_to_unrecorded(entry, dir);
  }
}

}  // namespace

void repair(Record& record, const fs::path& dir) {
  std::vector<int> with_folders;
  int count = 0;
  record.for_each_trial([&](const proto::TrialRow& trial) {
    ++count;
    const fs::path folder = trial_dir(dir, trial.id());
    if (is_finished(static_cast<TrialState>(trial.state()))) {
      with_folders.push_back(trial.id());
    } else if (trial.attempts() > 0 || trial.newest_checkpoint() > 0) {
      set_aside_later_checkpoints(record, trial, dir);
      with_folders.push_back(trial.id());
    } else if (fs::exists(folder)) {
      move_to_unrecorded(folder, dir);  // The record has lost its start.
    }
  });
  remove_partial_files(dir);
  for (const fs::path& folder : trial_dirs_from(dir, count)) move_to_unrecorded(folder, dir);
  for (const int id : with_folders) StoredTrial(record, dir, id).repair();
  record.keep_log(false);
}

bool Continuation::check(Record& record, const proto::Identity& recorded,
                         const proto::Identity& wanted, const fs::path& dir) {
  std::string found = difference(recorded, wanted);
  if (found.empty()) return false;
  const Setup setup = ranking_of(recorded);
  const auto counts = [&](const RecordedTrial& trial) { return has_result(trial.result, setup); };
  if (std::ranges::none_of(trials_in(record), counts)) found = data_difference(recorded, wanted);
  if (found.empty()) return true;
  throw Error(ErrorCode::invalid_argument,
              fmt::format("the experiment in {} cannot be continued: {}. Choose another name for "
                          "a new one.",
                          dir.native(), as_utf8(found)));
}

Continuation::Continuation(Record& record, const ExperimentLock& lock, Mirror* mirror,
                           const proto::Open& request, bool has_new_objective)
    : record_(record),
      mirror_(mirror),
      dir_(lock.pinned_dir()),
      shown_dir_(lock.dir()),
      input_{.setup = ranking_of(request.identity()), .request = request} {
  input_.setup.max_iterations = max_iterations_of(request.code()).value_or(0);
  input_.last_iteration = [&record](int id) {
    return record.last_iteration(id).value_or(proto::Iteration()).number();
  };
  if (has_new_objective) record_.set_objective(request.identity());
  change_space_and_goals(request);
  input_.request.clear_placed();
  proto::Code code = request.code();
  for (const auto& [id, revision] : record_.revisions()) {
    if (revision.is_current) code = without_outputs(code, revision.code, record_.last_active_s());
  }
  choose_revision(code, has_new_objective);
  for (const auto& [version, settings] : record_.settings_by_version()) {
    if (fails_otherwise(settings, request.code())) other_limits_.insert(version);
  }
  for (const auto& [id, revision] : record_.revisions()) {
    if (revision.is_current) {
      input_.earlier_best = revision.earlier_best;
      continue;
    }
    input_.earlier[id] = {!has_new_objective && change_between(revision.code, code).keeps_code,
                          max_iterations_of(revision.code).value_or(input_.setup.max_iterations)};
  }
}

void Continuation::change_space_and_goals(const proto::Open& request) {
  const Setup old_setup = ranking_of(record_.description().value().identity);
  const bool has_other_goals = record_.set_goals(request.identity());
  if (!has_other_goals && !request.has_placed()) return;
  const std::vector<TrialResult> before = results_in(record_);
  if (request.has_placed()) change_space(request, before);
  if (!has_other_goals && space_change_.empty()) return;
  has_changed_ = true;
  std::set<int> ids = revived_in(record_);
  for (const int id : trials_to_revive(before, old_setup, results_in(record_), input_.setup))
    ids.insert(id);
  if (!ids.empty()) record_.set_revived(fmt::format("{}", fmt::join(ids, " ")));
}

void Continuation::change_space(const proto::Open& request,
                                const std::vector<TrialResult>& before) {
  const auto& trials = request.placed().trials();
  std::string change = space_difference(record_.description().value().identity, request.identity());
  if (change.empty()) {
    const auto stays = [&before](const proto::PlacedTrials::Trial& trial) {
      return trial.is_outside() == before.at(static_cast<std::size_t>(trial.id())).outside;
    };
    if (std::ranges::all_of(trials, stays)) return;
    change = "what it forbids has changed";
  }
  const auto outside = std::ranges::count(trials, true, &proto::PlacedTrials::Trial::is_outside);
  space_change_ = fmt::format(
      "the experiment {} goes on in another space: {}.{}",
      printable(shown_dir_.filename().native()), printable(change),
      outside > 0 ? fmt::format(" That leaves {} of {} trials outside.", outside, trials.size())
                  : "");
  record_.set_space(request.identity());
  record_.place(request.placed());
  // A parameter may be new, or have values of another type now.
  record_.for_each_trial([this](const proto::TrialRow& trial) {
    const fs::path folder = trial_dir(dir_, trial.id());
    if (fs::exists(folder / events_name)) EventFile(record_, trial, folder, false).repair();
  });
}

void Continuation::choose_revision(const proto::Code& code, bool has_new_objective) {
  std::map<int, Record::Revision> revisions = record_.revisions();
  if (revisions.empty()) {
    record_.enter_revision(0, {});
    revisions = record_.revisions();
  }
  const auto& [current, last] =
      *std::ranges::find_if(revisions, [](const auto& entry) { return entry.second.is_current; });
  change_ = has_new_objective ? "its metric, mode or score is another"
                              : change_between(last.code, code).text;
  if (change_.empty()) return record_.enter_revision(current, {});

  has_changed_ = true;
  const std::vector<RecordedTrial> trials = trials_in(record_);
  const std::map<int, int> best =
      has_new_objective ? std::map<int, int>() : best_by_revision(trials, input_.setup);
  for (const auto& [id, trial_id] : best) {  // The change may undo an earlier one.
    if (change_between(revisions.at(id).code, code).text.empty()) {
      return record_.enter_revision(id, {});
    }
  }
  std::optional<int> earlier_best;
  if (!best.empty()) {
    const auto& [id, trial_id] = best.contains(current) ? *best.find(current) : *best.rbegin();
    earlier_best = trial_to_measure(trials, trial_id, input_.setup,
                                    change_between(revisions.at(id).code, code).keeps_code);
  }
  record_.enter_revision(revisions.rbegin()->first + 1, earlier_best);
}

proto::Stage Continuation::next_stage() {
  proto::Stage stage;
  if (!space_change_.empty()) stage.add_warnings(std::exchange(space_change_, {}));
  const std::set<int> revived = revived_in(record_);
  if (input_.earlier.empty() && !input_.request.retry_failed() && other_limits_.empty() &&
      revived.empty())
    return stage;
  input_.trials = trials_in(record_);
  for (RecordedTrial& trial : input_.trials) {
    trial.has_files_in_doubt = !refusal_of(dir_, trial.result.id, trial.result.cut_short).empty();
    trial.is_revived = revived.contains(trial.result.id);
  }
  if (!other_limits_.empty()) note_other_limits();
  const StagePlan plan = plan_stage(input_);
  carry_out(plan);
  if (!plan.rerun && !revived.empty()) record_.set_revived("");

  if (const std::string change = std::exchange(change_, {}); !change.empty()) {
    stage.add_warnings(
        fmt::format("the experiment {} goes on after a change: {}.{}",
                    printable(shown_dir_.filename().native()), change,
                    plan.rerun ? fmt::format(" Trial {} is measured again first, as trial {}.",
                                             plan.rerun->source, plan.rerun->id)
                               : ""));
  }
  for (const std::string& text : {printable(plan.verdict), summary_of_reopened(plan)}) {
    if (!text.empty()) stage.add_warnings(text);
  }
  if (plan.rerun) {
    stage.set_rerun(plan.rerun->id);
    stage.set_stop_at(plan.rerun->stop_at);
  }
  input_.is_first = false;
  input_.trials = {};
  return stage;
}

void Continuation::note_other_limits() {
  for (RecordedTrial& trial : input_.trials) {
    const std::string versions = record_.trial(trial.result.id).code();
    trial.had_other_limits = other_limits_.contains(versions.substr(versions.rfind(' ') + 1));
    if (!trial.had_other_limits) continue;
    const Metrics last =
        from_proto(record_.last_iteration(trial.result.id).value_or(proto::Iteration()).metrics());
    trial.has_failed_runs = last.contains("failed_runs") && last.at("failed_runs") > 0;
  }
}

void Continuation::carry_out(const StagePlan& plan) {
  for (const int id : plan.dropped) {
    proto::TrialRow trial = record_.trial(id);
    trial.set_state(static_cast<int>(TrialState::stopped));
    trial.set_cut_short(true);
    trial.clear_metrics();
    record_.conclude(trial);
    StoredTrial(record_, dir_, id).make();
  }
  for (const auto& [id, afresh] : plan.reopened) {
    const auto held =
        mirror_ != nullptr ? mirror_->change(id, false) : std::unique_lock<std::mutex>();
    if (afresh) set_aside(dir_, id, mirror_ != nullptr);
  }
  if (!plan.reopened.empty()) record_.reopen(plan.reopened);
  for (const int revision : plan.merged) {
    record_.merge_revision(revision);
    input_.earlier.erase(revision);
  }
  if (plan.rerun && plan.rerun->id == std::ssize(input_.trials)) add_rerun(*plan.rerun);
  has_changed_ =
      has_changed_ || !plan.dropped.empty() || !plan.reopened.empty() || !plan.merged.empty();
}

void Continuation::add_rerun(const StagePlan::Rerun& rerun) {
  const proto::TrialRow source = record_.trial(rerun.source);
  proto::TrialRow trial;
  trial.set_id(rerun.id);
  *trial.mutable_params() = source.params();
  trial.set_rerun_of(rerun.source);
  record_.add_trial(trial);
  const fs::path from = trial_dir(dir_, rerun.source);
  if (!rerun.from_checkpoint ||
      !fs::is_directory(from / checkpoint_name(source.newest_checkpoint()))) {
    return;
  }
  // Take the whole folder, so that the rerun goes on as its source would after a pause.
  const fs::path to = trial_dir(dir_, rerun.id);
  link_tree(from, to, may_share);
  flush_tree(to);
  flush({to.parent_path()});
  record_.take_over(rerun.id, source);
}

std::string Continuation::summary_of_reopened(const StagePlan& plan) const {
  std::ptrdiff_t failed = 0;
  std::ptrdiff_t revived = 0;
  std::ptrdiff_t unfinished = 0;
  bool has_set_aside = false;
  for (const auto& [id, afresh] : plan.reopened) {
    const RecordedTrial& trial = input_.trials.at(static_cast<std::size_t>(id));
    if (trial.result.attempts == 0) continue;
    has_set_aside = has_set_aside || afresh;
    if (is_finished(trial.result.state)) {
      ++(trial.is_revived ? revived : failed);
    } else if (afresh) {
      ++unfinished;
    }
  }
  std::vector<std::string> parts;
  if (failed > 0) parts.push_back(trials_text(failed, "failed") + " will run again");
  if (revived > 0)
    parts.push_back(trials_text(revived, "stopped") + " may now win and will run again");
  if (unfinished > 0) parts.push_back(trials_text(unfinished, "unfinished") + " will start afresh");
  if (parts.empty()) return {};
  return fmt::format(
      "{}.{}", fmt::join(parts, ", and "),
      has_set_aside ? " The old files are in " + printable((shown_dir_ / "earlier").native()) + '.'
                    : "");
}

}  // namespace tuned::tune::detail
