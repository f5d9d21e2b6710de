#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <optional>
#include <set>
#include <tuned/tune/run.hpp>

#include "runtime/base/child/command.hpp"
#include "runtime/base/shell_words.hpp"
#include "runtime/base/text.hpp"
#include "runtime/extension/environment.hpp"
#include "tune/cli/caller_link.hpp"
#include "tune/cli/commands.hpp"
#include "tune/cli/detachment.hpp"
#include "tune/cli/dry_run.hpp"
#include "tune/cli/recorded_command.hpp"
#include "tune/cli/results.hpp"
#include "tune/config/outside_files.hpp"
#include "tune/experiment/signal_watch.hpp"
#include "tune/program/arguments/placeholders.hpp"
#include "tune/program/trainable.hpp"
#include "tune/proto/words.hpp"

namespace tuned::cli {
namespace {

namespace fs = std::filesystem;

void run_hook(const config::Search& search, const tune::TrialResult& trial) {
  const program::Filling filling(
      search.spec.spellings, trial.params,
      {{"trial_id", std::to_string(trial.id)},
       {"trial_dir", trial.dir},
       {"trial_state", std::string(tune::detail::state_name(trial.state))}});
  const Words words = filling.fill(search.after_sync);
  if (words.empty()) return;
  const runtime::CommandResult result = runtime::run_command({words});
  fmt::print(stderr, "{}{}{}", result.output, result.errors, result.errors.empty() ? "" : "\n");
  if (result.fault.empty()) return;
  throw Error(ErrorCode::failed,
              fmt::format("after_sync {} for trial {}.", result.fault, trial.id));
}

/// Exits on a signal that no SignalWatch defers: a second one, or one outside the search.
void exit_on_signals() {
  for (const int number : {SIGINT, SIGTERM}) {
    static_cast<void>(std::signal(number, [](int received) { ::_exit(128 + received); }));
  }
  tune::detail::SignalWatch::keep_signals();
}

bool has_gpus(const std::optional<Cluster>& cluster) {
  if (!cluster) return runtime::host_offers_gpus();
  return std::ranges::any_of(cluster->nodes(),
                             [](const NodeInfo& node) { return node.total.gpus > 0; });
}

/// Warns where the cluster (without one, this machine) has GPUs and the search asks for none.
/// Throws where the search's `env` names a device that its trials would then not see.
std::vector<std::string> check_offered_gpus(const config::Search& search,
                                            const std::optional<Cluster>& cluster) {
  const Variables& vars = search.options.env.vars;
  const auto chosen = vars.find(runtime::gpu_variable);
  const bool is_chosen = chosen != vars.end();
  const bool names_none = is_chosen && !runtime::names_a_gpu(chosen->second);
  if ((is_chosen ? names_none : search.settles_gpus) || !has_gpus(cluster)) return {};
  if (is_chosen) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("env: the value of {0} would be dropped, since a trial sees only the "
                            "GPUs that it asks for. Write `resources: {{gpus: 1}}` in its place. "
                            "To keep the search to some devices, write: {0}=0,1 tuned run ...",
                            runtime::gpu_variable));
  }
  return {
      "there are GPUs, but the trials ask for none and will see none. Add `resources: {gpus: 1}`, "
      "or `gpus: 0` to end this note."};
}

/// Time and memory differ by about this share between two runs on a quiet machine.
constexpr double noise_of_a_measurement = 0.05;

std::map<std::string, std::string> settings_of(const program::Spec& spec) {
  Words patterns;
  for (const auto& [name, pattern] : spec.reading.patterns)
    patterns.push_back(fmt::format("{}={}", name, pattern));
  const bool has_order = spec.checkpoint_order != program::CheckpointOrder::unknown;
  const std::string order =
      has_order ? std::to_string(static_cast<int>(spec.checkpoint_order)) : "";
  const auto text = [](std::optional<double> number) {
    return number ? fmt::to_string(*number) : "";
  };
  const std::set<int> exit_codes(spec.success_exit_codes.begin(), spec.success_exit_codes.end());
  return {{"run_timeout", text(spec.run_timeout_s)},
          {"failure_value", text(spec.failure_value)},
          {"success_exit_codes", fmt::to_string(fmt::join(exit_codes, " "))},
          {"parse", quoted_line(patterns)},
          {"iteration", spec.reading.iteration},
          {"metrics_file", spec.reading.metrics_file},
          {"checkpoint_order", order},
          {"templates", quoted_line(spec.layout.templates)},
          {"the score of a run", spec.best_of_a_run == 0 ? "last" : "best"}};
}

std::string arguments_of(const config::Search& search) {
  std::set<std::string> words;
  for (const program::Run& run : search.runs) words.insert(run.instance);
  words.insert(search.holdout.begin(), search.holdout.end());
  for (const auto& entry : search.spec.spellings) {
    for (const program::Spelling& spelling : entry.second.listed) {
      words.insert(spelling.words.begin(), spelling.words.end());
    }
  }
  return fmt::format("{}", fmt::join(words, "\n"));
}

/// The search's command as a trainable, with what a later run needs to detect a change.
tune::detail::Recipe recipe_of(const config::Search& search) {
  tune::detail::Recipe recipe = program::recipe(search.spec, search.runs, search.files);
  recipe.shared.at(1).name = "instances or repeats";
  recipe.settings = settings_of(search.spec);
  recipe.settings.insert(search.fingerprints.begin(), search.fingerprints.end());
  recipe.outside_code = config::outside_files(search);
  recipe.arguments = arguments_of(search);
  recipe.repeats = search.repeats;
  recipe.instances = search.instances;
  recipe.holdout = search.holdout;
  if (program::is_measured(search.options.metric)) recipe.noise = noise_of_a_measurement;
  return recipe;
}

/// `link` may be null.
int run_linked(const RunFlags& flags, CallerLink* link) {
  config::Search search = config::read_search(flags.file, [&flags](tune::Options& options) {
    if (flags.name) options.name = *flags.name;
    if (flags.storage) options.storage = fs::absolute(*flags.storage);
    if (flags.num_samples) options.num_samples = *flags.num_samples;
    if (flags.quiet) options.quiet = true;
    options.accept_earlier = flags.accept_earlier;
    options.retry_failed = flags.retry_failed;
  });
  if (!flags.log.empty()) return preview_log(search, flags.log, flags.list.json);
  exit_on_signals();
  std::optional<Detachment> detachment;
  if (flags.detach && detachment.emplace().is_parent()) return detachment->see_off(flags.list.json);
  const fs::path ticket = flags.list.cluster.empty() ? "" : fs::absolute(flags.list.cluster);
  // Before the move to the file's folder, since TMPDIR and the ticket's path may be relative.
  const std::optional<Cluster> cluster =
      flags.dry_run ? std::nullopt : std::optional(ticket.empty() ? connect() : connect(ticket));
  fs::current_path(search.folder);
  std::ranges::move(check_sizes(search), std::back_inserter(search.warnings));
  std::ranges::move(check_offered_gpus(search, cluster), std::back_inserter(search.warnings));
  for (const std::string& warning : search.warnings)
    fmt::print(stderr, "tuned: note: {}\n", warning);
  if (!cluster) {
    print_plan(search, flags.list.json);
    return 0;
  }

  tune::Options options = search.options;
  if (!search.after_sync.empty()) {
    options.after_sync = [&search](const tune::TrialResult& trial) { run_hook(search, trial); };
  }
  tune::detail::Recipe recipe = recipe_of(search);
  recipe.search_file = fs::path(flags.file).filename();
  recipe.command_json = RecordedCommand::of(search, recipe.search_file).json();
  if (link != nullptr) recipe.caller = std::make_shared<tune::detail::Caller>(link->join(options));
  if (detachment) recipe.on_opened = [&](const fs::path& dir) { detachment->leave(dir); };
  tune::Results results;
  try {
    results = tune::run(*cluster, tune::Trainable(std::move(recipe)), search.space, options);
  } catch (const tune::detail::Interrupted& stop) {
    if (options.quiet) fmt::print(stderr, "tuned: {}\n", printable(stop.what()));
    return 128 + stop.signal();
  }
  if (options.quiet && link == nullptr && !results.note().empty())
    fmt::print(stderr, "tuned: note: {}\n", results.note());

  const RecordedResults outcome(results.dir());
  outcome.require_certain();
  if (link != nullptr) {
    link->send_results(outcome.json());
    return 0;
  }
  const std::optional<tune::TrialResult> best = outcome.best();
  if (flags.list.json) {
    print_json(outcome.json());
  } else if (best) {
    outcome.print_table(usual_top);
    fmt::print("best: {}\n", printable(quoted_line(command_of(search, best->id, best->params))));
  }
  return outcome.status(options.quiet);
}

}  // namespace

int run_search(const RunFlags& flags) {
  if (!flags.caller) return run_linked(flags, nullptr);
  CallerLink link(*flags.caller);
  try {
    return run_linked(flags, &link);
  } catch (const std::exception& error) {
    link.send_error(error.what());
    return status_failed;
  }
}

}  // namespace tuned::cli
