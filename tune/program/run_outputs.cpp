#include "tune/program/run_outputs.hpp"

#include <fmt/format.h>
#include <fnmatch.h>
#include <re2/re2.h>

#include "runtime/base/files/files.hpp"
#include "runtime/base/text.hpp"
#include "tune/program/checkpoints/checkpoints.hpp"
#include "tune/proto/layout.hpp"

namespace tuned::program {

namespace fs = std::filesystem;
using tune::detail::doubt_name;
using tune::detail::is_named_as_a_model;

RunOutputs::Copies::Copies(CommandTrial& trial)
    : order(trial.spec.checkpoint_order),
      watch(
          "/", [&folder = trial.folder] { return folder.outputs(); },
          trial.attempt.private_folder("outputs"), SaveWatch::Role::outputs, order) {}

void RunOutputs::start_copying(bool waits) {
  if (copies_) return;
  execution_.halt();
  copies_.emplace(trial_);
  if (waits) copies_->order.on_waiting();
  // File times are coarse: without this look, the next save could be dated before the line.
  copies_->watch.look(execution_.now_s());
  copies_->watch.copy();
  if (trial_.attempt.is_over()) date_copies();
}

void RunOutputs::poll() {
  const auto began = std::chrono::steady_clock::now();
  note(trial_.folder.outputs());
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;
  constexpr double times_its_cost = 100;
  next_poll_s_ = execution_.now_s() + std::max(poll_period_s, times_its_cost * took.count());
}

void RunOutputs::on_line(double time_s, int iteration, double value) {
  lines_.push_back({time_s, iteration, value});
  if (history_.lines() == 0) {
    std::error_code closed;  // A doubt from before a pause is obsolete after a new iteration.
    fs::remove(trial_.folder.dir() / doubt_name, closed);
  } else if (time_s - history_.line_s() > save_gap_s) {
    earlier_line_s_ = history_.line_s();
  }
  history_.on_line(time_s);
}

void RunOutputs::date_copies() {
  note(copies_->watch.files());
  copies_->order.begin_after(history_);
  models_.clear();
  for (const auto& [file, saved_s] : saved_s_) {
    if (is_a_model(file)) models_[file] = {files_.at(file), saved_s};
  }
}

void RunOutputs::note(SaveWatch::Stamps files) {
  for (const auto& [file, stamp] : files) {
    const double time_s = execution_.time_ago_s(stamp.age_s());
    if (time_s < -save_gap_s || is_named_as_a_log(file)) continue;  // From an earlier attempt.
    const auto known = files_.find(file);
    if (known != files_.end() && !stamp.is_written_since(known->second)) continue;
    history_.on_save(file, {time_s, time_s});
    saved_s_[file] = time_s;
  }
  files_ = std::move(files);
}

bool RunOutputs::is_a_log(const fs::path& file) const {
  static const RE2 table(
      R"((?i)(?:.*[-_.])?(?:history|metrics|progress|logs?)(?:.*\.(?:[ct]sv|jsonl))?)",
      RE2::Latin1);
  static const RE2 placeholder(R"(\{\w+\})");
  std::string metrics_file = fs::path(trial_.spec.reading.metrics_file).filename();
  RE2::GlobalReplace(&metrics_file, placeholder, "*");
  return RE2::FullMatch(file.filename().native(), table) ||
         ::fnmatch(metrics_file.c_str(), file.filename().c_str(), 0) == 0 ||
         (copies_ && copies_->watch.is_a_log(file));
}

bool RunOutputs::is_a_model(const fs::path& file) const {
  // What it wrote only before the first of several lines, such as its settings, is no model.
  return saved_s_.contains(file) && files_.contains(file) && !is_a_log(file) &&
         is_named_as_a_model(file.lexically_relative(trial_.folder.dir().relative_path())) &&
         (earlier_line_s_ <= 0 || saved_s_.at(file) > history_.first_line_s() - save_gap_s);
}

std::string RunOutputs::saved_after(double time_s) const {
  for (const auto& [file, saved_s] : saved_s_) {
    if (saved_s > time_s && files_.contains(file) && !is_a_log(file))
      return printable(file.filename().native());
  }
  return {};
}

void RunOutputs::keep(const SaveOrder::Choice& choice, bool has_gone_on) {
  for (const fs::path& file :
       choice.save > 0 ? copies_->watch.restore(choice.save) : std::vector<fs::path>()) {
    if (is_a_log(file)) continue;
    doubt(fmt::format(
        "the command was still writing {} at its last line with the metric. If that is the line's "
        "state, write in the search file:\n  checkpoint_order: print_then_save",
        printable(file.filename().native())));
  }
  poll();
  if (choice.save > 0) {
    if (!choice.doubtful_file.empty() && !copies_->watch.is_a_log(choice.doubtful_file))
      doubt(doubt_about(fs::path(choice.doubtful_file).filename()));
  } else if (const std::string lost = saved_after(earlier_line_s_); has_gone_on && !lost.empty()) {
    doubt(fmt::format(
        "the command had gone on past its last iteration before that showed, and the {} of that "
        "iteration may be lost. It holds its output back, or is too quick to halt. Let the command "
        "end by itself, or flush each line with the metric and then read a line from descriptor 3.",
        lost));
  }
}

void RunOutputs::keep_at_budget() {
  if (copies_) return keep(copies_->order.at_end(execution_.now_s(), false), false);
  if (history_.lines() == 0) return;
  poll();
  const double trail_s = std::max(latency_s, (history_.line_s() - history_.previous_line_s()) / 3);
  if (const std::string lost = saved_after(history_.line_s() + trail_s); !lost.empty()) {
    doubt(fmt::format(
        "the command saved {} long after its last line with the metric, in an iteration that the "
        "time_budget ended. Raise time_budget, or let the command save to {{checkpoint_dir}}.",
        lost));
  }
}

bool RunOutputs::has_saved() const {
  // The first line may have been seen late, together with the saves of later ones.
  return std::ranges::any_of(saved_s_, [this](const auto& save) {
    return earlier_line_s_ <= 0 || save.second > history_.first_line_s() - save_gap_s;
  });
}

bool RunOutputs::lacks_a_model() const {
  return std::ranges::none_of(saved_s_,
                              [this](const auto& save) { return is_a_model(save.first); });
}

void RunOutputs::remark_on_an_old_model(const SaveOrder::Choice& choice) {
  if (choice.save == 0 || models_.empty() || lines_.size() < 2) return;
  for (const auto& [file, stamp] : copies_->watch.files_at(choice.save)) {
    const bool is_old = models_.contains(file) && !stamp.is_written_since(models_.at(file).first);
    if (!is_old && is_a_model(file)) return;
  }
  const auto& [file, save] =
      *std::ranges::max_element(models_, {}, [](const auto& model) { return model.second.second; });
  // A save that is well after the line before may be the last iteration's, before its validation.
  if (save.second > std::min(std::lerp(history_.previous_line_s(), lines_.back().time_s, 0.1),
                             lines_.back().time_s - 2 * latency_s))
    return;
  const auto distance_s = [time_s = save.second](const Line& line) {
    return std::abs(line.time_s - time_s);
  };
  const Line& nearest = *std::ranges::min_element(lines_, {}, distance_s);
  const auto [lowest, highest] = std::ranges::minmax(lines_, {}, &Line::value);
  if (nearest.value == lowest.value || nearest.value == highest.value) return;
  trial_.attempt.remark(fmt::format(
      "was ended at iteration {}, but its {} is of about iteration {}. Let it save in every one.",
      lines_.back().iteration, printable(file.filename().native()), nearest.iteration));
}

void RunOutputs::doubt(const std::string& why) {
  if (trial_.attempt.has_reached_its_end()) throw Ambiguity(why);
  // Only warn: few trials that are cut short win, and only the search's end shows which.
  OutputFile(trial_.folder.dir() / doubt_name, OutputFile::Keep::nothing).write(why + '\n');
  trial_.attempt.remark(
      fmt::format("was ended with files that may be of a later iteration. {} says why, unless it "
                  "has gone on since.",
                  doubt_name));
}

}  // namespace tuned::program
