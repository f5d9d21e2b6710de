#pragma once

#include <filesystem>
#include <string_view>

namespace tuned::runtime {

/// The path of a helper program that is installed with this library, such as "launcher".
[[nodiscard]] std::filesystem::path own_program(std::string_view name);

}  // namespace tuned::runtime
