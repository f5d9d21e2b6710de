#pragma once

#include <algorithm>
#include <cstdint>
#include <random>
#include <tuned/tune/space.hpp>
#include <vector>

#include "tune/space/bell.hpp"
#include "tune/space/conditions.hpp"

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
  /// Of the standard normal distribution.
  [[nodiscard]] double normal() { return normal_quantile(unit()); }
  /// `limit` is above 0.
  [[nodiscard]] std::size_t below(std::size_t limit) { return bits() % limit; }

  /// With the values of `given`. It may be forbidden.
  [[nodiscard]] Params point(const Space& space, const Params& given) {
    std::vector<Params::Entry> entries;
    entries.reserve(space.size());
    for (const auto& [name, domain] : space) entries.emplace_back(name, domain.from_unit(unit()));
    std::ranges::sort(entries, {}, &Params::Entry::first);
    Params params;
    for (auto& [name, value] : entries) params.set(std::move(name), std::move(value));
    for (const auto& [name, value] : given) params.set(name, value);
    return settled(space, std::move(params));
  }

  /// SplitMix64, which unlike the standard engines costs nothing to seed.
  [[nodiscard]] static std::uint64_t mix(std::uint64_t bits) {
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31U);
  }

 private:
  std::uint64_t state_;
};

/// For a search that was given none.
[[nodiscard]] inline std::uint64_t random_seed() {
  std::random_device device;
  return (std::uint64_t{device()} << 32U) | device();
}

}  // namespace tuned::tune::detail
