#include "tune/program/output/source.hpp"

#include <algorithm>
#include <cmath>

#include "tune/program/output/parse_hints.hpp"

namespace tuned::program {
namespace {

/// A traceback may quote a line or two of source code that look like a pair.
constexpr std::size_t max_unmatched = 3;
constexpr std::size_t max_values = 100'000;
constexpr std::size_t max_kinds = 100;
constexpr std::size_t max_example_bytes = 4000;

bool agree(const Number& one, const Number& other) {
  // A little more, since one of them may have been a float.
  const double slack = 1.01 * std::max(one.rounding, other.rounding) + 1e-7 * std::abs(one.value);
  return one.value == other.value || (std::isnan(one.value) && std::isnan(other.value)) ||
         (std::isfinite(one.value) && std::abs(one.value - other.value) <= slack);
}

}  // namespace

std::optional<Pair> captured(const std::string& name, const re2::RE2& pattern,
                             const Mention& place) {
  std::optional<Pair> pair = captured(name, pattern, place.line, place.heading);
  return pair || place.title.empty() ? pair : captured(name, pattern, place.line, place.title);
}

bool names_a_later_count(const Mention& mention, const Mention& before) {
  const auto epoch_of = [](const Mention& each) {
    return each.epoch ? each.epoch : epoch_in(each.line, "");
  };
  const std::optional<double> epoch = epoch_of(before);
  const std::optional<double> step = step_in(before.line);
  return (epoch && epoch_of(mention) > epoch) || (step && step_in(mention.line) > step);
}

bool Source::add(Mention mention) {
  const Number& number = mention.pair.number;
  // Keras prints its test's loss as it does an epoch's, but under no heading.
  if (count_ > 1 && is_always_headed_ && !mention.is_headed) mention.kind.insert("no heading");
  if (has_another_subject(mention))
    mention.kind.insert(mention.subjects.begin(), mention.subjects.end());
  if (is_a_summary(mention)) return false;
  keep_as_example(mention);
  const std::pair key(mention.kind, mention.stream);
  const bool repeats_newest = newest_ && agree(number, newest_->pair.number);
  if (is_from_before(mention)) return false;
  if (mention.is_read && (!newest_ || key == std::pair(kind_, stream_) || takes_over(mention))) {
    // One line of an epoch had a remark, and came first.
    if (repeats_newest && mention.kind != newest_->kind && mention.epoch &&
        mention.epoch == newest_->epoch) {
      return false;
    }
    accept(std::move(mention));
    return true;
  }
  if (repeats_newest && mention.is_read && count_ == 1 && looks_back(kind_) &&
      !looks_back(mention.kind)) {
    kind_ = mention.kind;  // "New best" has come before the first epoch's own line.
    stream_ = mention.stream;
    newest_ = std::move(mention);
    return false;
  }
  if (repeats_newest && (repeats_.size() < max_kinds || repeats_.contains(key))) {
    if (std::size_t& repeats = repeats_[key]; repeats + 1 == count_) ++repeats;
  }
  // The best value so far starts as infinity.
  if (newest_ && std::isinf(number.value)) return false;
  // A mean equals one of its parts only by chance.
  if (repeats_newest || (repeats_any(number) && !sums_up(mention.kind, kind_))) return false;
  if (unmatched_.size() < max_unmatched) unmatched_.push_back(std::move(mention));
  if (unmatched_.size() == max_unmatched) finish(false);
  return false;
}

bool Source::owns(const Mention& gap) const {
  if (!newest_ || gap.stream != stream_ || has_another_subject(gap)) return false;
  return gap.kind == kind_ ||
         (newest_->epoch && gap.epoch > newest_->epoch && differs_by_a_remark(gap.kind, kind_));
}

/// A subject may change from one epoch to the next, as a checkpoint's name does, but not in one.
bool Source::has_another_subject(const Mention& mention) const {
  return newest_ && mention.kind == kind_ &&
         (!mention.is_headed || mention.heading_epoch < newest_->heading_epoch) &&
         are_different(mention.subjects, newest_->subjects, subjects_.contains(mention.subjects)) &&
         !names_a_later_count(mention, *newest_);
}

/// Such as LightGBM's best round, which it prints once more in the same form.
bool Source::is_a_summary(const Mention& mention) const {
  return count_ > 1 && has_one_an_epoch_ && mention.epoch && mention.epoch <= newest_->epoch &&
         mention.kind == kind_ && mention.stream == stream_ && repeats_any(mention.pair.number);
}

bool Source::is_from_before(const Mention& mention) const {
  if (!restored_ || !looks_back(mention.kind) || (newest_ && mention.kind == kind_)) return false;
  return newest_ || agree(mention.pair.number, {*restored_});
}

bool Source::takes_over(const Mention& mention) const {
  const bool is_next_epoch = mention.epoch && newest_->epoch && *mention.epoch > *newest_->epoch;
  // This kind has repeated all the source's values and now has a new one, so it is the real source.
  const auto repeats = repeats_.find({mention.kind, mention.stream});
  if (repeats != repeats_.end() && repeats->second == count_ && !looks_back(mention.kind) &&
      (is_next_epoch || !repeats_any(mention.pair.number))) {
    return true;
  }
  if (mention.kind == kind_) return !repeats_any(mention.pair.number);  // On the other stream.
  return is_next_epoch && !(looks_back(mention.kind) && repeats_any(mention.pair.number)) &&
         (only_adds_a_remark(mention.kind, kind_) || only_adds_a_remark(kind_, mention.kind));
}

bool Source::repeats_any(const Number& number) const {
  if (std::isnan(number.value)) return false;
  const auto agrees = [&](auto entry) {
    return agree(number, {entry->first, 0, "", entry->second});
  };
  const auto above = values_.lower_bound(number.value);
  return (above != values_.end() && agrees(above)) ||
         (above != values_.begin() && agrees(std::prev(above)));
}

void Source::accept(Mention mention) {
  const Number& number = mention.pair.number;
  for (const Mention& other : std::exchange(unmatched_, {})) {
    if (agree(number, other.pair.number)) {
      if (announcers_.size() < max_kinds) announcers_.insert(other.kind);
      continue;
    }
    const bool shares_a_line = newest_ && newest_->line == other.line;
    throw Ambiguity(two_readings(metric_, shares_a_line ? *newest_ : mention, other, examples_));
  }
  if (!newest_ || !only_adds_a_remark(mention.kind, kind_) || mention.kind == kind_) {
    kind_ = mention.kind;
    stream_ = mention.stream;
  }
  if (!std::isnan(number.value)) values_[number.value] = number.rounding;
  if (values_.size() > max_values) {  // Keep the extremes: one of them is the best.
    const auto inner = std::next(values_.begin());
    values_.erase(inner->first == number.value ? std::next(inner) : inner);
  }
  has_one_an_epoch_ = has_one_an_epoch_ && (!newest_ || mention.epoch > newest_->epoch);
  is_always_headed_ = is_always_headed_ && mention.is_headed;
  if (subjects_.size() < max_kinds) subjects_.insert(mention.subjects);
  ++count_;
  newest_ = std::move(mention);
}

void Source::keep_as_example(const Mention& mention) {
  if (examples_.size() == max_kinds || mention.line.size() > max_example_bytes) return;
  // A further epoch with a remark belongs to the source, so a selector may well read it.
  if (mention.is_read && newest_ && mention.kind != kind_ && takes_over(mention) &&
      only_adds_a_remark(mention.kind, kind_))
    return;
  if (std::ranges::count(examples_, mention.kind, &Mention::kind) == 0)
    examples_.push_back(mention);
}

void Source::finish(bool is_cut_short) const {
  if (!newest_) return;
  for (const Mention& other : unmatched_) {
    // A line such as "New best" may come before the source's own.
    const bool may_announce = looks_back(other.kind) || announcers_.contains(other.kind);
    if (!is_cut_short || !may_announce)
      throw Ambiguity(two_readings(metric_, *newest_, other, examples_));
  }
}

std::string Source::selector_of_unread() const {
  if (unmatched_.empty()) return {};
  return selector(metric_, unmatched_.front(), {unmatched_.front().pair}, examples_);
}

}  // namespace tuned::program
