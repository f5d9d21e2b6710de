#include "tune/file/read_options.hpp"

#include <fmt/core.h>

#include <charconv>

#include "runtime/client/environment.hpp"
#include "runtime/proto/amounts.hpp"
#include "tune/command/spec.hpp"
#include "tune/space/text.hpp"

namespace tuned::file {
namespace {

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
  field.allow_only({"target", "plateau_trials", "plateau_iterations", "min_gain", "same_failures"},
                   {{"training_iteration", "Set max_iterations, at the top level."}});
  tune::StopRules stop;
  field.read("target", stop.target, &Field::real);
  field.read_count("plateau_trials", stop.plateau_trials);
  field.read_count("plateau_iterations", stop.plateau_iterations);
  field.read("min_gain", stop.min_gain, &Field::amount);
  field.read_count("same_failures", stop.same_failures);
  return stop;
}

std::uint64_t read_seed(const Field& field) {
  const std::string& text = field.text();
  std::uint64_t seed = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seed);
  if (error == std::errc() && end == text.data() + text.size()) return seed;
  return static_cast<std::uint64_t>(field.count());
}

int read_count_or_no_limit(const Field& field, int least) {
  if (field.integer() == tune::Options::no_limit) return tune::Options::no_limit;
  if (field.integer() < least)
    field.refuse(fmt::format("a whole number from {} up, or -1 for no limit", least));
  return field.count(least);
}

void read_goal(const Field& root, tune::Options& options) {
  root.read("metric", options.metric, &Field::text);
  if (options.metric.empty()) root.find("metric")->refuse("a name");
  if (const auto mode = root.find("mode")) {
    options.mode = static_cast<tune::Mode>(mode->one_of({"min", "max"}, {{"minimize", "min"},
                                                                         {"minimise", "min"},
                                                                         {"minimum", "min"},
                                                                         {"maximize", "max"},
                                                                         {"maximise", "max"},
                                                                         {"maximum", "max"}}));
  } else if (options.metric == "loss" || command::is_measured(options.metric)) {
    options.mode = tune::Mode::min;
  } else {
    root.find("metric")->fail(
        fmt::format("\"{}\" needs a mode. Add `mode: max` if more is better, or `mode: min`.",
                    tune::detail::printable(options.metric)));
  }
  if (const auto score = root.find("score")) {
    options.score = static_cast<tune::Score>(score->one_of({"last", "best", "full"}));
  }
}

}  // namespace

Resources read_resources(const Field& field) {
  field.allow_only({"cpus", "gpus", "memory", "memory_bytes", "custom"});
  Resources resources;
  field.read("cpus", resources.cpus, &Field::amount);
  field.read("gpus", resources.gpus, &Field::amount);
  field.read("memory", resources.memory_bytes, &Field::bytes);
  field.read("memory_bytes", resources.memory_bytes, &Field::bytes);
  if (const auto custom = field.find("custom")) {
    for (const Field& entry : custom->entries()) resources.custom[entry.key()] = entry.amount();
  }
  static_cast<void>(field.blamed([&] { return runtime::to_amounts(resources, 0); }));
  return resources;
}

tune::Options read_options(const Field& root) {
  // Each trial is a new process in any case, and a worker that is kept has its files already.
  tune::Options options{.reuse_actors = true};
  root.read("name", options.name, &Field::text);
  root.read("storage", options.storage, &Field::path);
  root.read("upload", options.upload, &Field::path);
  read_goal(root, options);
  if (const auto field = root.find("num_samples"))
    options.num_samples = read_count_or_no_limit(*field, 1);
  if (const auto field = root.find("max_failures"))
    options.max_failures = read_count_or_no_limit(*field, 0);
  root.read_count("max_concurrent_trials", options.max_concurrent_trials);
  root.read_count("max_iterations", options.max_iterations);
  root.read_count("checkpoint_every", options.checkpoint_every);
  root.read("reuse_actors", options.reuse_actors, &Field::flag);
  root.read("allow_repeats", options.allow_repeats, &Field::flag);
  root.read("quiet", options.quiet, &Field::flag);
  if (const auto field = root.find("seed")) options.seed = read_seed(*field);
  if (const auto field = root.find("searcher")) options.searcher = read_searcher(*field);
  if (const auto field = root.find("scheduler")) options.scheduler = read_scheduler(*field);
  if (const auto field = root.find("resources")) options.resources = read_resources(*field);
  if (const auto field = root.find("placement")) options.placement = read_placement(*field);
  if (const auto field = root.find("env")) options.env = read_env(*field);
  if (const auto field = root.find("stop")) options.stop = read_stop(*field);
  if (const auto field = root.find("trial_timeout")) {
    options.trial_timeout = std::chrono::duration<double>(field->seconds());
  }
  if (const auto field = root.find("time_budget")) {
    options.time_budget = std::chrono::duration<double>(field->seconds());
  }
  if (const auto field = root.find("bundles")) {
    for (const Field& bundle : field->items()) options.bundles.push_back(read_resources(bundle));
  }
  if (const auto field = root.find("strategy")) {
    options.strategy =
        static_cast<Strategy>(field->one_of({"pack", "spread", "strict_pack", "strict_spread"}));
  }
  return options;
}

}  // namespace tuned::file
