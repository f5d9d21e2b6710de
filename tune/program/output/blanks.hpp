#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <tuned/tune/params.hpp>
#include <utility>

#include "tune/program/output/text/documents.hpp"

namespace tuned::program {

/// JavaScript and pandas write NaN as a blank. Tells a run that has diverged in this way from one
/// that has a value only in some epochs. A loss that ends in NaN is judged as the blanks are.
class Blanks {
 public:
  /// Call before the entry is read.
  void on_entry(const Entry& entry, const std::string& metric, double time_s);
  /// Call before the row of the same line.
  void on_pairs(const std::vector<Pair>& pairs, double time_s);
  /// `is_later` says that it has an iteration of its own, after the last row's.
  void on_blank(bool is_later, double time_s);
  /// `blanks_before` counts those that only the first row has shown to be on the source's lines.
  void on_row(const tune::Metrics& row, std::size_t blanks_before);
  /// For a run that has ended: when it diverged, if it did so after its last row.
  [[nodiscard]] std::optional<double> diverged_at_s() const;

 private:
  struct Loss {
    bool was_finite = false;
    std::size_t nans = 0;       ///< Since its last number and the last row.
    std::size_t most_nans = 0;  ///< That the run has outlived, so that as many mean nothing.
    double nan_since_s = 0;

    void recover() { most_nans = std::max(most_nans, std::exchange(nans, 0)); }
  };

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
  std::map<std::string, Loss> losses_;
};

}  // namespace tuned::program
