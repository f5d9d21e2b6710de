#include "tune/search/proposer.hpp"

#include <fmt/format.h>

#include "tune/search/draws.hpp"

namespace tuned::tune::detail {
namespace {

/// After this many points that were already tried, the next is not the searcher's to choose.
constexpr int max_repeated_suggestions = 32;

std::string point_key(const Params& params) {
  std::string key;
  for (const auto& entry : params) key += key_of(entry.second);
  return key;
}

}  // namespace

int checked_num_trials(std::uint64_t count) {
  if (count <= max_trials) return static_cast<int>(count);
  throw Error(ErrorCode::limit_exceeded,
              fmt::format("num_samples and the grid come to more than {} trials, the limit of one "
                          "experiment. Lower num_samples, or sample some parameters at random.",
                          max_trials));
}

Proposer::Proposer(const Setup& setup, std::unique_ptr<Searcher> searcher)
    : setup_(setup),
      searcher_(std::move(searcher)),
      grid_(Combinations::of_grids(setup.space)),
      points_(Combinations::of_countables(setup.space)),
      unique_(!setup.allow_repeats && points_.num_domains() == setup.space.size() &&
              points_.size() > 1) {
  std::uint64_t wanted = saturated_product(static_cast<std::uint64_t>(setup.num_trials),
                                           searcher_->trials_per_sample());
  if (unique_ && points_.size() < wanted) {
    wanted = points_.size();
    note_ = fmt::format(
        "the space has only {} points, and none is tried twice. Set allow_repeats for more trials.",
        wanted);
  }
  budget_ = checked_num_trials(wanted);
}

std::optional<Params> Proposer::propose() {
  if (is_exhausted()) return std::nullopt;
  const Request request{started_, grid_.at(static_cast<std::uint64_t>(started_))};
  for (int tries = 0; tries < max_repeated_suggestions; ++tries) {
    const Suggestion suggestion = searcher_->suggest(request);
    if (suggestion.kind() == Suggestion::Kind::exhausted) {
      note_ = fmt::format("the searcher had no more to suggest after {} trials.", started_);
      budget_ = started_;
    }
    if (suggestion.kind() != Suggestion::Kind::point) return std::nullopt;
    Params params = completed(suggestion.params(), request.given);
    if (!unique_ || !tried_.contains(point_key(params))) return params;
  }
  return untried_point();
}

void Proposer::on_start(const Params& params) {
  if (unique_) tried_.insert(point_key(params));
  searcher_->on_start(started_++, params);
}

Params Proposer::completed(Params params, const Params& given) const {
  const auto refuse = [&params](const std::string& fault) {
    return Error(ErrorCode::invalid_argument,
                 fmt::format("the searcher suggested {{{}}}, {}.", params.text(), fault));
  };
  for (const auto& [name, domain] : setup_.space) {
    if (given.contains(name)) {
      params.set(name, given.at(name));
    } else if (!params.contains(name)) {
      if (domain.size() != 1U) throw refuse("which lacks " + name);
      params.set(name, domain.at(0));
    } else if (!domain.contains(params.at(name))) {
      throw refuse("whose " + name + " is outside its domain");
    } else if (domain.kind() == Domain::Kind::real) {
      params.set(name, params.get<double>(name));
    }
  }
  if (params.size() != setup_.space.size()) throw refuse("with a name that the space lacks");
  return params;
}

Params Proposer::untried_point() const {
  Draws draws(~setup_.seed, started_);
  while (true) {  // The budget is no larger than the space, so one is left.
    Params params = points_.at(draws.bits());
    if (!tried_.contains(point_key(params))) return params;
  }
}

}  // namespace tuned::tune::detail
