#include "tune/program/output/blanks.hpp"

#include <boost/algorithm/string/predicate.hpp>
#include <cmath>

#include "tune/program/output/text/line_kind.hpp"

namespace tuned::program {
namespace {

/// With this many values in a row, the blanks before them were only a warm-up.
constexpr std::size_t rows_after_a_warm_up = 3;
constexpr std::size_t max_losses = 100;

}  // namespace

void Blanks::on_entry(const Entry& entry, const std::string& metric, double time_s) {
  on_pairs(entry.pairs, time_s);
  const auto is_the_metric = [&](const std::string& name) { return is_named(name, metric); };
  const bool has_a_value = std::ranges::any_of(entry.pairs, is_the_metric, &Pair::name);
  if (has_a_value) tags_ = entry.tags;
  if (has_a_value ? std::ranges::count(entry.blanks, metric) > 0
                  : std::ranges::any_of(entry.blanks, is_the_metric))
    on_blank(is_later(entry), time_s);
}

void Blanks::on_pairs(const std::vector<Pair>& pairs, double time_s) {
  for (const Pair& pair : pairs) {
    if (!boost::icontains(pair.name, "loss")) continue;
    if (losses_.size() == max_losses && !losses_.contains(pair.name)) continue;
    Loss& loss = losses_[pair.name];
    if (std::isnan(pair.number.value) && loss.nans++ == 0) loss.nan_since_s = time_s;
    if (!std::isfinite(pair.number.value)) continue;
    loss.was_finite = true;
    loss.recover();
  }
}

bool Blanks::is_later(const Entry& entry) const {
  const auto is_of_other_data = [this](const Pair& pair) {
    return !row_.contains(pair.name) && names_a_split({}, pair.name);
  };
  if (std::ranges::any_of(entry.pairs, is_of_other_data)) return false;  // A final test score.
  for (const char* name : {"epoch", "step"}) {
    const auto count = std::ranges::find(entry.pairs, name, &Pair::name);
    if (row_.contains(name))
      return count != entry.pairs.end() && count->number.value > row_.at(name);
  }
  // With no epoch or step, an entry is a further row only if it has the same tags and names.
  return entry.tags == tags_ && std::ranges::all_of(entry.pairs, [this](const Pair& pair) {
           return row_.contains(pair.name);
         });
}

void Blanks::on_blank(bool is_later, double time_s) {
  ++gap_;
  later_count_ += is_later ? 1 : 0;
  blank_at_s_ = time_s;
}

void Blanks::on_row(const tune::Metrics& row, std::size_t blanks_before) {
  const std::size_t gap = std::max(std::exchange(gap_, 0), blanks_before);
  if (++row_count_ == 1) {
    first_gap_ = gap;
  } else {
    // Gaps that have only grown, as between the epochs 1, 2, 4 and 8, go on growing at that rate.
    gaps_grow_ = gaps_grow_ && (row_count_ == 2 || gap > longest_gap_);
    next_gap_ = gaps_grow_ && row_count_ > 2 ? (gap + 1) * (gap + 1) / (longest_gap_ + 1) - 1 : 0;
    longest_gap_ = std::max(longest_gap_, gap);
  }
  if (row_count_ == rows_after_a_warm_up) first_gap_ = 0;
  for (auto& entry : losses_) entry.second.recover();
  later_count_ = 0;
  row_ = row;
}

std::optional<double> Blanks::diverged_at_s() const {
  if (row_count_ == 0) return {};
  if (later_count_ > std::max({first_gap_, longest_gap_, next_gap_})) return blank_at_s_;
  for (const auto& [name, loss] : losses_) {
    if (loss.was_finite && loss.nans > std::max(loss.most_nans, next_gap_)) return loss.nan_since_s;
  }
  return {};
}

}  // namespace tuned::program
