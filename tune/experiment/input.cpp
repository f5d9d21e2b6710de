#include "tune/experiment/input.hpp"

#include <fmt/format.h>

#include <cmath>
#include <tuned/tune/searchers.hpp>

#include "runtime/base/text.hpp"
#include "runtime/extension/environment.hpp"
#include "tune/search/pareto/goals.hpp"
#include "tune/search/proposer.hpp"
#include "tune/space/check.hpp"
#include "tune/storage/sources/sources.hpp"
#include "tune/trainable/wrap_up.hpp"

namespace tuned::tune::detail {
namespace {

constexpr std::size_t max_name_bytes = 255;

[[noreturn]] void refuse(const std::string& message) {
  throw Error(ErrorCode::invalid_argument, message);
}

void check_count(std::string_view name, int count, int least, std::string_view hint) {
  if (count < least) {
    refuse(fmt::format("{} must be at least {}, but is {}.{}", name, least, count, hint));
  }
}

void check_time(std::string_view name, double limit_s) {
  if (std::isnan(limit_s) || limit_s < 0) {
    refuse(fmt::format("{} is {} s. Make it longer, or 0 for no limit.", name, limit_s));
  }
}

void check_name(const std::string& name) {
  if (name == "." || name == ".." || name.find('/') != std::string::npos ||
      name.size() > max_name_bytes || printable(name) != name) {
    refuse(fmt::format(
        "the name \"{}\" cannot be that of a folder. Use up to {} bytes of text with no slash, and "
        "put the path in storage.",
        printable(name), max_name_bytes));
  }
}

void check_limits(const Options& options) {
  const StopRules& stop = options.stop;
  const char* const off = " 0 turns the rule off.";
  check_count("stop.plateau_trials", stop.plateau_trials, 0, off);
  check_count("stop.plateau_iterations", stop.plateau_iterations, 0, off);
  check_count("stop.same_failures", stop.same_failures, 0, off);
  check_count("stop.failures", stop.failures, 0, off);
  if (!std::isfinite(stop.target.value_or(0))) refuse("stop.target must be a finite number.");
  if (!std::isfinite(stop.min_gain) || stop.min_gain < 0) {
    refuse(fmt::format("stop.min_gain must be 0 or more, but is {}.", stop.min_gain));
  }
  check_time("trial_timeout", options.trial_timeout.count());
  check_time("time_budget", options.time_budget.count());
}

void check_gpus(const Options& options) {
  if (options.resources.gpus > 0 && options.env.vars.contains(runtime::gpu_variable)) {
    refuse(fmt::format(
        "env sets {0}, but each trial gets its own devices there. Remove it. To keep the search "
        "to some devices, set {0} where the search or the node is started.",
        runtime::gpu_variable));
  }
}

void check_confirm(const Options& options) {
  if (options.confirm == Options::unset || options.confirm == 0) return;
  check_count("confirm", options.confirm, 2,
              " An interval needs two runs, and 0 turns confirming off.");
}

void take_first_objective(Options& options) {
  if (options.objectives.empty()) return;
  const auto& [metric, mode] = options.objectives.front();
  if ((options.metric != "loss" && options.metric != metric) || options.mode.value_or(mode) != mode)
    refuse("objectives takes the place of metric and mode. Remove those two.");
  options.metric = metric;
  options.mode = mode;
}

KeepCheckpoints checked_retention(KeepCheckpoints keep, const Setup& setup) {
  if (keep.count != KeepCheckpoints::all)
    check_count("keep_checkpoints.count", keep.count, 1, " -1 means all.");
  if (keep.metric.empty()) {
    if (keep.mode) refuse("keep_checkpoints has a mode, but no metric. Name one.");
    return keep;
  }
  for (const Objective& objective : objectives_of(setup)) {
    if (!keep.mode && objective.metric == keep.metric) keep.mode = objective.mode;
  }
  if (!keep.mode && keep.metric != "loss") {
    refuse(fmt::format("keep_checkpoints needs a mode for \"{}\": max if more is better, or min.",
                       printable(keep.metric)));
  }
  return keep;
}

/// 0 for no limit.
std::uint64_t samples_of(const Space& space, const Options& options) {
  if (options.num_samples == Options::no_limit) return 0;
  if (options.num_samples != Options::unset) {
    check_count("num_samples", options.num_samples, 1, " -1 means no limit.");
    return static_cast<std::uint64_t>(options.num_samples);
  }
  // Where the searcher has nothing to choose, one sample tries the whole space.
  const bool has_more_to_try = options.allow_repeats || has_free_parameters(space);
  return options.time_budget.count() > 0 && has_more_to_try ? 0 : 1;
}

}  // namespace

Params checked_baseline(const Space& space, const Params& baseline) {
  if (baseline.size() == 0) return {};
  Params point = completed_point(space, baseline, "the baseline is");
  if (space.forbids(point)) refuse("the baseline is forbidden. Change it, or `forbid`.");
  return point;
}

Rules checked_rules(const Space& space, Options options) {
  check_space(space);
  check_name(options.name);
  if (options.storage.empty() || options.storage.native().find('\0') != std::string::npos) {
    refuse("storage must name a folder. Use \".\" for the current one.");
  }
  if (options.upload.find('\0') != std::string::npos) {
    refuse("upload must name a folder or an rclone remote, but holds a null byte.");
  }
  take_first_objective(options);
  if (options.metric.empty() || !is_utf8(options.metric)) refuse("metric needs a name, in UTF-8.");
  if (!options.mode && options.metric != "loss") {
    refuse(fmt::format(
        "the metric \"{}\" needs a mode. Set mode to Mode::max if more is better, or to Mode::min.",
        options.metric));
  }
  check_count("max_concurrent_trials", options.max_concurrent_trials, 0,
              " 0 means as many as fit.");
  check_count("max_iterations", options.max_iterations, 0, " 0 means no limit.");
  if (options.max_failures != Options::no_limit)
    check_count("max_failures", options.max_failures, 0, " -1 means no limit.");
  check_count("checkpoint_every", options.checkpoint_every, 0, " 0 means only at the end.");
  check_limits(options);
  check_gpus(options);
  check_confirm(options);
  std::ignore = runtime::value_of(wrap_up_limit);
  if (!options.searcher) options.searcher = auto_search();
  const std::uint64_t num_trials =
      saturated_product(samples_of(space, options), Combinations::of_grids(space).size());
  Setup setup{.space = space,
              .metric = options.metric,
              .mode = options.mode.value_or(Mode::min),
              .num_trials = checked_num_trials(num_trials),
              .max_iterations = options.max_iterations,
              .max_concurrent_trials = options.max_concurrent_trials,
              .allow_repeats = options.allow_repeats,
              .score = options.score};
  setup.baseline = checked_baseline(space, options.baseline);
  setup.objectives = options.objectives;
  setup.constraints = options.constraints;
  check_goals(setup);
  options.keep_checkpoints = checked_retention(options.keep_checkpoints, setup);
  options.searcher = learning_from(options.learn_from, setup, std::move(options.searcher));
  return {.setup = std::move(setup), .options = std::move(options)};
}

}  // namespace tuned::tune::detail
