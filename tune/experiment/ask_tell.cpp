#include <fmt/format.h>

#include <algorithm>
#include <tuned/tune/ask_tell.hpp>
#include <tuned/tune/searchers.hpp>

#include "tune/analysis/best.hpp"
#include "tune/analysis/front.hpp"
#include "tune/analysis/shortfall.hpp"
#include "tune/search/pareto/goals.hpp"
#include "tune/search/proposer.hpp"
#include "tune/space/check.hpp"
#include "tune/space/draws.hpp"
#include "tune/storage/sources/sources.hpp"

namespace tuned::tune {
namespace {

Setup checked_setup(const Space& space, const AskTellOptions& options) {
  detail::check_space(space);
  detail::check_setting("AskTell", "num_samples", options.num_samples, 0);
  if (options.mode == Mode::max && !options.objectives.empty() &&
      options.objectives.front().mode != Mode::max) {
    throw Error(ErrorCode::invalid_argument,
                "AskTell: mode is max, but the first objective is minimized. Give each objective "
                "its mode, and leave out mode.");
  }
  const auto samples = static_cast<std::uint64_t>(options.num_samples);
  const std::uint64_t grid = detail::Combinations::of_grids(space).size();
  const Objective first =
      options.objectives.empty() ? Objective{"value", options.mode} : options.objectives.front();
  Setup setup{.space = space,
              .metric = first.metric,
              .mode = first.mode,
              .num_trials = detail::checked_num_trials(detail::saturated_product(samples, grid)),
              .allow_repeats = options.allow_repeats,
              .seed = options.seed ? *options.seed : detail::random_seed(),
              .objectives = options.objectives,
              .constraints = options.constraints};
  detail::check_goals(setup);
  return setup;
}

std::unique_ptr<Searcher> make_searcher(const Setup& setup, const MakeSearcher& make) {
  if (auto searcher = make(setup)) return searcher;
  throw Error(ErrorCode::invalid_argument, "the option searcher made a null pointer.");
}

void check_given(const Space& space, const Params& given) {
  for (const auto& [name, value] : given) {
    const auto entry = std::ranges::find(space, name, &Space::Entry::first);
    if (entry != space.end() && entry->second.contains(value)) continue;
    throw Error(
        ErrorCode::invalid_argument,
        fmt::format("ask() was given {}={}, which is not in the space.", name, value.text()));
  }
}

}  // namespace

struct AskTell::State {
  State(const Space& space, const AskTellOptions& options)
      : setup(checked_setup(space, options)),
        proposer(setup,
                 make_searcher(setup, detail::learning_from(
                                          options.learn_from, setup,
                                          options.searcher ? options.searcher : auto_search()))) {}

  int open(const Params& params, detail::Proposer::Origin origin) {
    const auto id = static_cast<int>(trials.size());
    trials.push_back({.id = id, .state = TrialState::running, .params = params, .attempts = 1});
    proposer.on_start(params, origin);
    return id;
  }

  TrialResult& open_trial(int trial_id) {
    const auto index = static_cast<std::size_t>(trial_id);
    if (index < trials.size() && trials[index].state == TrialState::running) return trials[index];
    throw Error(ErrorCode::invalid_argument,
                fmt::format("trial {} {}.", trial_id,
                            index < trials.size() ? "has ended already" : "was never opened"));
  }

  void end(int trial_id, TrialState ending) {
    TrialResult& trial = open_trial(trial_id);
    trial.state = ending;
    trial.cut_short = ending == TrialState::stopped;
    proposer.searcher().on_end(trial);
  }

  Setup setup;
  detail::Proposer proposer;
  std::vector<TrialResult> trials;
};

AskTell::AskTell(const Space& space, const AskTellOptions& options)
    : state_(std::make_unique<State>(space, options)) {}
AskTell::AskTell(AskTell&& other) noexcept = default;
AskTell& AskTell::operator=(AskTell&& other) noexcept = default;
AskTell::~AskTell() = default;

std::optional<AskTell::Ask> AskTell::ask() { return ask({}); }

std::optional<AskTell::Ask> AskTell::ask(const Params& given) {
  check_given(state_->setup.space, given);
  detail::Proposer& proposer = state_->proposer;
  std::optional<Params> params =
      given.size() == 0 ? proposer.propose() : proposer.propose_with(given);
  if (!params) return std::nullopt;
  return Ask{state_->open(*params, detail::Proposer::Origin::proposed), *std::move(params)};
}

int AskTell::add(const Params& params) {
  const Params point = detail::completed_point(state_->setup.space, params, "add() was given");
  const int id = state_->open(point, detail::Proposer::Origin::added);
  state_->trials.back().ranked = !state_->setup.space.forbids(point);
  return id;
}

void AskTell::report(int trial_id, double value) {
  report(trial_id, Metrics{{state_->setup.metric, value}});
}

void AskTell::report(int trial_id, const Metrics& metrics) {
  TrialResult& trial = state_->open_trial(trial_id);
  for (const auto& [name, value] : metrics) trial.metrics[name] = value;
  Report report{.trial_id = trial_id, .iteration = ++trial.iteration, .metrics = metrics};
  report.value = detail::reported_value(report, state_->setup.metric);
  state_->proposer.searcher().on_report(report);
}

void AskTell::tell(int trial_id, double value) {
  tell(trial_id, Metrics{{state_->setup.metric, value}});
}

void AskTell::tell(int trial_id, const Metrics& metrics) {
  TrialResult& trial = state_->open_trial(trial_id);
  for (const Objective& objective : detail::objectives_of(state_->setup)) {
    if (metrics.contains(objective.metric) || trial.metrics.contains(objective.metric)) continue;
    throw Error(ErrorCode::invalid_argument,
                fmt::format("trial {} has no \"{}\". Give tell() Metrics with every objective, or "
                            "call fail().",
                            trial_id, objective.metric));
  }
  if (trial.iteration == 0) report(trial_id, metrics);
  for (const auto& [name, value] : metrics) trial.metrics[name] = value;
  state_->end(trial_id, TrialState::completed);
}

void AskTell::stop(int trial_id) { state_->end(trial_id, TrialState::stopped); }

void AskTell::fail(int trial_id) { state_->end(trial_id, TrialState::failed); }

TrialResult AskTell::best() const {
  if (const auto best = detail::best_of(state_->trials, state_->setup)) return *best;
  const std::string why = detail::Shortfall(state_->setup, state_->trials).text();
  throw Error(ErrorCode::not_found, why.empty() ? "no trial has ended with a finite value." : why);
}

std::vector<TrialResult> AskTell::pareto_front() const {
  return detail::front_of(state_->trials, state_->setup);
}

std::vector<TrialResult> AskTell::trials() const { return state_->trials; }

}  // namespace tuned::tune
