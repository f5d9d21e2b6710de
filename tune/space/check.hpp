#pragma once

#include <cstddef>
#include <string>
#include <tuned/tune/space.hpp>

namespace tuned::tune::detail {

constexpr std::size_t max_parameters = 10'000;

/// Throws, naming the parameter, where a domain or a name makes no sense.
void check_space(const Space& space);

}  // namespace tuned::tune::detail
