#pragma once

#include <climits>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <tuned/tune/space.hpp>

namespace tuned::tune::detail {

/// Throws `limit_exceeded` for more parameters than TUNED_MAX_PARAMETERS allows.
void check_num_parameters(std::size_t count);

/// What is wrong, and with which parameter or first point; with neither, it is in `forbid`.
struct SpaceFault {
  std::optional<std::string> parameter{};
  std::optional<std::size_t> first_point{};
  std::string text{};
};

[[nodiscard]] std::optional<SpaceFault> find_fault(const Space& space);
/// Throws where there is such a fault, or too many parameters.
void check_space(const Space& space);

/// Refuses a setting of the searcher or scheduler `owner` that is outside its range.
void check_setting(std::string_view owner, std::string_view name, double value, double least,
                   double most = INT_MAX);

}  // namespace tuned::tune::detail
