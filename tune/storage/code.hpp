// What trials run, which may change while an experiment continues.
#pragma once

#include <string>
#include <tuned/tune/detail/recipe.hpp>

#include "tune/proto/tune.pb.h"

namespace tuned::tune::detail {

constexpr int code_version_length = 12;

/// From the bytes of the workers' launch. The system's libraries are left out.
[[nodiscard]] proto::Code code_of(const std::string& launch, const Recipe& recipe);
/// The start of a hash of all its parts.
[[nodiscard]] std::string version_of(const proto::Code& code);
/// The first few things in which they differ, in words; nothing where there is none.
[[nodiscard]] std::string difference(const proto::Code& before, const proto::Code& now);

}  // namespace tuned::tune::detail
