#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "net/fd.hpp"

namespace tuned::net {

/// One end of a byte stream in shared memory: a ring buffer with one writer and one reader. Each
/// end keeps its own position, so a faulty peer can only garble the bytes.
class Ring {
 public:
  static constexpr std::size_t capacity = std::size_t{128} << 10U;
  struct Cursors;

  Ring(Cursors* cursors, char* bytes) : cursors_(cursors), bytes_(bytes) {}

  // For the writer.
  /// Writes as much of `head` and `body` as fits, and returns that byte count.
  std::size_t write(std::string_view head, std::string_view body);
  /// Whether the reader has asked to be woken by Signal::wake_up. Clears that request.
  [[nodiscard]] bool owes_wake_up();
  /// Asks the reader for a wake-up. Write again afterwards: it may have made room just before.
  void ask_for_room();
  /// After ask_for_room(), on any thread: sleeps until the reader makes room, or for `limit`.
  void await_room(std::chrono::milliseconds limit) const;

  // For the reader.
  [[nodiscard]] std::size_t unread() const;
  /// Whether the writer's position is impossible: more than `capacity` ahead.
  [[nodiscard]] bool is_garbled() const;
  [[nodiscard]] std::uint64_t position() const { return position_; }
  std::size_t read(std::span<char> room);
  /// Whether the writer has asked for room. Clears that request, and ends its await_room().
  [[nodiscard]] bool owes_room();
  /// Asks the writer for a wake-up. Check unread() afterwards: it may have written just before.
  void request_wake_up(bool is_wanted);

 private:
  void copy_in(std::string_view part);

  Cursors* cursors_;
  char* bytes_;
  std::uint64_t position_ = 0;
  std::uint64_t read_by_peer_ = 0;  ///< Cached, since reading the cursor costs a cache miss.
};

/// A Ring for each direction, in one mapping that a forked child does not get.
class Rings {
 public:
  /// Creates the mapping, and sets `memory` to its descriptor, for the peer. Null on failure.
  [[nodiscard]] static std::unique_ptr<Rings> make(Fd& memory);
  /// Maps the peer's rings. Null unless `memory` has the right size and cannot shrink.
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
