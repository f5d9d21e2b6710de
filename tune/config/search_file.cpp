#include "tune/config/search_file.hpp"

#include "runtime/base/text.hpp"
#include "tune/experiment/input.hpp"

namespace tuned::config {
namespace {

void check_keys(const Field& root) {
  if (!root.is_map())
    root.fail("a search file has keys and values, such as `command: ./train --rate {rate}`.");
  Names keys = with_option_keys(
      {"command", "space", "forbid", "try_first", "parse", "iteration", "metrics_file",
       "checkpoint_order", "success_exit_codes", "resume_args", "files", "exclude", "templates",
       "keep", "instances", "repeats", "run_timeout", "failure_value", "after_sync"});
  keys.insert(keys.end(), {"baseline", "holdout"});
  keys.insert(keys.end(), {"protocol", "shared_files", "fingerprints"});
  root.allow_only(keys,
                  {{"cmd", "Write command."},
                   {"program", "Write command."},
                   {"parameters", "Write space."},
                   {"params", "Write space."},
                   {"param_space", "Write space."},
                   {"search_space", "Write space."},
                   {"config", "Write space."},
                   {"objective", "Write metric."},
                   {"direction", "Write mode."},
                   {"goal", "Write mode."},
                   {"trials", "Write num_samples."},
                   {"n_trials", "Write num_samples."},
                   {"num_trials", "Write num_samples."},
                   {"max_trials", "Write num_samples."},
                   {"samples", "Write num_samples."},
                   {"n_jobs", "Write max_concurrent_trials."},
                   {"sampler", "Write searcher."},
                   {"search_alg", "Write searcher."},
                   {"method", "Write searcher."},
                   {"pruner", "Write scheduler."},
                   {"points_to_evaluate", "Write try_first."},
                   {"forbidden", "Write forbid."},
                   {"cutoff", "Write run_timeout."},
                   {"timeout", "Write trial_timeout, or run_timeout for each run of the command."},
                   {"time_budget_s", "Write time_budget."},
                   {"num_to_keep", "Write keep_checkpoints."},
                   {"fail_fast", "Write stop: {failures: 1}."},
                   {"target", "Write it under stop."},
                   {"cpus", "Write it under resources."},
                   {"gpus", "Write it under resources."},
                   {"memory", "Write it under resources."}});
}

/// Builds the searcher and scheduler early, so that an error gets its line, also in a dry run.
void check_with_the_tuner(const Field& root, const Search& search) {
  const tune::Options& options = search.options;
  const tune::Setup setup =
      root.blamed([&] { return tune::detail::checked_rules(search.space, options).setup; });
  if (options.searcher) root.find("searcher")->blamed([&] { options.searcher(setup); });
  const std::optional<Field> scheduler = root.find("scheduler");
  if (options.scheduler) scheduler->blamed([&] { options.scheduler(setup); });
}

}  // namespace

Search read_search(const std::filesystem::path& file, const Overrides& overrides) {
  const std::string name = printable(file.native());
  const Field root(read_document(file), name);
  return read_search(
      root, std::filesystem::canonical(std::filesystem::absolute(file).parent_path()), overrides);
}

Search read_search(const Field& root, const std::filesystem::path& folder,
                   const Overrides& overrides) {
  check_keys(root);
  Search search;
  search.folder = folder;
  read_space(root, search);
  read_options(root, search.options);
  for (std::filesystem::path& source : search.options.learn_from) source = folder / source;
  if (overrides) overrides(search.options);
  read_command(root, search);
  read_files(root, search);
  read_protocol(root, search);
  check_placeholders(root, search);
  check_gpus(root, search);
  anchor_paths(search);
  check_with_the_tuner(root, search);
  return search;
}

}  // namespace tuned::config
