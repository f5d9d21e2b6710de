#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "net/link.hpp"
#include "net/local/ring.hpp"

namespace tuned::net {

/// Reads a Unix socket or a Ring without waiting, and cuts what arrives into frames.
class Inbox {
 public:
  /// Reads one buffer of small frames, or what there is of one large frame.
  void fill(int socket);
  void fill(Ring& ring);
  /// The next whole frame, valid until the next call.
  [[nodiscard]] std::optional<Frame> next();
  /// Whether the last frame from next() is a Signal.
  [[nodiscard]] bool gave_signal() const { return gave_signal_; }
  [[nodiscard]] std::size_t bytes() const { return end_ - begin_; }
  /// Why no more frames will come. Final once next() has returned nothing.
  [[nodiscard]] const std::optional<std::string>& ending() const { return ending_; }

 private:
  struct Free {
    void operator()(char* memory) const { std::free(memory); }
  };

  [[nodiscard]] std::string_view unread() const { return {buffer_.get() + begin_, end_ - begin_}; }
  /// The size of the first unread frame with its header, as far as is known.
  [[nodiscard]] std::size_t awaited_bytes() const;
  bool resize(std::size_t capacity);
  template <class Source>
  void fill_from(Source& source);
  bool read_once(int socket);
  bool read_once(Ring& ring);
  void tidy();

  /// Grown with realloc, which neither clears nor copies large blocks.
  std::unique_ptr<char, Free> buffer_;
  std::size_t capacity_ = 0;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::vector<Fd> fds_;
  bool gave_signal_ = false;
  std::optional<std::string> ending_;
};

}  // namespace tuned::net
