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
  void on_row(const tune::Metrics& row);

  /// Whether the program has shown that it has no value in some epochs.
  [[nodiscard]] bool skips_epochs() const;
  /// For a run that has ended: the time of its last blank, if that blank stands for NaN.
  [[nodiscard]] std::optional<double> diverged_at_s() const {
    return skips_epochs() ? std::nullopt : blank_at_s_;
  }

 private:
  [[nodiscard]] bool is_later(const Entry& entry) const;

  std::optional<double> blank_at_s_;  ///< In a later epoch than the last row's.
  bool starts_with_blanks_ = false;
  bool has_blanks_between_ = false;
  std::size_t row_count_ = 0;
  tune::Metrics row_;  ///< The last row.
  std::string tags_;   ///< Of the last entry with a value.
};

}  // namespace tuned::program
