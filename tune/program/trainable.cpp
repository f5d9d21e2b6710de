#include "tune/program/trainable.hpp"

#include <fmt/format.h>

#include <cmath>

#include "runtime/base/shell_words.hpp"
#include "runtime/base/text.hpp"
#include "tune/program/trials.hpp"
#include "tune/storage/database/json.hpp"
#include "tune/trainable/disk_watch.hpp"

namespace tuned::program {
namespace {

void run_trial(tune::Trial& trial, const Spec& spec, const std::vector<Run>& runs) {
  tune::detail::Attempt& attempt = tune::detail::Attempt::of(trial);
  tune::detail::TrialFolder& folder = attempt.folder();
  const Layout& layout = spec.layout;
  const bool keeps_process = spec.keeps_process && runs.empty();
  // A folder that is given nothing costs far less to collect.
  if (!keeps_process || !layout.empty_folders.empty() || !layout.links.empty() || layout.keep) {
    folder.furnish({.params_json = tune::detail::plain_json(tune::detail::to_proto(trial.params())),
                    .empty_folders = layout.empty_folders,
                    .links = layout.links,
                    .keep = layout.keep});
  }
  CommandTrial self{trial, attempt, spec, folder};
  try {
    if (keeps_process) {
      follow_kept_process(self);
    } else if (runs.empty()) {
      follow_one_run(self);
    } else if (attempt.begin().has_fresh_run()) {
      average_runs(self, {self.only_run()});
    } else {
      average_runs(self, runs);
    }
  } catch (const Ambiguity& doubt) {
    attempt.refuse(doubt.what());
  }
  if (!self.has_timed_out) return;
  tune::detail::require_sound_disk();
  folder.gather(false);  // First, since time_out() has the worker killed.
  attempt.time_out();
}

}  // namespace

tune::detail::Recipe recipe(const Spec& spec, const std::vector<Run>& runs,
                            runtime::NamedPaths files) {
  tune::detail::Recipe recipe = tune::detail::function_recipe(&run_trial, spec, runs);
  recipe.shared.front().is_data = false;  // It is code, which may change between two runs.
  recipe.files = std::move(files);
  recipe.capabilities = capabilities;
  recipe.capabilities.caps_runs = spec.caps_runs;
  recipe.command = quoted_line(spec.words);
  if (!spec.resume_args.empty()) recipe.command += " [" + quoted_line(spec.resume_args) + ']';
  return recipe;
}

std::string unreported(const Spec& spec) {
  return fmt::format(
      "it ended without reporting \"{}\". Pass that to tune.report(), or send it in a report.",
      printable(spec.reading.metric));
}

Run CommandTrial::only_run() const {
  const tune::proto::Begin& begin = attempt.begin();
  return begin.has_fresh_run() ? Run{begin.fresh_run().instance(), begin.fresh_run().seed()}
                               : Run{};
}

Child::Start CommandTrial::prepare(const Run& run, int start_iteration) const {
  const auto own = own_names(trial.id(), run, folder.checkpoint_dir(), start_iteration);
  const Filling filling(spec.spellings, trial.params(), own);
  for (const std::string& name : spec.layout.templates) {
    folder.fill_template(name, [&](const std::string& text) { return filling.fill_lines(text); });
  }
  Child::Start start{filling.fill(spec.words), filling.variables(), folder.dir()};
  start.metrics_file = filling.fill_text(spec.reading.metrics_file).value_or("");
  if (start_iteration > 0)
    std::ranges::move(filling.fill(spec.resume_args), std::back_inserter(start.words));
  start.variables.merge(own_variables(own));
  start.variables.insert({{"TERM", "dumb"},  // Turns most multi-line displays off.
                          {"TUNED_ACK_FD", std::to_string(Child::acknowledgements)}});
  if (spec.layout.has_shared_files) start.variables[shared_dir_variable] = folder.shared_dir();
  start.has_terminal = !spec.speaks;
  // Where the search file says how to read the metrics, they are read.
  start.may_speak = spec.reading.patterns.empty() && spec.reading.metrics_file.empty() &&
                    spec.reading.iteration.empty();
  return start;
}

Reader::FirstUnit CommandTrial::first_unit() const {
  return [this](const std::string& name, const std::string& unit) {
    constexpr const char* bare = "1";
    const std::string first = attempt.agree("unit:" + name, unit.empty() ? bare : unit, true);
    return first == bare ? "" : first;
  };
}

std::optional<double> CommandTrial::time_limit_s() const {
  const std::optional<double> left_s = attempt.time_left_s();
  return left_s ? std::min(*left_s, spec.run_timeout_s.value_or(INFINITY)) : spec.run_timeout_s;
}

bool CommandTrial::times_out(const Execution::Ending& ending) {
  has_timed_out = ending.kind == Execution::Ending::Kind::out_of_time &&
                  ending.metrics.at("wall_s") < spec.run_timeout_s.value_or(INFINITY);
  return has_timed_out;
}

bool CommandTrial::has_failed(Execution& execution, bool has_the_metric, const Run& run) const {
  const Execution::Ending& ending = execution.finish();
  std::string fault = ending.fault;
  if (ending.kind == Execution::Ending::Kind::out_of_time) {
    fault = fmt::format("the command was ended at its run_timeout of {} s.",
                        spec.run_timeout_s.value_or(0));
  } else if (fault.empty() && !has_the_metric && !is_measured(spec.reading.metric)) {
    fault = execution.speaks() ? unreported(spec) : execution.reader().lack();
  }
  if (fault.empty()) return false;
  tune::detail::require_sound_disk();
  if (!run.instance.empty())
    fault += fmt::format("\nIt ran on {}, with the seed {}.", run.instance, run.seed);
  if (!spec.failure_value) throw Error(ErrorCode::failed, fault + execution.tail());
  fmt::print(stderr, "[tuned: this run counts as {}: {}]\n", *spec.failure_value, fault);
  return true;
}

}  // namespace tuned::program
