#include "tune/experiment/confirmation_experiment.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <climits>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "net/fd.hpp"
#include "runtime/base/files/hash.hpp"
#include "tune/analysis/confirmation.hpp"
#include "tune/analysis/front.hpp"
#include "tune/experiment/input.hpp"
#include "tune/proto/convert.hpp"
#include "tune/search/pareto/goals.hpp"
#include "tune/storage/changes/code.hpp"

namespace tuned::tune::detail {
namespace {

constexpr int usual_fresh_runs = 10;
/// The race gets one in so many of the holdout's instances. The final gets the others, since a
/// winner does too well on the instances that it was chosen on.
constexpr std::size_t holdout_per_raced_instance = 3;
constexpr std::size_t confirmation_name_length = 12;
constexpr const char* confirmation_folder = "confirmation";

ConfirmationPlan::Run fresh_run_of(const Params& params) {
  return {params.get<int>("trial"), params.get<int>("run")};
}

class FreshRunSearcher final : public Searcher {
 public:
  FreshRunSearcher(const Setup& setup, std::shared_ptr<ConfirmationPlan> plan)
      : setup_(narrowed_to({setup.metric, setup.mode}, setup)), plan_(std::move(plan)) {}

  Suggestion suggest(const Request& /*request*/) override {
    const std::optional<ConfirmationPlan::Run> run = plan_->next();
    if (!run) return Suggestion::not_yet();
    return Params{{"trial", run->trial_id}, {"run", run->number}};
  }
  void on_start(int /*trial_id*/, const Params& params) override {
    plan_->on_start(fresh_run_of(params));
  }
  void on_end(const TrialResult& trial) override {
    plan_->on_end(fresh_run_of(trial.params), setup_.cost(trial), trial.metrics);
  }

 private:
  Setup setup_;  ///< Without the constraints, which apply to means and not to one run.
  std::shared_ptr<ConfirmationPlan> plan_;
};

/// How many runs the race and the final have, and on which instances.
struct FreshRuns {
  FreshRuns(const Options& options, const Recipe& recipe)
      : raced(recipe.instances), measured(recipe.instances) {
    const std::vector<std::string>& holdout = recipe.holdout;
    if (!holdout.empty()) measured = holdout;
    if (const auto share = static_cast<std::ptrdiff_t>(holdout.size() / holdout_per_raced_instance);
        share > 1) {
      raced.assign(holdout.begin(), holdout.begin() + share);
      measured.assign(holdout.begin() + share, holdout.end());
    }
    const bool is_given = options.confirm != Options::unset;
    const int runs = is_given ? options.confirm : usual_fresh_runs;
    race = {std::max(runs, static_cast<int>(raced.size())), raced.size()};
    final = {std::max(runs, static_cast<int>(measured.size())), measured.size()};
    if (is_given && holdout.empty()) final.runs = runs;
  }

  [[nodiscard]] std::string instance(int number) const {
    const bool is_final = number >= race.runs;
    const std::vector<std::string>& all = is_final ? measured : raced;
    const auto round = static_cast<std::size_t>(is_final ? number - race.runs : number);
    return all.empty() ? "" : all[round % all.size()];
  }

  std::vector<std::string> raced;
  std::vector<std::string> measured;
  ConfirmationPlan::Phase race;
  ConfirmationPlan::Phase final;
};

ConfirmationPlan::Input contest_of(const std::vector<TrialResult>& trials, const Setup& setup,
                                   const FreshRuns& runs) {
  const std::optional<int> baseline = baseline_of(trials, setup);
  const bool is_dominated =
      baseline && setup.objectives.size() > 1 &&
      std::ranges::count(front_of(trials, setup), *baseline, &TrialResult::id) == 0;
  return {.finalists = finalists_of(trials, setup),
          .baseline = baseline,
          .race = runs.race,
          .final = runs.final,
          .mode = setup.mode,
          .constraints = setup.constraints,
          .reserves = reserves_of(trials, setup),
          .baseline_wins_a_tie = !is_dominated};
}

/// Of the finalists, the reserves and the baseline, by their ids.
using Entrants = std::map<int, TrialResult>;

/// Instances outside the search file's folder are not shipped, so the code does not cover them.
void hash_outside_instances(const std::vector<std::string>& instances, runtime::Hasher& hasher) {
  namespace fs = std::filesystem;
  std::set<fs::path> paths;
  std::error_code unreadable;
  for (const fs::path instance : instances) {
    if (instance.is_relative()) continue;
    paths.insert(instance);
    for (fs::recursive_directory_iterator entry(
             instance, fs::directory_options::skip_permission_denied, unreadable);
         entry != end(entry); entry.increment(unreadable)) {
      paths.insert(entry->path());
    }
  }
  for (const fs::path& path : paths) {
    if (!fs::is_regular_file(path, unreadable)) continue;
    const net::Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (fd) hasher.add(fmt::format("{} {}\n", path.native(), runtime::hash_file(fd.get())));
  }
}

std::string contest_hash(const Entrants& entrants, const ConfirmationPlan::Input& input,
                         const FreshRuns& runs, const Rules& search) {
  runtime::Hasher hasher;
  hasher.add(fmt::format("{} {} {} {}\n{}\n\n{}\n", input.baseline.value_or(-1), runs.race.runs,
                         runs.final.runs, search.setup.max_iterations, fmt::join(runs.raced, "\n"),
                         fmt::join(runs.measured, "\n")));
  for (const Constraint& constraint : input.constraints)
    hasher.add(constraint_text(constraint) + '\n');
  // A trial that has run again, as after a change, has another value.
  for (const auto& [id, trial] : entrants)
    hasher.add(fmt::format("{} {}\n", id, trial.metrics.at(search.setup.metric)));
  hash_outside_instances(runs.raced, hasher);
  if (runs.measured != runs.raced) hash_outside_instances(runs.measured, hasher);
  return hasher.finish();
}

/// Takes from the search's options how a trial runs, and nothing of how the search goes.
Options fresh_run_options(const Rules& search, const Recipe& recipe,
                          const std::filesystem::path& dir) {
  const Options& own = search.options;
  const bool is_open = own.upload.ends_with(':') || own.upload.ends_with('/');
  return {.storage = dir / confirmation_folder,
          .metric = search.setup.metric,
          .mode = search.setup.mode,
          .score = search.setup.score,
          .num_samples = Options::no_limit,
          .max_concurrent_trials = own.max_concurrent_trials,
          .max_iterations = recipe.repeats > 0 ? 1 : own.max_iterations,
          .max_failures = own.max_failures,
          .reuse_actors = own.reuse_actors,
          .allow_repeats = true,
          .resources = own.resources,
          .placement = own.placement,
          .env = own.env,
          .bundles = own.bundles,
          .strategy = own.strategy,
          .checkpoint_every = own.checkpoint_every,
          .quiet = true,
          .upload = own.upload.empty() ? ""
                                       : fmt::format("{}{}{}/{}", own.upload, is_open ? "" : "/",
                                                     dir.filename().native(), confirmation_folder),
          .stop = {.plateau_iterations = recipe.repeats > 0 ? 0 : own.stop.plateau_iterations,
                   .min_gain = own.stop.min_gain,
                   .same_failures = 0},
          .trial_timeout = own.trial_timeout,
          .retry_failed = own.retry_failed,
          .confirm = 0,
          .constraints = own.constraints};
}

}  // namespace

bool wants_confirmation(const Options& options, const Recipe& recipe) {
  if (options.confirm != Options::unset) return options.confirm > 0;
  return recipe.repeats > 0 || options.metric == "wall_s" || options.metric == "cpu_s";
}

ConfirmationExperiment::ConfirmationExperiment(const Rules& search, const Recipe& recipe,
                                               const SearchEnd& end) {
  const FreshRuns runs(search.options, recipe);
  const ConfirmationPlan::Input input = contest_of(end.trials, search.setup, runs);
  Entrants entrants;
  for (const int id : input.finalists) entrants[id] = end.trials.at(static_cast<std::size_t>(id));
  for (const int id : input.reserves) entrants[id] = end.trials.at(static_cast<std::size_t>(id));
  if (const auto id = input.baseline) entrants[*id] = end.trials.at(static_cast<std::size_t>(*id));
  if (entrants.empty() || !winner_of(end.trials, search.setup, {})) return;
  for (const auto& [id, trial] : entrants) {
    if (!trial.cloned_from || trial.rerun_of) continue;
    note_ = fmt::format("nothing was confirmed: trial {} is a clone, which cannot run afresh.", id);
    return;
  }
  if (search.setup.baseline.size() > 0 && !input.baseline)
    note_ =
        "no gain was measured, since the baseline has no result that counts: it failed or broke a "
        "constraint.";

  plan_ = std::make_shared<ConfirmationPlan>(input);
  reuses_instances_ = !recipe.instances.empty() && recipe.holdout.empty();
  Options options = fresh_run_options(search, recipe, end.dir);
  runs_a_command_ = !recipe.command.empty();
  num_entrants_ = entrants.size() - input.reserves.size();
  contest_ = contest_hash(entrants, input, runs, search);
  options.searcher = [plan = plan_](const Setup& setup) {
    return std::make_unique<FreshRunSearcher>(setup, plan);
  };
  const Domain number = uniform_int(0, INT_MAX);
  rules_ = checked_rules({{"trial", number}, {"run", number}}, std::move(options));
  rules_->trainable = search.trainable;
  rules_->trainable.caps_runs = false;
  rules_->amend_begin = [entrants, runs, known = end.conventions,
                         first_id = static_cast<int>(end.trials.size()),
                         first_seed = std::max(recipe.repeats, 1) + 1](proto::Begin& begin) {
    const ConfirmationPlan::Run run = fresh_run_of(from_proto(begin.params()));
    *begin.mutable_params() = to_proto(entrants.at(run.trial_id).params);
    begin.mutable_fresh_run()->set_first_id(first_id);
    begin.mutable_fresh_run()->set_instance(runs.instance(run.number));
    begin.mutable_fresh_run()->set_seed(first_seed + run.number);
    known.add_to(begin);  // So that values have the search's units.
  };
}

std::string ConfirmationExperiment::name_for(const proto::Code& code) {
  proto::Code inputs;
  for (const proto::Code::Part& part : code.parts()) {
    const bool is_tuned = runs_a_command_ && (part.kind() == "program" || part.kind() == "library");
    if (!is_tuned && part.kind() != "log") *inputs.add_parts() = part;
  }
  std::string name =
      runtime::hash_bytes(contest_ + version_of(inputs)).substr(0, confirmation_name_length);
  dir_ = rules_.value().options.storage / name;
  return name;
}

std::string ConfirmationExperiment::announcement() const {
  return fmt::format("confirming {} setting{} on fresh runs, in {}", num_entrants_,
                     num_entrants_ == 1 ? "" : "s", dir_.native());
}

std::optional<Confirmation> ConfirmationExperiment::result() const {
  std::optional<Confirmation> result = plan_ ? plan_->result() : std::nullopt;
  if (result) result->reuses_instances = reuses_instances_;
  return result;
}

std::string ConfirmationExperiment::note() const {
  if (!rules_ || result()) return note_;
  return fmt::format("nothing was confirmed, since every finalist failed in a fresh run: see {}.",
                     (dir_ / "trials.csv").native());
}

}  // namespace tuned::tune::detail
