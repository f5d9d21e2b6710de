#include "tune/trainable/attempt.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <map>
#include <optional>
#include <system_error>
#include <tuned/detail/handles.hpp>

#include "runtime/base/child/forks.hpp"
#include "runtime/base/files/files.hpp"
#include "runtime/base/text.hpp"
#include "runtime/proto/convert.hpp"
#include "tune/proto/convert.hpp"
#include "tune/proto/layout.hpp"
#include "tune/proto/words.hpp"
#include "tune/trainable/checkpoint_links.hpp"
#include "tune/trainable/disk_watch.hpp"
#include "tune/trainable/exit_guard.hpp"
#include "tune/trainable/node_fault.hpp"
#include "tune/trainable/orphan_reaper.hpp"
#include "tune/trainable/redirection.hpp"

namespace tuned::tune::detail {
namespace {

constexpr int reports_per_receipt = max_unstored_reports / 4;
/// An answer takes longer only where the program that runs the search, or its storage, is held up.
constexpr std::chrono::seconds longest_counted_wait{1};

/// A worker serves one experiment, whose trials then share these handles and their decoded values.
std::vector<Object> import_shared(const proto::Begin& begin) {
  // NOLINTNEXTLINE(*-owning-memory): leaked, since a trial may call exit() at any time.
  static auto* const imported = new std::map<std::string, Object>;
  std::vector<Object> objects;
  for (const std::string& exported : begin.shared()) {
    Object& object = (*imported)[exported];
    if (!object) object = tuned::detail::import_object(nullptr, exported);
    objects.push_back(object);
  }
  return objects;
}

// The two limits, on the trial's own clock.

double timeout_s(const proto::Begin& begin) {
  return begin.time_limit_s() > 0 ? begin.time_limit_s() : HUGE_VAL;
}

double budget_end_s(const proto::Begin& begin) {
  return begin.has_budget_left_s() ? begin.seconds() + begin.budget_left_s() : HUGE_VAL;
}

int count_files(const std::filesystem::path& folder) {
  std::error_code missing;
  int count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder, missing)) {
    if (entry.is_regular_file()) ++count;
  }
  return count;
}

/// `is_from_worker`: no code of the user's can have thrown it, as where the trial is a command.
bool is_nodes_fault(const std::exception& error, bool is_from_worker) {
  if (classified(error) != nullptr) return false;
  const std::error_code code = errno_of(error);
  const auto is_any_of = [&code](std::initializer_list<int> numbers) {
    return std::ranges::any_of(numbers, [&code](int number) { return code == std::errc{number}; });
  };
  return is_any_of({ENOSPC, EDQUOT}) ||
         (is_from_worker && is_any_of({EAGAIN, EIO, EMFILE, ENFILE, ENOMEM, EROFS}));
}

/// Such as 0, -1 or a count of rounds. A final test's value is near the one that was reported.
bool may_be_a_status(double returned, double reported, int iterations) {
  const bool is_near =
      returned == reported || (returned / reported > 0.5 && returned / reported < 2);
  return !is_near && returned == std::trunc(returned) && std::abs(returned) <= iterations;
}

bool is_a_log(const std::filesystem::path& file) {
  const std::string name = '.' + file.filename().native() + '.';
  const auto has = [&name](const char* word) { return name.find(word) != std::string::npos; };
  return file.filename() == doubt_name ||
         std::ranges::any_of(std::array{"log.", "logs.", "history", "metrics", "progress"}, has);
}

template <class Duration>
double in_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

}  // namespace

void Attempt::serve(runtime::SessionHost& host,
                    std::span<const tuned::detail::AnyFunction> functions,
                    std::string_view arguments) {
  proto::Begin begin;
  if (!runtime::parse(arguments, begin) || functions.size() != 2) {
    throw Error(ErrorCode::invalid_argument, "the start of the trial cannot be read.");
  }
  const std::shared_ptr<Attempt> attempt(new Attempt(host, std::move(begin)));
  const std::filesystem::path out_log = host.scope_folder() / attempt->names_.stdout_log();
  const std::filesystem::path err_log = host.scope_folder() / attempt->names_.stderr_log();
  watch_disk(host.scope_folder(), {out_log, err_log}, attempt->begin_.max_log_bytes());
  require_sound_disk(Quota::ignore);
  const auto out = std::make_shared<Redirection>(STDOUT_FILENO, out_log);
  const auto err = std::make_shared<Redirection>(STDERR_FILENO, err_log);
  const std::optional<std::string> thrown = attempt->run(functions[0], functions[1]);
  runtime::end_if_forked(thrown.has_value());
  // Now, since the worker may not get through its exit handlers.
  if (thrown) attempt->tell_of_failure(*thrown + host.missing_folders());
  if (attempt->overran_ || attempt->reported_after_restart_) attempt->judge_extra_round();
  std::optional<ExitGuard> guard;
  if (!attempt->begin_.is_reused() && !attempt->begin_.isolates_user_code())
    guard.emplace(attempt->folder_.dir());
  host.finish_with([attempt, out, err, guard, has_thrown = thrown.has_value()] {
    if (guard) guard->release();
    attempt->gather(has_thrown);
  });
}

std::optional<std::string> Attempt::run(tuned::detail::AnyFunction entry,
                                        tuned::detail::AnyFunction target) try {
  std::optional<OrphanReaper> strays;
  // A command's trial ends its own processes, and may keep one for the next.
  if (begin_.is_reused() && !begin_.isolates_user_code()) strays.emplace();
  Trial trial(*this);
  // NOLINTNEXTLINE(*-reinterpret-cast): back to the type that it had in the Recipe.
  reinterpret_cast<TrialEntry>(entry)(trial, target, import_shared(begin_));
  return std::nullopt;
} catch (const NodeFault&) {
  throw;
} catch (const std::exception& error) {
  if (is_nodes_fault(error, begin_.isolates_user_code())) throw;
  return error.what();
} catch (...) {
  return "it threw something that is not a std::exception.";
}

void Attempt::gather(bool has_thrown) {
  const bool is_empty = folder_.is_empty();
  // Check before the files that may have filled the disk are removed.
  require_sound_disk(is_empty && !has_thrown ? Quota::ignore : Quota::probe);
  try {
    if (is_empty) folder_.gather_nothing();
    folder_.gather(is_pausing() || has_thrown);
  } catch (const Error& error) {
    if (is_nodes_fault(error, true)) throw;
    if (!has_thrown) tell_of_failure(error.what());
  } catch (const std::system_error& error) {
    if (is_nodes_fault(error, true)) throw;
    if (!has_thrown) tell_of_failure(error.what());
  }
}

bool Attempt::catches_up() {
  if (!std::exchange(has_reported_, true) && iteration_ > 0) {
    // With nothing in its checkpoint, the iteration is all that a function has to restore.
    const bool has_restored =
        asked_for_checkpoint_ ||
        (asked_for_iteration_ && count_files(host_.scope_folder() / names_.restored()) == 0);
    behind_ = has_restored ? 0 : iteration_.load();
    clear_doubt();  // One from before a pause is obsolete after a new iteration.
    if (!has_restored) {
      doubt(
          "it began afresh after a pause or restart, and did not get back to its last iteration. "
          "Load Trial::checkpoint().");
    }
  }
  if (behind_ == 0) return false;
  if (--behind_ == 0) clear_doubt();
  return true;
}

void Attempt::note_files_at_end() {
  told_ = true;
  end_s_ = seconds();
  if (!begin_.isolates_user_code()) files_at_end_ = folder_.outputs();
}

void Attempt::judge_extra_round() {
  // As with commands, a save in the first third of a round belongs to the report before it.
  constexpr double clock_tick_s = 0.01;
  const double oldest_s =
      reported_after_restart_ ? HUGE_VAL : (seconds() - end_s_) * 2 / 3 + clock_tick_s;
  bool has_a_model = has_last_checkpoint_ || reported_after_restart_;
  for (const auto& [file, stamp] : folder_.outputs()) {
    if (is_a_log(file)) continue;
    has_a_model = true;
    const auto known = files_at_end_.find(file);
    if (stamp.age_s() > oldest_s) continue;
    if (known != files_at_end_.end() && !stamp.is_written_since(known->second)) continue;
    const std::string why =
        fmt::format("it ran a round beyond iteration {}, its last, and {} may be of that round. {}",
                    iteration_.load(), printable(file.filename().native()),
                    reported_after_restart_ ? "Test Trial::iteration() before the first round."
                                            : "Leave the loop when report() returns false.");
    return has_reached_its_end() && !reported_after_restart_ ? refuse(why) : doubt(why);
  }
  if (has_a_model || is_pausing()) return;
  std::ignore = agree(note_key,
                      "the function had saved nothing when it was ended at a further report. If it "
                      "saves a model after its loop, leave that when report() returns false.");
}

void Attempt::doubt(const std::string& why) {
  OutputFile(folder_.dir() / doubt_name, OutputFile::Keep::nothing).write(why + '\n');
}

void Attempt::clear_doubt() {
  std::error_code closed;
  std::filesystem::remove(folder_.dir() / doubt_name, closed);
}

void Attempt::tell_of_failure(const std::string& what) {
  if (overran_) return;
  proto::FromWorker message;
  message.set_thrown(what);
  host_.send(message.SerializeAsString());
}

Attempt::Attempt(runtime::SessionHost& host, proto::Begin begin)
    : host_(host),
      begin_(std::move(begin)),
      params_(from_proto(begin_.params())),
      names_(begin_.trial(), begin_.attempt()),
      folder_(host, names_, begin_.iteration() > 0,
              [this](const std::string& phrase) { remark(phrase); }),
      iteration_(begin_.iteration()) {
  verdict_.set_stored(begin_.iteration());
  verdict_.set_next_decision(begin_.next_decision());
  if (begin_.has_best_value()) verdict_.set_best_value(begin_.best_value());
  for (const proto::Convention& known : begin_.conventions())
    conventions_[known.key()] = known.value();
  for (const proto::Metric& metric : begin_.metrics()) {
    if (metric.name() == begin_.metric()) value_ = metric.value();
  }
  if (is_at_limit() && !begin_.isolates_user_code()) {
    clear_doubt();  // It is to write its outputs again.
    files_at_end_ = folder_.outputs();
  }
}

bool Attempt::report_at(int number, const Metrics& metrics, const Trial::Save& save, bool is_last,
                        const ReportOptions& options) {
  tuned::detail::check_not_forked();
  const std::scoped_lock lock(mutex_);
  if (told_.load()) {
    overran_ = true;
    throw Error(ErrorCode::cancelled, "the trial has ended: report() had returned false.");
  }
  if (catches_up()) {
    if (behind_ == 0 && is_at_limit()) note_files_at_end();
    return !told_;
  }
  if (is_at_limit()) {  // It was restarted after its last iteration.
    told_ = reported_after_restart_ = true;
    remark("was restarted after its last iteration, and ran one more.");
    return false;
  }
  const bool may_go_on = !is_last;
  const int before = iteration_;
  number = std::max(number, before + 1);
  const auto passes_a_multiple = [=](int of) { return of > 0 && number / of > before / of; };
  is_last = is_last || (begin_.max_iterations() > 0 && number >= begin_.max_iterations());
  is_checkpoint_due_ = (is_last && options.saves_at_end) || options.must_save ||
                       passes_a_multiple(begin_.checkpoint_every());
  const bool saves = save && is_checkpoint_due_;
  iteration_ = number;  // `save` may ask for it.
  proto::FromWorker message;
  try {
    if (saves) {
      save_checkpoint(
          [&](const auto& to) {
            save(to);
            folder_.copy_changes(to);
          },
          message);
    }
  } catch (...) {
    iteration_ = before;
    throw;
  }

  note_value(metrics);
  *message.mutable_iteration() = make_row(metrics);
  *message.mutable_iteration()->mutable_as_reported() = options.as_reported;
  const int due = verdict_.next_decision();
  message.set_wants_decision(options.may_be_stopped && !is_last && due > 0 && number >= due);
  message.set_wants_receipt(saves || passes_a_multiple(reports_per_receipt));
  message.set_can_save(save != nullptr);
  host_.send(message.SerializeAsString());

  await_storage(saves ? number : number - max_unstored_reports);
  if (saves) folder_.on_changes_stored();
  if (!options.may_be_stopped && !is_last) return true;
  while (message.wants_decision() && verdict_.decided() < number) await_verdict();
  if (!is_told_to_return(is_last, save != nullptr)) return true;
  if (!is_last) obey(save, saves || !(options.saves_at_end || is_pausing()));
  has_last_checkpoint_ = save != nullptr;
  if (may_go_on) note_files_at_end();
  return false;
}

bool Attempt::is_told_to_return(bool is_last, bool can_save) {
  while (const auto unasked = host_.poll()) hear(*unasked);
  leaves_ = verdict_.leave() && can_save && !is_last;
  told_ = is_last || leaves_ || static_cast<Decision>(verdict_.decision()) != Decision::proceed;
  return told_;
}

void Attempt::note_value(const Metrics& metrics) {
  const auto found = metrics.find(begin_.metric());
  if (found == metrics.end()) return;
  lowest_ = std::fmin(lowest_, value_.value_or(NAN));
  highest_ = std::fmax(highest_, value_.value_or(NAN));
  value_ = found->second;
}

int Attempt::reports_without_a_decision() const {
  if (behind_ > 0 || (iteration_ > 0 && !has_reported_)) return 0;
  const auto before = [this](int mark) {
    return mark > 0 ? std::max(mark - iteration_ - 1, 0) : INT_MAX;
  };
  return std::min(before(begin_.max_iterations()), before(verdict_.next_decision()));
}

void Attempt::finish(double result) {
  if (is_over() || !value_ || !may_be_a_status(result, *value_, iteration_))
    return finish(Metrics{{begin_.metric(), result}});
  refuse(fmt::format(
      "\"{0}\" can be read in two ways.\n  As {1}, which it reported last. To choose that, return "
      "nothing.\n  As {2}, which it then returned. To choose that, return "
      "tune::Metrics{{{{\"{0}\", value}}}}.",
      printable(begin_.metric()), *value_, result));
}

void Attempt::finish(const Metrics& result) {
  if (iteration_ == 0) {
    report(result, {}, true);
    return;
  }
  if (is_pausing()) return;
  const auto returns = [&](double value) {  // It may have kept its best in a float.
    const auto found = result.find(begin_.metric());
    return found != result.end() && static_cast<float>(found->second) == static_cast<float>(value);
  };
  // Its best value is that of an earlier iteration, whose state the last checkpoint does not hold.
  const bool looks_back = (returns(lowest_) || returns(highest_)) && !returns(value_.value_or(NAN));
  // A function that was told to return may return anything, such as 0, just to get out.
  amend(result, is_over() || looks_back);
}

void Attempt::amend(const Metrics& metrics, bool only_new_ones) {
  const std::scoped_lock lock(mutex_);
  proto::FromWorker message;
  *message.mutable_iteration() = make_row(metrics);
  message.mutable_iteration()->set_amends(true);
  message.set_only_new_metrics(only_new_ones);
  host_.send(message.SerializeAsString());
}

void Attempt::score_last() {
  proto::FromWorker message;
  message.set_scores_last(true);
  host_.send(message.SerializeAsString());
}

void Attempt::save_late(const Trial::Save& save) {
  const std::scoped_lock lock(mutex_);
  proto::FromWorker message;
  const bool goes_on = !told_;
  save_checkpoint(
      [&](const auto& to) {
        save(to);
        if (goes_on) folder_.copy_changes(to);
      },
      message);
  const int before = verdict_.checkpoints();
  host_.send(message.SerializeAsString());
  while (verdict_.checkpoints() == before) await_verdict();
  if (goes_on) folder_.on_changes_stored();
  if (!goes_on || !verdict_.leave()) return;
  leaves_ = told_ = true;
  obey({}, true);
}

void Attempt::disown_checkpoint() {
  proto::FromWorker message;
  message.set_disowns_checkpoint(true);
  host_.send(message.SerializeAsString());
}

bool Attempt::wants_a_checkpoint() const { return is_checkpoint_due_ || told_ || verdict_.leave(); }

bool Attempt::may_end_at(int number) const {
  const auto reaches = [number](int mark) { return mark > 0 && number >= mark; };
  return reaches(begin_.max_iterations()) || reaches(verdict_.next_decision());
}

std::string Attempt::agree(const std::string& key, const std::string& proposal, bool is_recorded) {
  const std::scoped_lock lock(mutex_);
  if (!conventions_[key].empty()) return conventions_[key];
  conventions_.erase(key);
  proto::FromWorker message;
  message.mutable_proposal()->set_key(key);
  message.mutable_proposal()->set_value(proposal);
  message.mutable_proposal()->set_is_recorded(is_recorded);
  host_.send(message.SerializeAsString());
  while (!conventions_.contains(key)) await_verdict();
  return conventions_[key];
}

void Attempt::remark(const std::string& phrase) {
  proto::FromWorker message;
  message.set_remark(phrase);
  host_.send(message.SerializeAsString());
}

std::optional<double> Attempt::best_value() {
  const std::scoped_lock lock(mutex_);
  while (const auto unasked = host_.poll()) hear(*unasked);
  return verdict_.has_best_value() ? std::optional(verdict_.best_value()) : std::nullopt;
}

void Attempt::give_up(const std::string& phrase) {
  proto::FromWorker message;
  message.set_remark(phrase);
  message.set_gives_up(true);
  host_.send(message.SerializeAsString());
}

void Attempt::refuse(const std::string& reason) {
  proto::FromWorker message;
  message.set_refusal(reason);
  host_.send(message.SerializeAsString());
}

void Attempt::offer_to_leave() {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(has_offered_to_leave_, true)) return;
  proto::FromWorker message;
  message.set_can_save(true);
  host_.send(message.SerializeAsString());
}

std::optional<double> Attempt::time_left_s() const {
  const double limit_s = std::min(timeout_s(begin_), budget_end_s(begin_));
  return std::isinf(limit_s) ? std::nullopt : std::optional(limit_s - seconds());
}

void Attempt::time_out() {
  proto::FromWorker message;
  message.set_timed_out(true);
  message.set_over_budget(budget_end_s(begin_) < timeout_s(begin_));
  host_.send(message.SerializeAsString());
}

double Attempt::seconds() const {
  return begin_.seconds() + in_seconds(net::AwakeClock::now() - started_.load());
}

proto::Iteration Attempt::make_row(const Metrics& metrics) const {
  proto::Iteration row;
  row.set_number(iteration_);
  *row.mutable_metrics() = to_proto(metrics);
  for (proto::Metric& metric : *row.mutable_metrics()) {
    if (!is_utf8(metric.name())) metric.set_name(as_utf8(metric.name()));
  }
  row.set_seconds(seconds());
  row.set_timestamp(in_seconds(std::chrono::system_clock::now().time_since_epoch()));
  return row;
}

bool Attempt::is_at_limit() const {
  return begin_.max_iterations() > 0 && iteration_ >= begin_.max_iterations();
}

bool Attempt::is_pausing() const {
  const auto decision = static_cast<Decision>(verdict_.decision());
  return told_ && !is_at_limit() &&
         (decision == Decision::pause || (leaves_ && decision == Decision::proceed));
}

void Attempt::save_checkpoint(const Trial::Save& save, proto::FromWorker& message) {
  const std::filesystem::path folder = host_.scope_folder() / names_.saved();
  remove_tree(folder);  // What a save that threw has left.
  std::filesystem::create_directory(folder);
  save(folder);
  replace_links(folder);
  require_sound_disk();
  folder_.check_inputs();
  message.set_checkpoint(iteration_);
  message.set_checkpoint_files(count_files(folder));
}

void Attempt::hear(const std::string& message) {
  proto::Verdict heard;
  if (!runtime::parse(message, heard)) {
    throw Error(ErrorCode::invalid_argument, "the answer to a report cannot be read.");
  }
  if (heard.has_agreed()) {
    conventions_[heard.agreed().key()] = heard.agreed().value();
  } else {
    verdict_ = std::move(heard);
  }
}

void Attempt::await_verdict() {
  const auto before = net::AwakeClock::now();
  hear(host_.receive());
  const auto wait = net::AwakeClock::now() - before;
  if (wait > longest_counted_wait) started_ = started_.load() + wait;
}

void Attempt::await_storage(int iteration) {
  while (verdict_.stored() < iteration) await_verdict();
}

void Attempt::obey(const Trial::Save& save, bool has_saved) {
  proto::FromWorker message;
  message.set_obeyed(verdict_.decision());
  message.set_left(leaves_);
  // No need to wait for it: this is the last one, and storage takes it before the outputs.
  if (save && !has_saved) save_checkpoint(save, message);
  host_.send(message.SerializeAsString());
}

}  // namespace tuned::tune::detail
