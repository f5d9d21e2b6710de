#include "tune/storage/tables/overview.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <tuned/tune/setup.hpp>

#include "tune/analysis/best.hpp"
#include "tune/analysis/confirmation.hpp"
#include "tune/analysis/failures.hpp"
#include "tune/analysis/shortfall.hpp"
#include "tune/analysis/winner.hpp"
#include "tune/proto/convert.hpp"
#include "tune/proto/words.hpp"
#include "tune/storage/database/confirmation_json.hpp"
#include "tune/storage/database/identity.hpp"

namespace tuned::tune::detail {
namespace {

using Json = nlohmann::json;

constexpr std::size_t max_value_bytes = 200;
constexpr std::size_t max_error_bytes = 2000;
constexpr std::size_t max_causes = 50;
constexpr std::size_t max_trials_of_a_cause = 10;
constexpr int max_points_of_a_curve = 200;
constexpr std::int64_t largest_exact_integer = std::int64_t{1} << 53U;

std::string cut(const std::string& text, std::size_t bytes) {
  return text.size() <= bytes ? text : text.substr(0, bytes) + "...";
}

/// A number only where JavaScript has that very number.
Json json_of(const Value& value) {
  if (const auto integer = value.as<std::int64_t>(); value.kind() == Value::Kind::integer) {
    const bool is_exact = *integer >= -largest_exact_integer && *integer <= largest_exact_integer;
    if (is_exact) return *integer;
  } else if (const auto real = value.as<double>(); real && std::isfinite(*real)) {
    return *real;
  }
  return cut(value.text(), max_value_bytes);
}

/// Up to `most` of `ranked`: a third from its start, and the rest evenly from all others.
std::set<int> sample_of(const std::vector<int>& ranked, std::size_t most) {
  if (ranked.size() <= most) return {ranked.begin(), ranked.end()};
  const std::size_t best = (most + 2) / 3;
  std::set<int> chosen(ranked.begin(), ranked.begin() + static_cast<std::ptrdiff_t>(best));
  for (std::size_t i = 0; i < most - best; ++i) {
    chosen.insert(ranked[best + i * (ranked.size() - best) / (most - best)]);
  }
  return chosen;
}

/// The parts of the overview that need a pass over all trials.
class Census {
 public:
  Census(Record& record, const Setup& setup) : shortfall_(setup) {
    record.for_each_trial([&](const proto::TrialRow& row) {
      const TrialResult trial = from_proto(row, ".");
      ++states_[std::string(state_name(trial.state))];
      // Those that run come first, since people watch them.
      const bool runs = trial.state == TrialState::running;
      ranks_.emplace_back(
          runs ? Rank{.lacks_value = false, .cost = -HUGE_VAL} : rank_of(trial, setup), trial.id);
      if (rank_of(trial, setup) < (best_ ? rank_of(*best_, setup) : Rank{})) best_ = trial;
      if (!trial.ranked) ++unranked_;
      shortfall_.add(trial);
      if (trial.state == TrialState::failed) add_failure(trial);
    });
    std::ranges::sort(ranks_);
  }

  [[nodiscard]] const std::map<std::string, int>& states() const { return states_; }
  [[nodiscard]] int unranked() const { return unranked_; }
  [[nodiscard]] std::string refusal(const std::filesystem::path& dir) const {
    return best_ && best_->ranked && shortfall_.count() == 0
               ? refusal_of(dir, best_->id, best_->cut_short)
               : shortfall_.text();
  }

  [[nodiscard]] std::vector<int> ranking() const {
    std::vector<int> ids;
    ids.reserve(ranks_.size());
    for (const auto& [rank, id] : ranks_) ids.push_back(id);
    return ids;
  }

  /// The commonest first.
  [[nodiscard]] Json failures() const {
    std::vector<const Cause*> causes;
    causes.reserve(causes_.size());
    for (const auto& [kind, cause] : causes_) causes.push_back(&cause);
    std::ranges::stable_sort(causes, std::greater(), &Cause::count);
    causes.resize(std::min(causes.size(), max_causes));
    Json json = Json::array();
    for (const Cause* cause : causes) {
      json.push_back({{"count", cause->count}, {"trials", cause->trials}, {"error", cause->error}});
    }
    return json;
  }

 private:
  struct Cause {
    int count = 0;
    std::vector<int> trials;
    std::string error;  ///< The first one's.
  };

  void add_failure(const TrialResult& trial) {
    Cause& cause = causes_[kind_of_error(trial)];
    if (cause.count++ == 0) cause.error = cut(trial.error, max_error_bytes);
    if (cause.trials.size() < max_trials_of_a_cause) cause.trials.push_back(trial.id);
  }

  std::map<std::string, int> states_;
  int unranked_ = 0;
  std::optional<TrialResult> best_;
  std::vector<std::pair<Rank, int>> ranks_;
  std::map<std::string, Cause> causes_;
  Shortfall shortfall_;
};

std::optional<double> value_in(const proto::Iteration& row, const std::string& metric) {
  for (const proto::Metric& each : row.metrics()) {
    if (each.name() == metric && std::isfinite(each.value())) return each.value();
  }
  return std::nullopt;
}

Json curve_of(Record& record, const proto::Iteration& last, const std::string& metric) {
  Json points = Json::array();
  const auto add = [&](const proto::Iteration& row) {
    if (const auto value = value_in(row, metric)) points.push_back({row.number(), *value});
  };
  const int stride = 1 + (last.number() - 1) / max_points_of_a_curve;
  record.for_each_iteration(last.trial(), add, stride);
  if (last.number() % stride != 0) add(last);
  return {{"id", last.trial()}, {"points", std::move(points)}};
}

Json parameters_of(const proto::Identity& identity) {
  Json parameters = Json::array();
  for (const proto::Identity::Domain& domain : identity.space()) {
    const Json definition = Json::parse(domain.definition());
    const bool is_log = definition.contains("loguniform") || definition.contains("lognormal") ||
                        definition.contains("loguniform_int");
    const bool is_choice = definition.contains("choice") || definition.contains("grid");
    parameters.push_back({{"name", domain.name()}, {"log", is_log}, {"choice", is_choice}});
  }
  return parameters;
}

Json json_of(const TrialResult& trial, const proto::Iteration& last,
             const proto::Identity& identity, const Setup& setup) {
  Json params = Json::array();
  for (const proto::Identity::Domain& domain : identity.space()) {
    const std::string& name = domain.name();
    params.push_back(trial.params.contains(name) ? json_of(trial.params.at(name)) : Json());
  }
  const bool has_ended = trial.iteration > 0;
  const auto scored = trial.metrics.find(setup.metric);
  const double value = scored != trial.metrics.end() ? scored->second
                       : has_ended                   ? NAN
                                                     : value_in(last, setup.metric).value_or(NAN);
  const Rank rank = rank_of(trial, setup);
  return {trial.id,
          shown_state(trial),
          value,
          rank.can_win(),
          has_ended ? trial.iteration : last.number(),
          last.seconds(),
          last.timestamp(),
          trial.node,
          std::move(params),
          rank.is_partial};
}

}  // namespace

std::string overview(Record& record, const std::filesystem::path& dir, const Detail& detail) {
  const proto::Identity identity = record.description().value_or(Record::Description{}).identity;
  const Setup setup = ranking_of(identity);
  const Census census(record, setup);
  const std::vector<int> ranking = census.ranking();
  const std::size_t width = 1 + static_cast<std::size_t>(identity.space_size());
  const std::set<int> with_curves = sample_of(ranking, detail.curves);
  std::set<int> shown = sample_of(ranking, std::min(detail.trials, 1 + detail.values / width));
  if (shown.size() >= with_curves.size()) shown.insert(with_curves.begin(), with_curves.end());
  const std::optional<Confirmation> confirmation = confirmation_in(record);
  if (confirmation && !finds_no_winner(confirmation)) shown.insert(confirmation->trial_id);

  Json trials = Json::array();
  Json curves = Json::array();
  for (const int id : shown) {
    const proto::Iteration last = record.last_iteration(id).value_or(proto::Iteration());
    trials.push_back(json_of(from_proto(record.trial(id), "."), last, identity, setup));
    if (with_curves.contains(id) && last.number() > 1) {
      curves.push_back(curve_of(record, last, setup.metric));
    }
  }
  Json all{{"name", dir.filename().native()}, {"metric", setup.metric},
           {"maximize", identity.maximize()}, {"states", census.states()},
           {"failures", census.failures()},   {"parameters", parameters_of(identity)}};
  all["unranked"] = census.unranked();
  all["refusal"] = census.refusal(dir);
  if (confirmation && finds_no_winner(confirmation)) {
    all["refusal"] = confirmation_text(*confirmation, setup.metric);
  } else if (confirmation) {
    const proto::TrialRow winner = record.trial(confirmation->trial_id);
    all["refusal"] = refusal_of(dir, winner.id(), winner.cut_short());
    all["confirmation"] = {{"trial", winner.id()},
                           {"text", confirmation_text(*confirmation, setup.metric)}};
  }
  all["trials"] = std::move(trials);
  all["curves"] = std::move(curves);
  return all.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tuned::tune::detail
