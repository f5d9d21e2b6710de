#pragma once

#include <cstdint>
#include <tuned/tune/space.hpp>
#include <vector>

namespace tuned::tune::detail {

/// A product that stays at the largest number where it would overflow.
[[nodiscard]] std::uint64_t saturated_product(std::uint64_t left, std::uint64_t right);

/// Numbers the combinations of some of a space's countable domains. The numbering follows the
/// names, so that it holds when an experiment continues with its space in another order.
class Combinations {
 public:
  [[nodiscard]] static Combinations of_grids(const Space& space);
  /// Of every domain that has a size and is not a grid, with no value of a choice twice.
  [[nodiscard]] static Combinations of_countables(const Space& space);

  /// At least 1.
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] std::size_t num_domains() const { return domains_.size(); }
  /// `index` wraps around.
  [[nodiscard]] Params at(std::uint64_t index) const;

 private:
  explicit Combinations(std::vector<Space::Entry> domains);

  std::vector<Space::Entry> domains_;
  std::uint64_t size_ = 1;
};

/// Equal for equal values only.
[[nodiscard]] std::string key_of(const Value& value);

}  // namespace tuned::tune::detail
