#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <optional>
#include <tuned/tune/run.hpp>

#include "runtime/base/child/command.hpp"
#include "runtime/base/shell_words.hpp"
#include "runtime/base/text.hpp"
#include "tune/cli/commands.hpp"
#include "tune/cli/detachment.hpp"
#include "tune/cli/dry_run.hpp"
#include "tune/cli/log_preview.hpp"
#include "tune/cli/offered_gpus.hpp"
#include "tune/cli/results.hpp"
#include "tune/cli/search_recipe.hpp"
#include "tune/experiment/signal_watch.hpp"
#include "tune/program/arguments/placeholders.hpp"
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

}  // namespace

int run_search(const RunFlags& flags) {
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
  if (detachment) recipe.on_opened = [&](const fs::path& dir) { detachment->leave(dir); };
  tune::Results results;
  try {
    results = tune::run(*cluster, tune::Trainable(std::move(recipe)), search.space, options);
  } catch (const tune::detail::Interrupted& stop) {
    if (options.quiet) fmt::print(stderr, "tuned: {}\n", printable(stop.what()));
    return 128 + stop.signal();
  }
  if (options.quiet && !results.note().empty())
    fmt::print(stderr, "tuned: note: {}\n", results.note());

  const RecordedResults outcome(results.dir());
  outcome.require_certain();
  const std::optional<tune::TrialResult> best = outcome.best();
  if (flags.list.json) {
    outcome.print_json();
  } else if (best) {
    outcome.print_table(usual_top);
    fmt::print("best: {}\n", printable(quoted_line(command_of(search, best->id, best->params))));
  }
  return outcome.status(options.quiet);
}

}  // namespace tuned::cli
