#pragma once

#include <cstdint>
#include <tuned/tune/space.hpp>
#include <vector>

namespace tuned::tune::detail {

/// The random numbers of one trial. They depend on the seed and the trial's id alone, and on no
/// standard library, so an experiment that is continued draws what an unbroken one would.
class Draws {
 public:
  Draws(std::uint64_t seed, int trial_id)
      : state_(mix(mix(seed) + static_cast<std::uint64_t>(trial_id))) {}

  [[nodiscard]] std::uint64_t bits() { return mix(state_ += 0x9e3779b97f4a7c15U); }
  /// In [0, 1).
  [[nodiscard]] double unit() { return static_cast<double>(bits() >> 11U) * 0x1p-53; }
  [[nodiscard]] Params point(const Space& space) {
    std::vector<double> units(space.size());
    for (double& each : units) each = unit();
    return space.from_unit(units);
  }

 private:
  /// SplitMix64, which unlike the standard engines costs nothing to seed.
  static std::uint64_t mix(std::uint64_t bits) {
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31U);
  }

  std::uint64_t state_;
};

}  // namespace tuned::tune::detail
