// On a Unix socket, each frame follows one word that holds its length and these flags.
#pragma once

#include <cstdint>

#include "net/limit.hpp"
#include "net/link.hpp"

namespace tuned::net {

constexpr std::uint32_t carries_fd = 1U << 31U;
/// The frame is the reason for which the listener ends the link.
constexpr std::uint32_t is_refusal = 1U << 30U;
/// With both flags, the frame is one Signal.
constexpr std::uint32_t is_signal = carries_fd | is_refusal;
constexpr std::uint32_t length_mask = is_refusal - 1;
static_assert(max_frame_bytes + ((call_mib_limit.most - call_mib_limit.usual) << 20U) <=
              length_mask);

/// Control messages about the shared-memory rings. They travel over the socket.
enum class Signal : char {
  offer = 'O',    ///< Carries the memory's descriptor. A peer that cannot map it does not reply.
  moved = 'M',    ///< The sender's further frames are in its ring.
  wake_up = 'B',  ///< Wakes the peer: a ring has new input, or new room.
};

}  // namespace tuned::net
