// What the two ends of a relayed link send each other, and how much of it may be under way.
#pragma once

#include <cstddef>

namespace tuned::net {

/// The first byte of each piece.
enum class PieceKind : char {
  part = 'P',     ///< Of a frame that goes on.
  last = 'L',     ///< A frame's end, or all of it.
  credit = 'C',   ///< A word: the cost of the pieces that have been read since the last credit.
  refusal = 'R',  ///< From the relay, which ends the call for its user's bound: the reason.
};

/// With its first byte.
constexpr std::size_t max_piece_bytes = std::size_t{256} << 10U;
/// The cost of the pieces that an end may have sent without credit.
constexpr std::size_t relay_window_bytes = std::size_t{8} << 20U;

/// More than the memory that a piece takes in any queue, even if it is empty.
[[nodiscard]] constexpr std::size_t cost_of_piece(std::size_t bytes) { return bytes + 256; }

}  // namespace tuned::net
