#pragma once

#include <string>
#include <string_view>

namespace tuned::tune::detail {

/// A web page that needs no network. `script` runs last, with all of report/web at hand and with
/// `json` in the constant `data`. That may hold any text; the script must be our own.
[[nodiscard]] std::string page(std::string_view json, std::string_view script);

}  // namespace tuned::tune::detail
