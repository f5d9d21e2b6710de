#include "tune/storage/changes/space_change.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <unordered_set>

#include "runtime/base/text.hpp"
#include "tune/proto/convert.hpp"
#include "tune/space/conditions.hpp"
#include "tune/space/same_value.hpp"

namespace tuned::tune::detail {
namespace {

[[noreturn]] void refuse_space(const std::string& reason) {
  throw Error(ErrorCode::invalid_argument, "the experiment cannot be continued: " + reason +
                                               "\nOr choose another name for a new experiment.");
}

[[noreturn]] void refuse_new(const Space::Entry& entry, int trial_id) {
  const auto& [name, domain] = entry;
  const bool is_fixed = domain.values().size() == 1 && domain.conditions().empty();
  refuse_space(fmt::format(
      "space.{0} was absent when trial {1} ran. Say which value the earlier trials had, such as "
      "the program's default, by adding this to the parameter:\n  earlier: VALUE\nas in `{0}: "
      "{{{2}, earlier: VALUE}}`. In C++, add .earlier(VALUE) to its domain.",
      printable(name), trial_id, is_fixed ? "fixed: " + printable(domain.at(0).text()) : "..."));
}

[[noreturn]] void refuse_removed(const Params::Entry& entry, int trial_id) {
  refuse_space(fmt::format(
      "space.{0} is gone, but trial {1} had {0} = {2}. Say which value new trials have, so that "
      "only the earlier trials with that value can win, by adding this to the space:\n  {0}: "
      "VALUE\nIn C++, that is fixed(VALUE).",
      printable(entry.first), trial_id, printable(entry.second.text())));
}

/// With what is known of the parameters that it lacks.
Params with_earlier_values(const Space& space, Params params) {
  Params guessed = params;  // Whether a parameter applies may depend on another that is new.
  for (const auto& [name, domain] : space) {
    if (params.contains(name)) {
      if (!domain.is_open()) params.set(name, as_kind_of(domain, params.at(name)));
    } else if (domain.earlier_value()) {
      guessed.set(name, as_kind_of(domain, *domain.earlier_value()));
    }
  }
  for (const auto& [name, value] : settled(space, guessed)) {
    if (!params.contains(name)) params.set(name, value);
  }
  return params;
}

/// Whether it is outside by the values that it has, whatever those that it lacks may be.
bool lies_outside(const Space& space, const Params& params) {
  const Names unused = idle_names(space, params);
  return std::ranges::any_of(space, [&](const Space::Entry& entry) {
    const auto& [name, domain] = entry;
    if (!params.contains(name)) return false;
    const Value& value = params.at(name);
    if (!unused.contains(name)) return !domain.is_open() && !domain.contains(value);
    return !domain.fallback() || !admits(fixed(*domain.fallback()), value);
  });
}

void require_same_names(const Space& space, const Params& params, int trial_id) {
  const Names unused = idle_names(space, params);
  std::unordered_set<std::string_view> names;
  for (const Space::Entry& entry : space) {
    if (!params.contains(entry.first) && !unused.contains(entry.first)) refuse_new(entry, trial_id);
    names.insert(entry.first);
  }
  for (const Params::Entry& entry : params) {
    if (!names.contains(entry.first)) refuse_removed(entry, trial_id);
  }
}

}  // namespace

proto::PlacedTrials place_in(const Space& space, const proto::PlacedTrials& earlier) {
  proto::PlacedTrials placed = earlier;
  for (proto::PlacedTrials::Trial& trial : *placed.mutable_trials()) {
    Params params = with_earlier_values(space, from_proto(trial.params()));
    trial.set_is_outside(lies_outside(space, params));
    if (!trial.is_outside()) {
      require_same_names(space, params, trial.id());
      params = settled(space, std::move(params));
      trial.set_is_outside(space.forbids(params));
    }
    *trial.mutable_params() = to_proto(params);
  }
  return placed;
}

}  // namespace tuned::tune::detail
