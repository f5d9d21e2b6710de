#include "tune/program/output/blanks.hpp"

#include <algorithm>
#include <utility>

#include "tune/program/output/text/line_kind.hpp"

namespace tuned::program {
namespace {

/// With this many values in a row, the blanks before them were only a warm-up.
constexpr std::size_t rows_after_a_warm_up = 3;

}  // namespace

void Blanks::on_entry(const Entry& entry, const std::string& metric, double time_s) {
  if (std::ranges::count(entry.pairs, metric, &Pair::name) > 0) tags_ = entry.tags;
  if (std::ranges::count(entry.blanks, metric) > 0) on_blank(is_later(entry), time_s);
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
  if (row_count_ == 0) {
    starts_with_blanks_ = true;
  } else if (is_later) {
    blank_at_s_ = time_s;
  } else {
    has_blanks_between_ = true;
  }
}

void Blanks::on_row(const tune::Metrics& row) {
  has_blanks_between_ = std::exchange(blank_at_s_, {}) || has_blanks_between_;
  row_ = row;
  ++row_count_;
}

bool Blanks::skips_epochs() const {
  return has_blanks_between_ || (starts_with_blanks_ && row_count_ < rows_after_a_warm_up);
}

}  // namespace tuned::program
