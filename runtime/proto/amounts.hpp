#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuned/resources.hpp>

namespace tuned::proto {
class Amounts;
}

namespace tuned::runtime {

/// Resources in fixed point, so that fractions add up exactly.
struct Amounts {
  static constexpr std::int64_t one = 10'000;

  std::int64_t cpus = 0;
  std::int64_t gpus = 0;
  std::int64_t memory_bytes = 0;
  std::map<std::string, std::int64_t> custom;

  Amounts& operator+=(const Amounts& other);
  Amounts& operator-=(const Amounts& other);
  bool operator==(const Amounts& other) const = default;
};

/// Throws `invalid_argument` for an amount that is negative, not finite, or too small or large.
[[nodiscard]] Amounts to_amounts(const Resources& resources, double default_cpus);
[[nodiscard]] Resources to_resources(const Amounts& amounts);
/// Whether to_amounts() could have given it.
[[nodiscard]] bool is_valid(const Amounts& amounts);
/// Such as "2 CPUs, 0.5 GPUs and 1 GiB of memory", of those kinds that `asked` has.
[[nodiscard]] std::string describe(const Amounts& amounts, const Amounts& asked);

[[nodiscard]] proto::Amounts to_proto(const Amounts& amounts);
[[nodiscard]] Amounts from_proto(const proto::Amounts& amounts);

}  // namespace tuned::runtime
