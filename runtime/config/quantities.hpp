// Parses amounts as people type them. Each parser returns nothing unless the whole text fits.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tuned::config {

[[nodiscard]] std::string lowered(std::string_view text);
/// Finite, such as `0.5`, `1e-5` or `1_000`.
[[nodiscard]] std::optional<double> parse_real(std::string_view text);
/// Also `1e3` or `10.0`.
[[nodiscard]] std::optional<std::int64_t> parse_integer(std::string_view text);
/// In bytes, such as `512M`, `2G`, `2GB` or `1.5 GiB`, all in powers of 1024.
[[nodiscard]] std::optional<std::uint64_t> parse_size(std::string_view text);
/// In seconds, such as `90`, `90s`, `1h30m`, `2 days` or `01:30:00`.
[[nodiscard]] std::optional<double> parse_duration(std::string_view text);

}  // namespace tuned::config
