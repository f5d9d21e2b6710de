#pragma once

#include <string_view>

namespace tuned::runtime {

/// Whether it has the form of the ids of scopes, actors, groups and nodes: 32 hexadecimal digits.
[[nodiscard]] constexpr bool is_id(std::string_view text) {
  return text.size() == 32 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace tuned::runtime
