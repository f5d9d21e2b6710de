// The tuner's entry points, which put its parts together.
#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <optional>
#include <tuned/tune/run.hpp>

#include "runtime/base/files/hash.hpp"
#include "runtime/extension/context.hpp"
#include "runtime/extension/session.hpp"
#include "tune/analysis/confirmation.hpp"
#include "tune/analysis/failures.hpp"
#include "tune/analysis/remarks.hpp"
#include "tune/experiment/confirmation_experiment.hpp"
#include "tune/experiment/experiment.hpp"
#include "tune/experiment/input.hpp"
#include "tune/experiment/progress/display.hpp"
#include "tune/experiment/signal_watch.hpp"
#include "tune/space/draws.hpp"
#include "tune/storage/changes/code.hpp"
#include "tune/storage/database/identity.hpp"
#include "tune/storage/storage_actor.hpp"
#include "tune/trainable/attempt.hpp"
#include "tune/web/page.hpp"

namespace tuned::tune {
namespace detail {
namespace {

using tuned::detail::Context;

runtime::SessionOptions session_options(const Recipe& recipe, const Options& options) {
  runtime::SessionOptions sessions{
      .entry = &Attempt::serve,
      // NOLINTNEXTLINE(*-reinterpret-cast): Attempt::serve casts it back.
      .functions = {reinterpret_cast<tuned::detail::AnyFunction>(recipe.entry), recipe.target},
      .bundles = {options.resources},
      .strategy = options.strategy,
      .placement = options.placement,
      .env = options.env,
      .reuse = options.reuse_actors,
      .files = recipe.files};
  sessions.bundles.front().cpus = options.resources.cpus.value_or(1);
  sessions.bundles.insert(sessions.bundles.end(), options.bundles.begin(), options.bundles.end());
  return sessions;
}

/// Puts the value in the experiment's scope, unless it is in the cluster already.
std::string export_shared(const Context& context, const SharedValue& value,
                          tuned::detail::Holds& holds) {
  const auto write = [&value](tuned::detail::Sink& sink) {
    sink.write(value.bytes->data(), value.bytes->size());
    sink.holds() = value.holds;
  };
  const Object object = value.object ? value.object : tuned::detail::put_object(context, write);
  tuned::detail::hold_handle(*object, holds);
  return tuned::detail::export_handle(*object);
}

std::string hash_shared(const SharedValue& value) {
  if (!value.is_data) return "handle";
  return runtime::hash_bytes(value.object ? tuned::detail::object_bytes(*value.object)
                                          : std::string_view(*value.bytes));
}

ExperimentContext make_context(const Context& context, const Rules& rules, const Recipe& recipe) {
  const Options& options = rules.options;
  ExperimentContext experiment_context{
      .sessions = runtime::plan_sessions(context, session_options(recipe, options)),
      .write_report = write_report};
  proto::Identity& identity = *experiment_context.open.mutable_identity() =
      identity_of(rules.setup);
  for (const SharedValue& value : recipe.shared) {
    experiment_context.shared.push_back(export_shared(context, value, experiment_context.holds));
    identity.add_shared_hashes(hash_shared(value));
    identity.add_shared_names(value.name);
  }
  experiment_context.open.set_storage(options.storage);
  experiment_context.open.set_upload(options.upload);
  experiment_context.open.set_name(options.name);
  *experiment_context.open.mutable_code() =
      code_of(runtime::launch_of(*experiment_context.sessions), recipe, options);
  experiment_context.open.set_accept_earlier(options.accept_earlier);
  experiment_context.open.set_retry_failed(options.retry_failed);
  experiment_context.open.set_restarts_failed(rules.caller.restarts_failed);
  experiment_context.open.set_forbids_any(rules.setup.space.forbids_any());
  proto::Retention& retention = *experiment_context.open.mutable_retention();
  retention.set_count(options.keep_checkpoints.count);
  retention.set_metric(options.keep_checkpoints.metric);
  retention.set_maximize(options.keep_checkpoints.mode == Mode::max);
  experiment_context.open.set_noise(recipe.noise);
  experiment_context.open.set_command_json(recipe.command_json);
  experiment_context.open.set_seed(options.seed ? *options.seed : random_seed());
  experiment_context.open.set_scope(context.scope);
  experiment_context.awaits_confirmation = wants_confirmation(options, recipe);
  return experiment_context;
}

/// Names an experiment by the very code that its trials will run, in place of Options::name.
using Namer = std::function<std::string(const proto::Code&)>;

RunResult conduct(const Context& parent, const Rules& rules, const Recipe& recipe,
                  const Options& options, const Namer& namer = {});

struct Confirmed {
  std::optional<Confirmation> result{};
  std::string note{};
  bool is_interrupted = false;
};

Confirmed confirm(const Context& parent, const Rules& rules, Recipe recipe, const SearchEnd& end,
                  Display& display) {
  ConfirmationExperiment experiment(rules, recipe, end);
  if (std::optional<Rules> own = experiment.rules()) {
    if (!rules.options.quiet) {
      own->options.after_sync = [&display](const TrialResult& run) {
        display.update(fmt::format("confirming: fresh run {} has ended", run.id + 1));
      };
    }
    recipe.on_opened = nullptr;
    const auto namer = [&](const proto::Code& code) {
      std::string name = experiment.name_for(code);
      if (!rules.options.quiet) display.announce(end.progress, experiment.announcement());
      return name;
    };
    const RunResult outcome = conduct(parent, *own, recipe, own->options, namer);
    if (outcome.is_interrupted) return {.is_interrupted = true};
    if (outcome.failure) std::rethrow_exception(outcome.failure);
  }
  return {experiment.result(), experiment.note()};
}

/// Makes the confirmation's winner the best trial of the closing text. Returns what that says of
/// it.
std::string show_confirmation(RunResult& outcome, const std::string& metric) {
  if (!outcome.confirmation) return {};
  std::vector<Progress::Row>& best = outcome.progress.best;
  if (finds_no_winner(outcome.confirmation)) {
    best.clear();
    return {};  // Results::best() says why.
  }
  const TrialResult& trial =
      outcome.trials.at(static_cast<std::size_t>(outcome.confirmation->trial_id));
  std::erase_if(best, [&trial](const Progress::Row& row) { return row.id == trial.id; });
  best.insert(best.begin(), {trial.id, trial.state, trial.iteration, trial.metrics.at(metric),
                             trial.params, trial.cut_short});
  return confirmation_text(*outcome.confirmation, metric);
}

/// Runs `after_sync` and `on_search_end`, and shows progress, until the experiment has ended.
RunResult attend(Experiment& experiment, RunInbox& inbox, Display& display, const Options& options,
                 const std::function<void(const SearchEnd&)>& on_search_end) {
  std::exception_ptr thrown;
  while (true) {
    RunInbox::Item item = inbox.take();
    if (auto* outcome = std::get_if<RunResult>(&item)) {
      if (thrown) outcome->failure = thrown;
      return std::move(*outcome);
    }
    if (thrown || SignalWatch::count() > 1) continue;
    try {
      if (const auto* trial = std::get_if<TrialResult>(&item)) {
        display.make_way();
        options.after_sync(*trial);
        experiment.on_synced(trial->id);
      } else if (const auto* end = std::get_if<SearchEnd>(&item)) {
        on_search_end(*end);
      } else {
        display.show(std::get<Progress>(item));
      }
    } catch (...) {
      thrown = std::current_exception();
      experiment.interrupt();
    }
  }
}

/// Runs the experiment to its end or to a signal, which is passed on before this returns.
RunResult conduct(const Context& parent, const Rules& rules, const Recipe& recipe,
                  const Options& options, const Namer& namer) {
  std::optional<SignalWatch> watch;  // Declared first, so that it outlives the workers.
  const runtime::Scope scope(parent);
  ExperimentContext experiment_context = make_context(scope.context(), rules, recipe);
  if (namer) experiment_context.open.set_name(namer(experiment_context.open.code()));
  experiment_context.on_opened = [&](const std::filesystem::path& dir) {
    scope.describe(dir.filename(), dir);
    if (recipe.on_opened) recipe.on_opened(dir);
  };
  // To a worker, a signal is a crash like any other.
  if (!runtime::is_worker()) watch.emplace();
  const std::shared_ptr<const void> blocked = scope.block();
  Display display(STDERR_FILENO);
  RunInbox inbox;
  Experiment experiment(scope.context(), std::move(experiment_context), rules, inbox);
  Confirmed confirmed;
  RunResult outcome = attend(experiment, inbox, display, options, [&](const SearchEnd& end) {
    confirmed = confirm(parent, rules, recipe, end, display);
    experiment.on_confirmed(confirmed.result);
  });
  if (outcome.failure) return outcome;
  outcome.confirmation = confirmed.result;
  outcome.is_interrupted = outcome.is_interrupted || confirmed.is_interrupted;
  outcome.note = joined_notes(outcome.note, confirmed.note);
  outcome.note = joined_notes(
      outcome.note,
      ranking_remark(outcome.trials, rules.setup, confirmed.result, rules.trainable.wording));
  outcome.note = joined_notes(outcome.note, outcome.trials_note);
  if (outcome.is_interrupted) {
    const int signal = SignalWatch::signal();
    const std::string advice = rules.caller.how_to_continue.value_or(
        fmt::format("The name \"{}\" continues the experiment.", outcome.dir.filename().native()));
    outcome.note =
        fmt::format("stopped by {}. {}", signal == SIGINT ? "SIGINT" : "SIGTERM", advice);
    outcome.failure = std::make_exception_ptr(Interrupted(signal, outcome.note));
  }
  if (!options.quiet) {
    const std::string confirmation = show_confirmation(outcome, rules.setup.metric);
    display.finish(outcome.progress, {outcome.note, commonest_error(outcome.trials), confirmation});
  }
  return outcome;
}

}  // namespace

/// The friend of Trainable and Results.
class Run {
 public:
  static Results run(const Context& parent, const Trainable& trainable, const Space& space,
                     const Options& options) {
    Rules rules = checked_rules(space, options);
    if (trainable.recipe_.entry == nullptr) {
      throw Error(ErrorCode::invalid_argument,
                  "the trainable is empty. Pass a function or a class to tune::trainable().");
    }
    rules.trainable = trainable.recipe_.capabilities;
    if (trainable.recipe_.caller) rules.caller = *trainable.recipe_.caller;
    Results results;
    results.setup_ = std::make_shared<const Setup>(rules.setup);

    RunResult outcome = conduct(parent, rules, trainable.recipe_, options);
    if (outcome.failure) std::rethrow_exception(outcome.failure);
    results.dir_ = std::move(outcome.dir);
    results.trials_ = std::move(outcome.trials);
    results.note_ = std::move(outcome.note);
    results.confirmation_ = outcome.confirmation;
    return results;
  }
};

/// The runtime::Service that StorageLink dials from a search inside a worker.
extern "C" void tuned_service_storage(const Context& context,
                                      const std::shared_ptr<net::Link>& link) {
  serve_storage(context, write_report, link);
}

}  // namespace detail

Results run(const Cluster& cluster, const Trainable& trainable, const Space& space,
            const Options& options) {
  const auto& context = tuned::detail::Access::of(cluster);
  return detail::Run::run(tuned::detail::use(context, "Cluster"), trainable, space, options);
}

}  // namespace tuned::tune
