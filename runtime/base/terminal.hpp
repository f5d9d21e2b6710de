// What forwarded output and a live table must know of each other to share a terminal.
#pragma once

#include <unistd.h>

#include <atomic>
#include <string_view>

namespace tuned::runtime {

constexpr std::string_view erase_below = "\x1b[J";

/// Set by whoever keeps a table drawn below the cursor.
[[nodiscard]] inline std::atomic<bool>& table_is_up() {
  static std::atomic<bool> is_up = false;
  return is_up;
}

/// What must precede text for `fd`, so that it does not mix with the table.
[[nodiscard]] inline std::string_view room_for_text(int fd) {
  return table_is_up() && ::isatty(fd) == 1 ? erase_below : std::string_view();
}

}  // namespace tuned::runtime
