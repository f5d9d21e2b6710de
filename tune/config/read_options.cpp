#include <fmt/format.h>

#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <charconv>
#include <functional>

#include "runtime/base/text.hpp"
#include "runtime/extension/environment.hpp"
#include "tune/config/read_constraints.hpp"
#include "tune/config/search_file.hpp"
#include "tune/program/arguments/spec.hpp"
#include "tune/schedule/scheduler_clock.hpp"

namespace tuned::config {
namespace {

using tune::Options;

Placement read_placement(const Field& field) {
  field.allow_only({"node", "labels"});
  Placement placement;
  field.read("node", placement.node, &Field::text);
  field.read("labels", placement.labels, &Field::text_map);
  return placement;
}

Env read_env(const Field& field) {
  const Names keys{"vars", "files", "inherit"};
  const auto is_a_variable = [&keys](const Field& entry) {
    return entry.is_scalar() && std::ranges::count(keys, entry.key()) == 0;
  };
  // Not by refuse(), which would show a value, and that may be a secret.
  if (!field.is_map()) field.fail("needs names and values, as in {NAME: value}.");
  Env env;
  if (std::ranges::all_of(field.entries(), is_a_variable)) {
    env.vars = field.text_map();
  } else {
    field.allow_only(keys);
    if (const auto vars = field.find("vars"); vars && !vars->is_map()) {
      vars->fail("needs names and values, as in {NAME: value}.");
    }
    field.read("vars", env.vars, &Field::text_map);
    field.read("inherit", env.inherit, &Field::texts);
    if (const auto files = field.find("files")) {
      for (const Field& file : files->items()) env.files.emplace_back(file.path());
    }
  }
  field.blamed([&] { runtime::check(env); });
  return env;
}

tune::StopRules read_stop(const Field& field) {
  field.allow_only(
      {"target", "plateau_trials", "plateau_iterations", "min_gain", "same_failures", "failures"},
      {{"training_iteration", "Set max_iterations, at the top level."}});
  tune::StopRules stop;
  field.read("target", stop.target, &Field::real);
  field.read_count("plateau_trials", stop.plateau_trials);
  field.read_count("plateau_iterations", stop.plateau_iterations);
  field.read("min_gain", stop.min_gain, &Field::amount);
  field.read_count("same_failures", stop.same_failures);
  field.read_count("failures", stop.failures);
  return stop;
}

std::uint64_t read_seed(const Field& field) {
  const std::string& text = field.text();
  std::uint64_t seed = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seed);
  if (error == std::errc() && end == text.data() + text.size()) return seed;
  return static_cast<std::uint64_t>(field.count());
}

template <int least>
int read_count_or_no_limit(const Field& field) {
  if (field.integer() == Options::no_limit) return Options::no_limit;
  if (field.integer() < least)
    field.refuse(fmt::format("a whole number from {} up, or -1 for no limit", least));
  return field.count(least);
}

int read_count(const Field& field) { return field.count(); }

int read_confirm(const Field& field) {
  if (field.count() == 1) field.refuse("2 or more runs, or 0 for none");
  return field.count();
}

std::chrono::duration<double> read_duration(const Field& field) {
  return std::chrono::duration<double>(field.seconds());
}

std::string read_metric(const Field& field) {
  if (field.text().empty()) field.refuse("a name");
  return field.text();
}

tune::Mode read_mode(const Field& field) {
  return static_cast<tune::Mode>(field.one_of({"min", "max"}, {{"minimize", "min"},
                                                               {"minimise", "min"},
                                                               {"minimum", "min"},
                                                               {"maximize", "max"},
                                                               {"maximise", "max"},
                                                               {"maximum", "max"}}));
}

std::vector<tune::Objective> read_objectives(const Field& field) {
  if (!field.is_map() || field.entries().empty())
    field.refuse("metrics with their modes, as in {accuracy: max, latency: min}");
  std::vector<tune::Objective> objectives;
  for (const Field& entry : field.entries()) objectives.push_back({entry.key(), read_mode(entry)});
  return objectives;
}

int read_checkpoint_count(const Field& field) {
  const std::string text = field.is_scalar() ? field.text() : "";
  if (text.find_first_of("123456789") != std::string::npos) return read_count_or_no_limit<1>(field);
  if (!boost::algorithm::iequals(text, "all")) field.refuse("`all`, or a whole number from 1 up");
  return tune::KeepCheckpoints::all;
}

tune::KeepCheckpoints read_keep_checkpoints(const Field& field) {
  if (!field.is_map()) return {.count = read_checkpoint_count(field)};
  field.allow_only({"count", "metric", "mode"});
  tune::KeepCheckpoints keep;
  if (const auto count = field.find("count")) keep.count = read_checkpoint_count(*count);
  if (const auto metric = field.find("metric")) keep.metric = read_metric(*metric);
  if (const auto mode = field.find("mode")) keep.mode = read_mode(*mode);
  return keep;
}

tune::Score read_score(const Field& field) {
  return static_cast<tune::Score>(field.one_of({"last", "best", "full"}));
}

Strategy read_strategy(const Field& field) {
  return static_cast<Strategy>(field.one_of({"pack", "spread", "strict_pack", "strict_spread"}));
}

std::vector<Resources> read_bundles(const Field& field) {
  std::vector<Resources> bundles;
  for (const Field& bundle : field.items()) bundles.push_back(read_resources(bundle));
  return bundles;
}

std::vector<std::filesystem::path> read_sources(const Field& field) {
  std::vector<std::filesystem::path> paths;
  for (const Field& item : field.items()) {
    if (item.text().empty()) item.refuse("a path");
    paths.emplace_back(item.path());
  }
  return paths;
}

/// Call it once the scheduler has been read.
void read_scheduler_clock(const Field& field, Options& options) {
  field.allow_only({"metric", "tick", "max_ticks"});
  tune::detail::SchedulerClock clock;
  field.read("metric", clock.metric, &Field::text);
  field.read("tick", clock.tick, &Field::amount);
  field.read_count("max_ticks", clock.max_ticks);
  if (clock.metric.empty() || clock.tick == 0) field.fail("needs a metric, and a tick above 0.");
  if (!options.scheduler) field.fail("needs a scheduler.");
  options.scheduler = tune::detail::on_clock(std::move(clock), std::move(options.scheduler));
}

struct OptionKey {
  const char* name;
  void (*read)(const Field& field, Options& options);
};

template <auto member, auto read>
void set(const Field& field, Options& options) {
  options.*member = std::invoke(read, field);
}

constexpr auto option_table = std::to_array<OptionKey>({
    {"name", set<&Options::name, &Field::text>},
    {"storage", set<&Options::storage, &Field::path>},
    {"upload", set<&Options::upload, &Field::path>},
    {"metric", set<&Options::metric, read_metric>},
    {"mode", set<&Options::mode, read_mode>},
    {"objectives", set<&Options::objectives, read_objectives>},
    {"constraints", set<&Options::constraints, read_constraints>},
    {"score", set<&Options::score, read_score>},
    {"num_samples", set<&Options::num_samples, read_count_or_no_limit<1>>},
    {"max_failures", set<&Options::max_failures, read_count_or_no_limit<0>>},
    {"max_concurrent_trials", set<&Options::max_concurrent_trials, read_count>},
    {"max_iterations", set<&Options::max_iterations, read_count>},
    {"checkpoint_every", set<&Options::checkpoint_every, read_count>},
    {"reuse_actors", set<&Options::reuse_actors, &Field::flag>},
    {"allow_repeats", set<&Options::allow_repeats, &Field::flag>},
    {"quiet", set<&Options::quiet, &Field::flag>},
    {"seed", set<&Options::seed, read_seed>},
    {"searcher", set<&Options::searcher, read_searcher>},
    {"scheduler", set<&Options::scheduler, read_scheduler>},
    {"scheduler_clock", read_scheduler_clock},
    {"resources", set<&Options::resources, read_resources>},
    {"placement", set<&Options::placement, read_placement>},
    {"env", set<&Options::env, read_env>},
    {"stop", set<&Options::stop, read_stop>},
    {"trial_timeout", set<&Options::trial_timeout, read_duration>},
    {"time_budget", set<&Options::time_budget, read_duration>},
    {"bundles", set<&Options::bundles, read_bundles>},
    {"strategy", set<&Options::strategy, read_strategy>},
    {"confirm", set<&Options::confirm, read_confirm>},
    {"learn_from", set<&Options::learn_from, read_sources>},
    {"keep_checkpoints", set<&Options::keep_checkpoints, read_keep_checkpoints>},
});

}  // namespace

Names with_option_keys(Names keys) {
  for (const OptionKey& key : option_table) keys.emplace_back(key.name);
  return keys;
}

void read_options(const Field& root, Options& options) {
  // Each trial is a new process in any case, and a worker that is kept has its files already.
  options.reuse_actors = true;
  for (const OptionKey& key : option_table) {
    if (const auto field = root.find(key.name)) key.read(*field, options);
  }
  if (!options.objectives.empty()) {
    for (const char* key : {"metric", "mode"}) {
      if (const auto field = root.find(key))
        field->fail("`objectives` takes its place. Remove it.");
    }
    options.metric = options.objectives.front().metric;
    options.mode = options.objectives.front().mode;
  }
  if (!options.mode && options.metric != "loss" && !program::is_measured(options.metric)) {
    root.find("metric")->fail(
        fmt::format("\"{}\" needs a mode. Add `mode: max` if more is better, or `mode: min`.",
                    printable(options.metric)));
  }
  options.mode = options.mode.value_or(tune::Mode::min);
}

}  // namespace tuned::config
