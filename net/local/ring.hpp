#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "net/fd.hpp"

namespace tuned::net {

/// One end of a stream of bytes in shared memory. Bytes show only once they are written whole.
/// Each end keeps its own position, so whatever the other writes there can only garble the stream.
class Ring {
 public:
  static constexpr std::size_t capacity = std::size_t{128} << 10U;
  struct Cursors;

  Ring(Cursors* cursors, char* bytes) : cursors_(cursors), bytes_(bytes) {}

  // The writer's.
  /// Gives how many bytes of the two found room.
  std::size_t write(std::string_view head, std::string_view body);
  /// True once for each time that the reader has asked for a bell.
  [[nodiscard]] bool owes_bell();
  /// Write again afterwards, since the reader may have made room just before.
  void ask_for_room();
  /// After that, for any thread: sleeps until the reader has made some, or for `limit`.
  void await_room(std::chrono::milliseconds limit) const;

  // The reader's.
  [[nodiscard]] std::size_t unread() const;
  /// Whether the writer's position is one that it cannot have come to.
  [[nodiscard]] bool is_garbled() const;
  [[nodiscard]] std::uint64_t position() const { return position_; }
  std::size_t read(std::span<char> room);
  /// True once for each time that the writer has asked for room. Ends its await_room().
  [[nodiscard]] bool owes_room();
  /// Look at unread() afterwards, since the writer may have written just before.
  void want_bell(bool is_wanted);

 private:
  void copy_in(std::string_view part);

  Cursors* cursors_;
  char* bytes_;
  std::uint64_t position_ = 0;
  std::uint64_t read_by_peer_ = 0;  ///< As last seen: looking costs a miss in the cache.
};

/// A Ring for each direction, in one mapping that a forked child does not get.
class Rings {
 public:
  /// Sets `memory` to what the peer needs. Null where the system refuses.
  [[nodiscard]] static std::unique_ptr<Rings> make(Fd& memory);
  /// The peer's ends. Null unless `memory` is such that no one can take it away.
  [[nodiscard]] static std::unique_ptr<Rings> join(const Fd& memory);

  Rings(char* mapping, bool is_maker);
  Rings(const Rings&) = delete;
  Rings& operator=(const Rings&) = delete;
  ~Rings();

  /// True in a forked child, which must touch neither ring.
  [[nodiscard]] bool is_inherited() const;

  Ring in;
  Ring out;

 private:
  char* mapping_;
  unsigned forks_;
};

}  // namespace tuned::net
