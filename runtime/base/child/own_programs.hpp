#pragma once

#include <filesystem>
#include <string_view>

namespace tuned::runtime {

/// Where the program `name` lies that comes with this library, such as "launcher".
[[nodiscard]] std::filesystem::path own_program(std::string_view name);

}  // namespace tuned::runtime
