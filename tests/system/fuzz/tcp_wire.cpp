// The messages that a Listener gets over TCP, from a peer whose key it admits. All inputs share one
// connection on loopback, since a new one for each would use up the machine's ports.
#include <optional>

#include "net/connect/listener.hpp"
#include "net/tcp/tcp_socket.hpp"
#include "net/wire.hpp"
#include "tests/net/raw_dialler.hpp"
#include "tests/system/fuzz/target.hpp"

namespace tuned::fuzz {
namespace {

using namespace net;

/// The frames in the body of a message of several. Unset where they do not fill it.
std::optional<std::vector<std::string>> split(std::string_view body) {
  std::vector<std::string> frames;
  for (std::size_t at = 0; at < body.size(); at += word_bytes + frames.back().size()) {
    if (body.size() - at < word_bytes) return std::nullopt;
    const std::size_t size = first_word(body.substr(at));
    if (frames.emplace_back(body.substr(at + word_bytes, size)).size() < size) return std::nullopt;
  }
  return frames;
}

/// What comes of the messages up to the end of one link.
struct Course {
  bool has_link = false;
  std::vector<std::string> frames;
  std::optional<std::string> ending;
  std::vector<std::string> byes;  ///< That the peer gets.

  bool operator==(const Course&) const = default;

  void expect(std::string_view message, bool has_two_parts) {
    const auto several = split(message.starts_with('S') ? message.substr(1) : "");
    const bool is_garbled = message.empty() || has_two_parts || !several;
    const Kind kind = is_garbled ? Kind::bye : Kind{message.front()};
    const std::string_view body = is_garbled ? reason::garbled : message.substr(1);
    if (has_link && kind == Kind::frame) frames.emplace_back(body);
    if (has_link && kind == Kind::frames && several) {
      frames.insert(frames.end(), several->begin(), several->end());
    }
    if (has_link && kind == Kind::bye) {
      ending = body;
      byes.emplace_back(reason::peer_closed);
    }
    if (has_link || kind != Kind::hello) return;
    if (body.size() < word_bytes) {
      byes.emplace_back(reason::garbled);
    } else if (first_word(body) != protocol_version) {
      byes.push_back(reason::other_version(first_word(body)));
    } else {
      has_link = true;
    }
  }
};

struct Connection {
  void take(const std::shared_ptr<Link>& link) {
    require(!std::exchange(seen.has_link, true), "a peer has one link at a time");
    link->start(
        {.on_frame = [this](Frame frame) { seen.frames.emplace_back(frame.bytes); },
         .on_close = [this](const net::CloseReason& reason) { seen.ending = reason.text; }});
  }

  Course seen;
  Loop loop;
  Listener listener{loop,
                    {.keys = KeyPair::generate(),
                     .local = false,
                     .listen = "127.0.0.1:0",
                     .admit = [](const Key& /*key*/) { return true; },
                     .on_link = [this](const auto& link, const Key& /*key*/) { take(link); }}};
  RawDialler peer{listener.endpoint(), KeyPair::generate()};
};

std::string good_hello() { return 'H' + word_text(protocol_version); }

void check(std::string_view bytes) {
  static Connection connection;
  Course expected;
  const auto send = [&expected](std::string_view message, bool has_two_parts) {
    if (has_two_parts) connection.peer.send_part("first");
    connection.peer.send(message);
    expected.expect(message, has_two_parts);
  };
  for (Input input(bytes); !input.empty() && !expected.ending;) {
    const std::string_view message = input.text();
    send(message, message.ends_with('+'));
  }
  if (!expected.has_link) send(good_hello(), false);
  if (!expected.ending) send("Bdone", false);

  Course& seen = connection.seen = {};
  while (!seen.ending) connection.loop.run_once();
  connection.loop.run_once(Loop::Clock::duration::zero());  // Now it forgets the peer.
  while (seen.byes.size() < expected.byes.size()) seen.byes.push_back(connection.peer.await_bye());
  require(seen == expected, "a link has the frames between a good hello and its end, and no more");
}

}  // namespace

Target tcp_wire() {
  const std::string hello = counted(good_hello());
  return {"tcp_wire",
          check,
          {hello + counted("Fone") + counted("-") + counted("F") + counted("Bwhy"),
           counted("Fearly") + counted('H' + word_text(7)) + counted("H1") + hello + counted(""),
           hello + counted('S' + word_text(3) + "one" + word_text(0)) + counted('S' + word_text(1)),
           hello + counted("?") + hello + counted("Ftwo parts+")}};
}

}  // namespace tuned::fuzz
