// On a Unix socket, each frame follows one word that holds its length and these flags.
#pragma once

#include <cstdint>

#include "net/link.hpp"

namespace tuned::net {

constexpr std::uint32_t carries_fd = 1U << 31U;
/// The frame is the reason for which the listener ends the link.
constexpr std::uint32_t is_refusal = 1U << 30U;
constexpr std::uint32_t length_mask = is_refusal - 1;
static_assert(max_frame_bytes <= length_mask);

}  // namespace tuned::net
