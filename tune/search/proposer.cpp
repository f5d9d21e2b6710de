#include "tune/search/proposer.hpp"

#include <fmt/format.h>

#include <climits>

#include "runtime/base/limit.hpp"
#include "tune/search/grid_search.hpp"
#include "tune/space/allowed_points.hpp"
#include "tune/space/draws.hpp"

namespace tuned::tune::detail {
namespace {

/// After this many unusable suggestions, the Proposer picks the next point itself.
constexpr int max_unused_suggestions = 32;
constexpr int max_draws = 20'000;
constexpr runtime::Limit trials_limit{"TUNED_MAX_TRIALS", 10'000'000, 2'000'000'000};

/// Converts a real domain's value to a real, and rounds a stepped one exactly to its step.
Value exact(const Domain& domain, const Value& value) {
  if (domain.kind() != Domain::Kind::real || !domain.contains(value)) return value;
  return domain.step() ? domain.from_unit(domain.to_unit(value)) : *value.as<double>();
}

bool extends(const Space& space, const Params& params, const Params& part) {
  const Names unused = idle_names(space, params);
  return std::ranges::all_of(space, [&](const Space::Entry& entry) {
    const auto& [name, domain] = entry;
    return !part.contains(name) || unused.contains(name) ||
           (params.contains(name) && params.at(name) == exact(domain, part.at(name)));
  });
}

std::optional<Params> suggested_point(const Suggestion& suggestion) {
  if (suggestion.kind() != Suggestion::Kind::point) return std::nullopt;
  return suggestion.params();
}

}  // namespace

std::uint64_t max_trials() { return runtime::value_of(trials_limit); }

int checked_num_trials(std::uint64_t count) {
  if (count <= max_trials()) return static_cast<int>(count);
  throw Error(ErrorCode::limit_exceeded,
              fmt::format("num_samples and the grid come to more than {} trials, the limit of one "
                          "experiment. Lower num_samples, sample some parameters at random, or "
                          "raise {}.",
                          max_trials(), trials_limit.variable));
}

bool has_free_parameters(const Space& space) {
  return std::ranges::any_of(space, [](const Space::Entry& entry) {
    return entry.second.kind() != Domain::Kind::grid && entry.second.size() != 1U;
  });
}

Params completed_point(const Space& space, Params params, std::string_view origin) {
  params = settled(space, std::move(params));
  const auto refuse = [&](const std::string& fault) {
    return Error(ErrorCode::invalid_argument,
                 fmt::format("{} {{{}}}, {}.", origin, params.text(), fault));
  };
  const Names unused = idle_names(space, params);
  std::size_t known = 0;
  for (const auto& [name, domain] : space) {
    if (!unused.contains(name)) {
      if (!params.contains(name) && domain.size() != 1U) throw refuse("which lacks " + name);
      const Value value = params.contains(name) ? params.at(name) : domain.at(0);
      if (!domain.is_open() && !domain.contains(value))
        throw refuse("whose " + name + " is outside its domain");
      params.set(name, exact(domain, value));
    }
    known += params.contains(name) ? 1U : 0U;
  }
  if (params.size() != known) throw refuse("with a name that the space lacks");
  return settled(space, std::move(params));
}

Proposer::Proposer(const Setup& setup, std::unique_ptr<Searcher> searcher)
    : setup_(setup),
      searcher_(std::move(searcher)),
      sweeps_(is_grid_search(*searcher_) && searcher_->trials_per_sample() > 1),
      grid_(sweeps_ ? Combinations::of_sweep(setup.space) : Combinations::of_grids(setup.space)) {
  const Space& space = setup.space;
  const Combinations grids = sweeps_ ? Combinations::of_grids(space) : grid_;
  add_firsts(grids);
  const auto trials = static_cast<std::uint64_t>(setup.num_trials);
  const std::uint64_t samples = (trials + grids.size() - 1) / grids.size();
  std::uint64_t wanted = sweeps_ ? saturated_product(samples, grid_.size())
                                 : saturated_product(trials, searcher_->trials_per_sample());
  has_an_end_ = setup.num_trials > 0;
  if (!has_an_end_) wanted = max_trials();

  const bool is_finite = std::ranges::all_of(
      space, [](const Space::Entry& entry) { return entry.second.size().has_value(); });
  // Each combination of a grid runs as often as was asked for, where a number was given.
  const bool repeats = setup.allow_repeats || (grids.num_domains() > 0 && has_an_end_);
  unique_ = !repeats && has_free_parameters(space);
  if (unique_ && is_finite) {
    points_ = Combinations::of_countables(space);
    const std::uint64_t size = saturated_product(sweeps_ ? 1 : points_->size(), grid_.size());
    num_points_ = size;
    if (size < wanted) {
      has_an_end_ = true;
      note_ = fmt::format(
          "the space has only {} point{}, and none is tried twice. Set allow_repeats for more "
          "trials.",
          size, size == 1 ? "" : "s");
      wanted = std::max(size, std::min(wanted, max_trials()));
    }
  }
  // A real number is all but new each time, unless a condition takes it away.
  unique_ = unique_ && (points_ || has_conditions(space));
  budget_ = checked_num_trials(wanted);
}

void Proposer::add_firsts(const Combinations& grids) {
  owes_baseline_ = setup_.baseline.size() > 0;
  if (owes_baseline_) firsts_.push_back({setup_.baseline, 1});
  for (const Params& point : setup_.space.first_points()) {
    if (!sweeps_) firsts_.push_back({point, grids.size()});
    // A sweep's turns do not go round the grids alone, so each point names its combination of them.
    for (std::uint64_t index = 0; sweeps_ && index < grids.size(); ++index) {
      Params& own = firsts_.emplace_back(First{grids.at(index), 1}).point;
      for (const auto& [name, value] : point) own.set(name, value);
    }
  }
}

std::optional<Params> Proposer::propose() {
  for (bool takes_a_first = !firsts_.empty(); !is_exhausted();) {
    const std::uint64_t combination = turns_.next();
    Request request{next_id_, sweeps_ && takes_a_first ? Params() : grid_.at(combination)};
    if (takes_a_first) {
      for (const auto& [name, value] : firsts_.front().point) request.given.set(name, value);
    }
    if (const std::optional<Suggestion> answer = answer_to(request))
      return suggested_point(*answer);
    if (!takes_a_first) {
      use_up(combination);
    } else if (--firsts_.front().trials_left == 0) {
      firsts_.pop_front();
    }
    // Otherwise it waits for the next combination.
    takes_a_first = !firsts_.empty() && (sweeps_ || grid_.size() == 1);
  }
  return std::nullopt;
}

std::optional<Params> Proposer::propose_with(const Params& given) {
  if (is_exhausted()) return std::nullopt;
  // A sweep's combination would leave the searcher nothing to choose, even once it has been tried.
  Request request{next_id_, sweeps_ ? Params() : grid_.at(turns_.next())};
  for (const auto& [name, value] : given) request.given.set(name, value);
  const std::optional<Suggestion> answer = answer_to(request);
  return answer ? suggested_point(*answer) : std::nullopt;
}

std::optional<Suggestion> Proposer::answer_to(const Request& request) {
  for (int tries = 0; tries < max_unused_suggestions; ++tries) {
    Suggestion suggestion = searcher_->suggest(request);
    if (suggestion.kind() == Suggestion::Kind::exhausted)
      end("the searcher had no more to suggest");
    if (suggestion.kind() != Suggestion::Kind::point) return suggestion;
    Params params = with_given(suggestion.params(), request.given);
    if (can_use(params)) return Suggestion(std::move(params));
  }
  if (auto params = any_usable_point(request.given)) return Suggestion(*std::move(params));
  return std::nullopt;
}

void Proposer::use_up(std::uint64_t combination) {
  turns_.use_up(combination);
  // Conditions may leave one combination with fewer points than another.
  if ((!unique_ && !sweeps_) || turns_.are_all_used_up())
    end("no point was left that is neither forbidden nor tried");
}

void Proposer::on_start(const Params& params, Origin origin) {
  if (unique_ && !setup_.space.forbids(params)) tried_.insert(key_of(params));
  if (origin == Origin::proposed) count(params);
  const auto first = std::ranges::find_if(
      firsts_, [&](const First& each) { return extends(setup_.space, params, each.point); });
  if (first != firsts_.end() && --first->trials_left == 0) firsts_.erase(first);
  if (origin == Origin::proposed && params == setup_.baseline) owes_baseline_ = false;
  searcher_->on_start(next_id_++, params);
}

void Proposer::on_outside(const Params& params, Origin origin) {
  ++next_id_;
  // A sweep promises each of its points, so a trial elsewhere takes none of its budget.
  const bool sweeps = searcher_->trials_per_sample() > 1 || !has_free_parameters(setup_.space);
  if (origin == Origin::proposed && !sweeps) count(params);
}

int Proposer::trials_left() {
  if (has_ended_) return 0;
  const auto budget = static_cast<std::uint64_t>(budget_);
  const std::uint64_t surplus = unique_ && setup_.num_trials == 0 ? 0 : turns_.surplus(budget);
  const auto by_budget = static_cast<std::int64_t>(budget + surplus) - proposed_;
  const auto by_points =
      static_cast<std::int64_t>(std::min<std::uint64_t>(num_points_, INT_MAX)) - std::ssize(tried_);
  const std::int64_t owed =
      std::max<std::int64_t>(sweeps_ ? std::ssize(firsts_) : 0, owes_baseline_ ? 1 : 0);
  return static_cast<int>(std::max(std::min(by_budget, by_points), owed));
}

void Proposer::count(const Params& params) {
  ++proposed_;
  turns_.on_start(params);
}

void Proposer::end(std::string_view reason) {
  note_ = fmt::format("{} after {} trials.", reason, proposed_);
  has_ended_ = true;
  has_an_end_ = true;
}

Params Proposer::with_given(Params params, const Params& given) const {
  for (const auto& [name, value] : given) params.set(name, value);
  if (given.size() > 0) {  // Those may make parameters apply that the searcher has left out.
    Draws draws(~setup_.seed, next_id_);
    for (const auto& [name, domain] : setup_.space) {
      const bool has_value =
          params.contains(name) && (domain.is_open() || domain.contains(params.at(name)));
      if (!has_value && !domain.conditions().empty()) {
        params.set(name, domain.from_unit(draws.unit()));
      }
    }
  }
  return completed_point(setup_.space, std::move(params), "the searcher suggested");
}

bool Proposer::can_use(const Params& params) const {
  return !(unique_ && tried_.contains(key_of(params))) && !setup_.space.forbids(params);
}

std::optional<Params> Proposer::any_usable_point(const Params& given) {
  Draws draws(~setup_.seed, next_id_);
  const bool can_count =
      points_ && points_->size() <= (given.size() == 0 ? max_trials() : max_draws);
  // Allowed points may be too rare to draw. Once a scan has begun, few are left to search for.
  const bool scans_soon = can_count && points_->size() <= Combinations::max_sifted;
  if (setup_.space.forbids_any() && !scans_soon && (given.size() > 0 || first_untried_ == 0)) {
    const auto is_usable = [&](const Params& params) { return can_use(with_given(params, given)); };
    if (const auto found = AllowedPoints(setup_.space, given).find(given, draws, is_usable))
      return with_given(*found, given);
  }
  for (int tries = can_count ? max_unused_suggestions : max_draws; tries > 0; --tries) {
    Params params =
        with_given(points_ ? points_->at(draws.bits()) : draws.point(setup_.space, {}), given);
    if (can_use(params)) return params;
  }
  // With given values, scan from the start: a point unusable with some may suit others.
  std::uint64_t own_place = 0;
  std::uint64_t& place = given.size() == 0 ? first_untried_ : own_place;
  for (; can_count && place < points_->size(); ++place) {
    Params params = with_given(points_->at(place), given);
    if (can_use(params)) return params;
  }
  return std::nullopt;
}

}  // namespace tuned::tune::detail
