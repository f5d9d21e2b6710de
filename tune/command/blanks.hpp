#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <tuned/tune/params.hpp>
#include <utility>

#include "tune/command/documents.hpp"

namespace tuned::command {

/// JavaScript and pandas write NaN as a blank. Tells a run that has diverged in this way from one
/// that has a value only in some epochs.
class Blanks {
 public:
  void on_entry(const Entry& entry, const std::string& metric, double time_s) {
    if (std::ranges::count(entry.blanks, metric) == 0) return;
    const auto epoch = std::ranges::find(entry.pairs, "epoch", &Pair::name);
    on_blank(epoch != entry.pairs.end() && epoch->number.value > row_epoch_, time_s);
  }

  /// `is_later` says that it has an iteration of its own, after the last row's.
  void on_blank(bool is_later, double time_s) {
    if (is_later) {
      blank_at_s_ = time_s;
    } else {
      skips_epochs_ = true;
    }
  }

  void on_row(const tune::Metrics& row) {
    skips_epochs_ = std::exchange(blank_at_s_, {}) || skips_epochs_;
    row_epoch_ = row.contains("epoch") ? row.at("epoch") : HUGE_VAL;
    ++row_count_;
  }

  /// For a run that has ended: when it gave its last blank, if that stands for NaN.
  [[nodiscard]] std::optional<double> diverged_at_s() const {
    return skips_epochs_ || row_count_ == 0 ? std::nullopt : blank_at_s_;
  }

 private:
  std::optional<double> blank_at_s_;  ///< In a later epoch than the last row's.
  bool skips_epochs_ = false;
  std::size_t row_count_ = 0;
  double row_epoch_ = HUGE_VAL;
};

}  // namespace tuned::command
