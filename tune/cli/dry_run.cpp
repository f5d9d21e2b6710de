#include "tune/cli/dry_run.hpp"

#include <fmt/format.h>

#include "runtime/base/shell_words.hpp"
#include "runtime/base/text.hpp"
#include "runtime/cli/listing.hpp"
#include "runtime/extension/shared_files.hpp"
#include "runtime/extension/shipped_files.hpp"
#include "tune/experiment/input.hpp"
#include "tune/program/arguments/placeholders.hpp"
#include "tune/search/pareto/goals.hpp"
#include "tune/search/proposer.hpp"

namespace tuned::cli {
namespace {

using runtime::ShippedFile;

constexpr int commands_shown = 5;
constexpr std::size_t files_shown = 30;

struct Plan {
  std::optional<int> trials;  ///< Nothing for no limit.
  std::string note;
  std::vector<Words> commands;
};

Plan plan_of(const config::Search& search) {
  tune::detail::Rules rules = tune::detail::checked_rules(search.space, search.options);
  rules.setup.seed = rules.options.seed.value_or(0);
  tune::detail::Proposer proposer(rules.setup, rules.options.searcher(rules.setup));
  Plan plan{std::nullopt, proposer.note(), {}};
  if (proposer.has_an_end()) plan.trials = proposer.trials_left();
  for (int id = 0; id < commands_shown; ++id) {
    const std::optional<tune::Params> params = proposer.propose();
    if (!params) break;
    proposer.on_start(*params);
    plan.commands.push_back(command_of(search, id, *params));
  }
  return plan;
}

std::string describe_trials(const config::Search& search, const Plan& plan) {
  const double budget_s = search.options.time_budget.count();
  std::string text = "Trials";
  if (plan.trials) {
    text = fmt::format("{}{} trial{}", budget_s > 0 ? "Up to " : "", *plan.trials,
                       plan.trials == 1 ? "" : "s");
  }
  if (search.runs.size() > 1) text += fmt::format(" of {} runs", search.runs.size());
  if (budget_s > 0) return text + fmt::format(" within the time_budget of {} s", budget_s);
  return plan.trials ? text : text + " without a limit";
}

void print_files(const config::Search& search, std::vector<ShippedFile> files) {
  std::uint64_t total = 0;
  for (const ShippedFile& file : files) total += file.size;
  fmt::print("What travels, {} in all:\n", describe_bytes(total));
  const std::size_t unlisted = files.size() - std::min(files.size(), files_shown);
  if (unlisted > 0) std::ranges::stable_sort(files, std::greater{}, &ShippedFile::size);
  for (const ShippedFile& file : std::span(files).first(files.size() - unlisted)) {
    fmt::print("  {} ({})\n", printable(file.name.native()), describe_bytes(file.size));
  }
  if (unlisted > 0) fmt::print("  and {} smaller files, which --json lists\n", unlisted);
  for (const auto& entry : search.spec.layout.links) {
    fmt::print("Used where it is: {}\n", printable(entry.second));
  }
  // Only a count, so that every file listed here is one that is shipped.
  if (!search.left_out.empty()) {
    fmt::print("Left out: {} more, which --json lists with the reasons.\n", search.left_out.size());
  }
}

}  // namespace

std::vector<ShippedFile> files_of(const config::Search& search) try {
  runtime::NamedPaths paths;
  for (const auto& path : search.options.env.files)
    paths.emplace_back(path, runtime::shipped_name(path));
  return runtime::list_shipped_files(search.files, paths);
} catch (const runtime::TooMuchToShip& error) {
  throw Error(error.code(), fmt::format("the search would ship {}\nAdd such a file to `exclude`, "
                                        "and give the command its absolute path.",
                                        error.details()));
}

Words command_of(const config::Search& search, int trial_id, const tune::Params& params) {
  const program::Run run = search.runs.empty() ? program::Run{} : search.runs.front();
  const auto own = program::own_names(trial_id, run, ".tuned-checkpoint", 0);
  return program::Filling(search.spec.spellings, params, own).fill(search.spec.words);
}

std::vector<std::string> check_sizes(const config::Search& search) {
  std::vector<ShippedFile> large = files_of(search);
  std::erase_if(large, [](const ShippedFile& file) {
    return file.size < runtime::min_uncopied_bytes || runtime::is_shared_file(file.name.native());
  });
  if (large.empty()) return {};
  return {fmt::format("{}{} is too large to copy for each trial, so take it as read-only.",
                      printable(large.front().name.native()),
                      large.size() > 1 ? fmt::format(", like {} more,", large.size() - 1) : "")};
}

void print_plan(const config::Search& search, bool json) {
  const std::vector<ShippedFile> files = files_of(search);
  const Plan plan = plan_of(search);
  const std::size_t runs = std::max<std::size_t>(search.runs.size(), 1);
  if (json) {
    Json listed = Json::array();
    for (const ShippedFile& file : files)
      listed.push_back({{"name", file.name}, {"bytes", file.size}});
    return print_json({{"trials", plan.trials ? Json(*plan.trials) : Json()},
                       {"runs_per_trial", runs},
                       {"files", listed},
                       {"left_out", search.left_out},
                       {"commands", plan.commands}});
  }
  fmt::print("{}, for the {} {}.\n", describe_trials(search, plan),
             search.options.mode == tune::Mode::max ? "highest" : "lowest",
             printable(search.options.metric));
  for (const auto& [metric, mode] : search.options.objectives) {
    if (metric == search.options.metric) continue;
    fmt::print("And for the {} {}.\n", mode == tune::Mode::max ? "highest" : "lowest",
               printable(metric));
  }
  for (const tune::Constraint& constraint : search.options.constraints)
    fmt::print("The best must have {}.\n", printable(tune::detail::constraint_text(constraint)));
  if (!plan.note.empty()) fmt::print("Note: {}\n", plan.note);
  print_files(search, files);
  fmt::print("The first commands{}:\n",
             search.options.seed ? "" : ", with other values unless you set a seed");
  for (const Words& words : plan.commands) fmt::print("  {}\n", printable(quoted_line(words)));
}

}  // namespace tuned::cli
