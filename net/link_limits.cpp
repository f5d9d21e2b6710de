#include "net/link_limits.hpp"

#include <algorithm>
#include <stdexcept>

#include "net/limit.hpp"

namespace tuned::net {
namespace {

constexpr Limit backlog_mib_limit{"TUNED_MAX_BACKLOG_MIB", max_backlog_bytes >> 20U, 1'000'000};
constexpr std::size_t wrapping_bytes = max_frame_bytes - (call_mib_limit.usual << 20U);

std::size_t bytes_of(const Limit& limit) { return limit.read().value_or(limit.usual) << 20U; }

}  // namespace

void check_link_settings() {
  for (const Limit& limit : {call_mib_limit, backlog_mib_limit}) {
    if (!limit.read()) throw std::runtime_error(limit.fault());
  }
}

std::size_t frame_limit() {
  return std::max(max_frame_bytes, bytes_of(call_mib_limit) + wrapping_bytes);
}

std::size_t backlog_limit() {
  // Read once: getenv() on a link's thread would race with the program's own setenv().
  static const std::size_t limit = bytes_of(backlog_mib_limit);
  return limit;
}

std::string reason::frame_too_long(std::size_t bytes) {
  return "a frame of " + std::to_string(bytes) + " bytes is over the limit of " +
         std::to_string(frame_limit()) + ", which follows " + call_mib_limit.variable;
}

std::string reason::backlog_over(std::size_t limit) {
  std::string why =
      "more than " + std::to_string(limit >> 20U) + " MiB piled up unread on the link";
  if (limit == backlog_limit()) why.append(", the limit of ").append(backlog_mib_limit.variable);
  return why;
}

}  // namespace tuned::net
