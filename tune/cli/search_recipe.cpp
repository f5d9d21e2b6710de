#include "tune/cli/search_recipe.hpp"

#include <fmt/format.h>

#include <set>

#include "runtime/base/shell_words.hpp"
#include "tune/config/outside_files.hpp"
#include "tune/program/trainable.hpp"

namespace tuned::cli {
namespace {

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
  for (const auto& entry : search.spec.spellings) {
    for (const program::Spelling& spelling : entry.second.listed) {
      words.insert(spelling.words.begin(), spelling.words.end());
    }
  }
  return fmt::format("{}", fmt::join(words, "\n"));
}

}  // namespace

tune::detail::Recipe recipe_of(const config::Search& search) {
  tune::detail::Recipe recipe = program::recipe(search.spec, search.runs, search.files);
  recipe.shared.at(1).name = "instances or repeats";
  recipe.settings = settings_of(search.spec);
  recipe.outside_code = config::outside_files(search);
  recipe.arguments = arguments_of(search);
  if (program::is_measured(search.options.metric)) recipe.noise = noise_of_a_measurement;
  return recipe;
}

}  // namespace tuned::cli
