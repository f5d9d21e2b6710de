// The first bytes on a Listener's Unix socket. Nobody finds a proof by chance, so the input says
// how a good greeting is changed.
#include "net/local/hello.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "net/connect/listener.hpp"
#include "net/local/framing.hpp"
#include "net/wire.hpp"
#include "tests/system/fuzz/target.hpp"

namespace tuned::fuzz {
namespace {

using namespace net;

struct Host {
  Loop loop;
  KeyPair guest = KeyPair::generate();
  int admitted = 0;
  Listener listener{loop,
                    {.keys = KeyPair::generate(),
                     .admit = [this](const Key& key) { return key == guest.public_key; },
                     .on_link = [this](const auto& /*link*/, const Key& /*key*/) { ++admitted; }}};
  std::string greeting =
      word_text(hello_bytes) + make_hello(listener.endpoint(), guest, protocol_version);

  /// All that it says before it closes the socket.
  std::string answer_to(Input sent, std::size_t piece_bytes) {
    const Fd socket = connect_local(listener.endpoint());
    require(static_cast<bool>(socket), "the listener goes on listening");
    for (; !sent.empty(); loop.run_once(Loop::Clock::duration::zero())) {
      const std::string_view piece = sent.take(piece_bytes);
      ::send(socket.get(), piece.data(), piece.size(), MSG_NOSIGNAL);
    }
    ::shutdown(socket.get(), SHUT_WR);
    std::string answer;
    for (std::array<char, 256> block{};; loop.run_once(Loop::Clock::duration::zero())) {
      const ssize_t count = ::recv(socket.get(), block.data(), block.size(), MSG_DONTWAIT);
      if (count == 0 || (count < 0 && errno != EAGAIN)) return answer;
      if (count > 0) answer.append(block.data(), static_cast<std::size_t>(count));
    }
  }
};

std::string refusal(std::string_view why) {
  return word_text(static_cast<std::uint32_t>(why.size()) | is_refusal) + std::string(why);
}

std::string due_answer(const std::string& sent, const std::string& good) {
  if (sent.size() < 2 * word_bytes || sent.starts_with(good)) return {};
  const std::uint32_t version = first_word(sent.substr(word_bytes));
  if (version != protocol_version) return refusal(reason::other_version(version));
  if (first_word(sent) != hello_bytes) return refusal(reason::garbled);
  return sent.size() < good.size() ? "" : refusal(key_refused);
}

void check(std::string_view bytes) {
  static Host host;
  Input input(bytes);
  const std::size_t piece_bytes = 1 + input.byte();
  std::string sent = host.greeting;
  sent.resize(input.byte());
  while (!input.empty() && !sent.empty()) {
    char& changed = sent[input.byte() % sent.size()];
    changed = static_cast<char>(changed ^ static_cast<char>(input.byte()));
  }
  host.admitted = 0;
  require(host.answer_to(Input(sent), piece_bytes) == due_answer(sent, host.greeting),
          "a refusal says what was wrong");
  require(host.admitted == (sent.starts_with(host.greeting) ? 1 : 0),
          "a whole and unchanged greeting is admitted, and no other");
}

}  // namespace

Target hello() {
  return {"hello", check, {"\x7f\x50", "\x03\x60\x04\x03", "\x09\x50\x01\x01", "\x20\x50\x4f\x80"}};
}

}  // namespace tuned::fuzz
