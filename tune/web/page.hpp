#pragma once

#include <string>
#include <string_view>

namespace tuned::tune::detail {

/// A web page that needs no network. `script` runs last, after all of tune/web/assets, with `json`
/// in the constant `data`. `json` may hold any text; the script must be our own.
[[nodiscard]] std::string page(std::string_view json, std::string_view script);

}  // namespace tuned::tune::detail
