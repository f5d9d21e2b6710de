#pragma once

#include <cstdint>
#include <tuned/tune/space.hpp>
#include <vector>

namespace tuned::tune::detail {

/// A product that stays at the largest number where it would overflow.
[[nodiscard]] std::uint64_t saturated_product(std::uint64_t left, std::uint64_t right);

/// Numbers the combinations of some of a space's countable domains. The numbering follows the
/// names, so that it holds when an experiment continues with its space in another order.
///
/// Those that are forbidden are left out, as are those that differ only in parameters that do not
/// apply. To find them takes a pass over all, so past max_sifted it is not done.
class Combinations {
 public:
  static constexpr std::uint64_t max_sifted = 200'000;
  /// For sweeps, and grids with `forbid`, as no other point can replace one of theirs.
  static constexpr std::uint64_t max_sifted_grid = 10'000'000;

  // These throw `invalid_argument` where all combinations are forbidden.

  [[nodiscard]] static Combinations of_grids(const Space& space);
  /// Of every domain that has a size and is not a grid, with no value of a choice twice.
  [[nodiscard]] static Combinations of_countables(const Space& space);
  /// Of both kinds.
  [[nodiscard]] static Combinations of_sweep(const Space& space);

  /// At least 1.
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] std::size_t num_domains() const { return domains_.size(); }
  /// `index` wraps around. It has a value for each domain, whether that applies or not.
  [[nodiscard]] Params at(std::uint64_t index) const;

 private:
  Combinations(const Space& space, std::vector<Space::Entry> domains, std::uint64_t most_sifted);

  void sift(const Space& space);

  std::vector<Space::Entry> domains_;
  std::uint64_t size_ = 1;
  std::vector<std::uint64_t> kept_;  ///< Empty for all.
};

/// Equal for equal values only.
[[nodiscard]] std::string key_of(const Value& value);
[[nodiscard]] std::string key_of(const Params& params);

}  // namespace tuned::tune::detail
