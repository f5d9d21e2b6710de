#pragma once

#include <cstddef>
#include <optional>
#include <tuned/tune/params.hpp>

#include "tune/program/output/text/documents.hpp"

namespace tuned::program {

/// JavaScript and pandas write NaN as a blank. Tells a run that has diverged in this way from one
/// that has a value only in some epochs.
class Blanks {
 public:
  /// Call before the entry is read.
  void on_entry(const Entry& entry, const std::string& metric, double time_s);
  /// `is_later` says that it has an iteration of its own, after the last row's.
  void on_blank(bool is_later, double time_s);
  /// `blanks_before` counts those that only the first row has shown to be on the source's lines.
  void on_row(const tune::Metrics& row, std::size_t blanks_before);
  /// For a run that has ended: the time of its last blank, if an evaluation was overdue by then.
  [[nodiscard]] std::optional<double> diverged_at_s() const;

 private:
  [[nodiscard]] bool is_later(const Entry& entry) const;

  std::size_t gap_ = 0;          ///< The blanks since the last row.
  std::size_t later_count_ = 0;  ///< Those of them in a later iteration than that row's.
  double blank_at_s_ = 0;
  std::size_t first_gap_ = 0;    ///< Before the first row.
  std::size_t longest_gap_ = 0;  ///< Between two rows.
  std::size_t next_gap_ = 0;
  bool gaps_grow_ = true;
  std::size_t row_count_ = 0;
  tune::Metrics row_;  ///< The last row.
  std::string tags_;   ///< Of the last entry with a value.
};

}  // namespace tuned::program
