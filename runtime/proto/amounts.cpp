#include "runtime/proto/amounts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <tuned/error.hpp>
#include <vector>

#include "runtime/base/text.hpp"
#include "runtime/proto/control.pb.h"

namespace tuned::runtime {
namespace {

// Sums of thousands of these still fit in 63 bits.
constexpr std::int64_t max_amount = std::int64_t{1} << 50;

double to_real(std::int64_t amount) { return static_cast<double>(amount) / Amounts::one; }

std::int64_t to_fixed(std::string_view name, double amount) {
  const bool is_in_range = amount >= to_real(1) && amount <= to_real(max_amount);  // Not for NaN.
  if (amount != 0 && !is_in_range) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("resources: {} must be 0, or between 0.0001 and 1e11, but is {}.", name,
                            amount));
  }
  // Rounded down, so that three thirds fit in one, but not by the error of a binary fraction.
  return static_cast<std::int64_t>(std::floor(amount * Amounts::one + 1e-4));
}

std::string count(std::int64_t amount, std::string_view noun) {
  return fmt::format("{} {}{}", to_real(amount), noun, amount == Amounts::one ? "" : "s");
}

}  // namespace

Amounts& Amounts::operator+=(const Amounts& other) {
  cpus += other.cpus;
  gpus += other.gpus;
  memory_bytes += other.memory_bytes;
  for (const auto& [name, amount] : other.custom) custom[name] += amount;
  return *this;
}

Amounts& Amounts::operator-=(const Amounts& other) {
  cpus -= other.cpus;
  gpus -= other.gpus;
  memory_bytes -= other.memory_bytes;
  for (const auto& [name, amount] : other.custom) custom[name] -= amount;
  return *this;
}

Amounts to_amounts(const Resources& resources, double default_cpus) {
  if (resources.memory_bytes > max_amount) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("resources: memory_bytes must be at most 1 PiB, but is {}.",
                            resources.memory_bytes));
  }
  Amounts amounts{.cpus = to_fixed("cpus", resources.cpus.value_or(default_cpus)),
                  .gpus = to_fixed("gpus", resources.gpus),
                  .memory_bytes = static_cast<std::int64_t>(resources.memory_bytes)};
  if (amounts.gpus > Amounts::one && amounts.gpus % Amounts::one != 0) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("resources: gpus must be a whole number or a fraction of one GPU, but "
                            "is {}.",
                            resources.gpus));
  }
  for (const auto& [name, amount] : resources.custom) {
    if (name.empty()) {
      throw Error(ErrorCode::invalid_argument, "resources: a custom resource needs a name.");
    }
    if (const std::int64_t fixed = to_fixed(name, amount); fixed > 0) amounts.custom[name] = fixed;
  }
  return amounts;
}

Resources to_resources(const Amounts& amounts) {
  Resources resources{.cpus = to_real(amounts.cpus),
                      .gpus = to_real(amounts.gpus),
                      .memory_bytes = static_cast<std::uint64_t>(amounts.memory_bytes)};
  for (const auto& [name, amount] : amounts.custom) resources.custom[name] = to_real(amount);
  return resources;
}

bool is_valid(const Amounts& amounts) {
  const auto in_range = [](std::int64_t amount) { return amount >= 0 && amount <= max_amount; };
  return in_range(amounts.cpus) && in_range(amounts.gpus) && in_range(amounts.memory_bytes) &&
         (amounts.gpus < Amounts::one || amounts.gpus % Amounts::one == 0) &&
         std::ranges::all_of(amounts.custom, [&](const auto& own) { return in_range(own.second); });
}

std::string describe(const Amounts& amounts, const Amounts& asked) {
  std::vector<std::string> parts;
  if (asked.cpus > 0) parts.push_back(count(amounts.cpus, "CPU"));
  if (asked.gpus > 0) parts.push_back(count(amounts.gpus, "GPU"));
  if (asked.memory_bytes > 0) {
    parts.push_back(describe_bytes(static_cast<std::uint64_t>(amounts.memory_bytes)) +
                    " of memory");
  }
  for (const auto& [name, wanted] : asked.custom) {
    const auto own = amounts.custom.find(name);
    parts.push_back(
        fmt::format("{} of \"{}\"", own == amounts.custom.end() ? 0 : to_real(own->second), name));
  }
  if (parts.empty()) return "no resources";
  std::string text = parts.front();
  for (std::size_t i = 1; i < parts.size(); ++i) {
    text += (i + 1 == parts.size() ? " and " : ", ") + parts[i];
  }
  return text;
}

proto::Amounts to_proto(const Amounts& amounts) {
  proto::Amounts result;
  result.set_cpus(amounts.cpus);
  result.set_gpus(amounts.gpus);
  result.set_memory_bytes(amounts.memory_bytes);
  for (const auto& [name, amount] : amounts.custom) {
    proto::CustomAmount& custom = *result.add_custom();
    custom.set_name(name);
    custom.set_amount(amount);
  }
  return result;
}

Amounts from_proto(const proto::Amounts& amounts) {
  Amounts result{
      .cpus = amounts.cpus(), .gpus = amounts.gpus(), .memory_bytes = amounts.memory_bytes()};
  for (const proto::CustomAmount& custom : amounts.custom()) {
    result.custom[custom.name()] = custom.amount();
  }
  return result;
}

}  // namespace tuned::runtime
