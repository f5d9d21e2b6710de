#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tune/search/model/history.hpp"
#include "tune/space/draws.hpp"

namespace tuned::tune::detail {

/// Predicts where trials fail, with extremely randomized trees (Geurts et al., 2006).
class CrashMap {
 public:
  /// It finds no risk where all or none have failed, or where failures follow no pattern.
  CrashMap(const Encoding& encoding, std::span<const Sample> samples, Draws draws);

  /// The share of trees that expect a failure there.
  [[nodiscard]] double risk(const Point& point) const;
  /// How much risk is worth taking: less after recent failures.
  [[nodiscard]] double tolerance() const { return 0.35 / ((1.0 + recent_) * (1 + recent_)); }
  /// Whether failures with a pattern have been frequent of late.
  [[nodiscard]] bool is_pressing() const { return !trees_.empty() && recent_ > 1; }

 private:
  struct Node {
    std::size_t axis = 0;  ///< One past the last axis stands for `slant_`.
    double threshold = 0;
    std::size_t first_child = 0;  ///< 0 in a leaf.
    double risk = 0;
    bool is_due_for_a_retry = false;  ///< Its failures are too few and too old to count.
  };
  using Tree = std::vector<Node>;

  [[nodiscard]] double coordinate(const Point& point, std::size_t axis) const;
  [[nodiscard]] bool is_categorical(std::size_t axis) const;
  [[nodiscard]] bool goes_left(const Node& node, const Point& point) const;
  [[nodiscard]] std::size_t leaf_of(const Tree& tree, const Point& point) const;
  [[nodiscard]] bool is_due_for_a_retry(std::span<const Sample> samples) const;
  void keep_a_margin(std::span<const Sample> samples);
  void grow(Tree& tree, std::size_t at, std::span<Sample> samples, Draws& draws) const;

  const Encoding& encoding_;
  std::vector<double> slant_;  ///< The direction in which failures lie, for edges across the axes.
  double safe_slant_ = INFINITY;  ///< How far along it points may lie.
  std::vector<Tree> trees_;
  double first_wait_ = 0;  ///< In trials.
  int newest_id_ = 0;
  int recent_ = 0;  ///< The number of recent failures.
};

}  // namespace tuned::tune::detail
