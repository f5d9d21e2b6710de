// What the two ends of a relayed link send each other, and how much may be in flight.
#pragma once

#include <cstddef>

namespace tuned::net {

/// The first byte of each piece.
enum class PieceKind : char {
  part = 'P',     ///< Part of a frame; more follows.
  last = 'L',     ///< A frame's end, or all of it.
  credit = 'C',   ///< A word: the cost of the pieces that have been read since the last credit.
  refusal = 'R',  ///< The relay's reason for ending the link: its user is over their quota.
};

/// Including the PieceKind byte.
constexpr std::size_t max_piece_bytes = std::size_t{256} << 10U;
/// The flow-control window: the total cost_of_piece() that an end may send without credit.
constexpr std::size_t relay_window_bytes = std::size_t{8} << 20U;

/// An upper bound on the memory that a piece takes in any queue, even an empty piece.
[[nodiscard]] constexpr std::size_t cost_of_piece(std::size_t bytes) { return bytes + 256; }

}  // namespace tuned::net
