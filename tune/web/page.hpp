#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace tuned::tune::detail {

class Record;

/// A web page that needs no network. `script` runs last, after all of tune/web/assets, with `json`
/// in the constant `data`. `json` may hold any text; the script must be our own.
[[nodiscard]] std::string page(std::string_view json, std::string_view script);

void write_report(Record& record, const std::filesystem::path& dir,
                  const std::filesystem::path& file);

}  // namespace tuned::tune::detail
