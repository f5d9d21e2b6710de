// RE2's view of a text is its own class, or Abseil's, which on Debian 13 does not convert to or
// from the standard one.
#pragma once

#include <re2/re2.h>

#include <string_view>

namespace tuned::program {

[[nodiscard]] inline re2::StringPiece as_piece(std::string_view text) {
  return {text.data(), text.size()};
}

[[nodiscard]] inline std::string_view as_view(re2::StringPiece text) {
  return {text.data(), text.size()};
}

}  // namespace tuned::program
