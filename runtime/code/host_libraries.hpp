#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace tuned::runtime {

/// Whether the file `name` is part of the C library or of a GPU driver. Those fit only their own
/// loader and kernel, so they never travel.
[[nodiscard]] bool is_host_library(std::string_view name);

/// Whether `file` lies where packages put libraries, so that a node may have an identical copy.
[[nodiscard]] bool is_system_path(const std::filesystem::path& file);

/// The name under which any host finds the function of a host library at `address`, or nothing.
[[nodiscard]] std::string host_symbol(std::uintptr_t address);

}  // namespace tuned::runtime
