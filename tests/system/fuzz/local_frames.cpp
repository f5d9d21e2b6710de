// The frames of a Unix socket and of a ring.
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>

#include "net/link_limits.hpp"
#include "net/local/framing.hpp"
#include "net/local/inbox.hpp"
#include "net/local/outbox.hpp"
#include "net/wire.hpp"
#include "tests/system/fuzz/target.hpp"

namespace tuned::fuzz {
namespace {

using namespace net;

struct Stream {
  std::vector<std::pair<std::string, bool>> frames;  ///< With whether each has a descriptor.
  std::string ending{reason::peer_closed};

  bool operator==(const Stream&) const = default;
};

/// A socket, and an Inbox at its other end.
class Reception {
 public:
  Reception() {
    std::array<int, 2> fds{};
    require(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds.data()) == 0,
            "it has sockets");
    near_ = Fd(fds[0]);
    far_ = Fd(fds[1]);
  }

  [[nodiscard]] int socket() const { return near_.get(); }

  void read_all() {
    int unread = 0;
    while (!inbox_.ending() && ::ioctl(far_.get(), FIONREAD, &unread) == 0 && unread > 0) read();
  }

  Stream finish() {
    near_ = {};
    while (!inbox_.ending()) read();
    stream_.ending = inbox_.ending().value_or("");
    return stream_;
  }

 private:
  void read() {
    inbox_.fill(far_.get());
    while (const auto frame = inbox_.next()) {
      stream_.frames.emplace_back(frame->bytes, static_cast<bool>(frame->fd));
    }
  }

  Fd near_, far_;
  Inbox inbox_;
  Stream stream_;
};

Stream by_the_book(Input input) {
  Stream stream;
  while (input.rest().size() >= word_bytes) {
    const std::uint32_t header = first_word(input.take(word_bytes));
    const std::size_t size = header & length_mask;
    if (size > max_frame_bytes) return {stream.frames, reason::frame_too_long(size)};
    if (size > input.rest().size()) break;
    if ((header & is_signal) == is_signal) {
      if (size != 1) return {stream.frames, std::string(reason::garbled)};
    } else if ((header & is_refusal) != 0) {
      return {stream.frames, std::string(input.take(size))};
    }
    stream.frames.emplace_back(input.take(size), false);
  }
  return stream;
}

void check_any_bytes(Input input) {
  const std::size_t piece_bytes = 1 + input.byte();
  const Stream expected = by_the_book(input);
  Reception reception;
  while (!input.empty()) {
    const std::string_view piece = input.take(piece_bytes);
    // Fails only where the Inbox has ended, and has left the socket to fill up.
    ::send(reception.socket(), piece.data(), piece.size(), MSG_DONTWAIT);
    reception.read_all();
  }
  require(reception.finish() == expected, "frames are the same wherever the stream is cut");
}

void check_round_trip(Input input) {
  static const Fd passed(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  Reception reception;
  Outbox outbox;
  Stream sent;
  while (!input.empty() && sent.frames.size() < 16) {
    const std::size_t manner = input.byte();
    std::string frame(input.text());
    if (manner % 16 == 15) frame.insert(0, frame.size() * 1024, 'x');  // Past the buffers' sizes.
    const bool has_fd = manner % 3 == 0;
    if (manner % 3 == 1) {
      outbox.keep(frame);
    } else {
      require(outbox.send(reception.socket(), frame, has_fd ? passed.get() : -1) == 0, "it sends");
    }
    sent.frames.emplace_back(std::move(frame), has_fd);
    if (manner >= 128) reception.read_all();
  }
  for (; !outbox.empty(); reception.read_all()) {
    require(outbox.flush(reception.socket()) == 0, "it sends its backlog");
  }
  require(outbox.fds() == 0, "no descriptor is counted once it is sent");
  require(reception.finish() == sent, "frames arrive as they were sent, each with its descriptor");
}

void check_rings(Input input) {
  static Fd memory;
  static const std::unique_ptr<Rings> near = Rings::make(memory);
  static const std::unique_ptr<Rings> far = Rings::join(memory);
  Outbox outbox;
  Inbox inbox;
  std::vector<std::string> sent;
  std::vector<std::string> received;
  const auto read = [&] {
    inbox.fill(far->in);
    while (const auto frame = inbox.next()) received.emplace_back(frame->bytes);
  };
  while (!input.empty() && sent.size() < 16) {
    const std::size_t manner = input.byte();
    std::string& frame = sent.emplace_back(input.text());
    if (manner % 16 == 15) frame.insert(0, frame.size() * 1024, 'x');
    require(outbox.send(&near->out, frame, -1) == 0, "it writes to a ring");
    if (manner >= 128) read();
  }
  for (; !outbox.empty() || far->in.unread() > 0; read()) std::ignore = outbox.flush(&near->out);
  require(received == sent, "frames pass a ring as they were sent, wherever it wraps");
}

void check(std::string_view input) {
  check_rings(Input(input));
  check_any_bytes(Input(input));
  check_round_trip(Input(input));
}

}  // namespace

Target local_frames() {
  const std::string two = word_text(2) + "ok" + word_text(carries_fd | 3U) + "one" + word_text(0);
  return {
      "local_frames",
      check,
      {"\x02" + two + word_text(is_refusal | 2U) + "no",
       "\x08" + two + word_text(max_frame_bytes + 1),
       "\x0f" + counted(std::string(250, 'a')) + "\x03" + counted("b") + "\x82" + counted("c")}};
}

}  // namespace tuned::fuzz
