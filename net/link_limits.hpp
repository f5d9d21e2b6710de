// The bounds of link.hpp, as the environment sets them.
#pragma once

#include <cstddef>
#include <string>

#include "net/link.hpp"

namespace tuned::net {

/// Throws runtime_error, in words for a user, where a limit's variable is invalid. The functions
/// below use the default in that case.
void check_link_settings();

/// max_frame_bytes, or more where calls may be larger than usual.
[[nodiscard]] std::size_t frame_limit();
[[nodiscard]] inline bool is_too_long(std::size_t frame_bytes) {
  return frame_bytes > max_frame_bytes && frame_bytes > frame_limit();
}

/// A link ends when a frame is sent while more than this waits to be written.
[[nodiscard]] std::size_t backlog_limit();

namespace reason {
[[nodiscard]] std::string frame_too_long(std::size_t bytes);
[[nodiscard]] std::string backlog_over(std::size_t limit);
}  // namespace reason

}  // namespace tuned::net
