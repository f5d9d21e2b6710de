// The pieces and the credit that the two ends of a relayed link exchange.
#include <array>

#include "net/relay/relay_server.hpp"
#include "net/relay/relayed_link.hpp"
#include "net/wire.hpp"
#include "tests/system/fuzz/held_link.hpp"
#include "tests/system/fuzz/target.hpp"

namespace tuned::fuzz {
namespace {

using namespace net;

/// That is slow, so it takes words which few mutations leave whole.
constexpr std::string_view fill_a_window = "a frame that is larger than the window";

struct End {
  explicit End(RelayedLink::Side side)
      : link(std::make_shared<RelayedLink>(loop, side, loop, leg)) {
    link->start({.on_frame = [this](Frame frame) { received.emplace_back(frame.bytes); },
                 .on_close = [this](const net::CloseReason& /*reason*/) { ++endings; }});
    read();
  }
  End(const End&) = delete;
  End& operator=(const End&) = delete;
  ~End() { leg->lose(); }

  void send(std::string frame) {
    link->send(frame, Flush::now);
    sent.push_back(std::move(frame));
  }

  void read() { loop.run_once(Loop::Clock::duration::zero()); }

  void pass_on(std::size_t count, const End& other) const {
    for (; count > 0 && !leg->sent.empty(); --count, leg->sent.pop_front()) {
      other.leg->hear(leg->sent.front());
    }
  }

  /// What the relay would hold now.
  [[nodiscard]] std::size_t cost_under_way() const {
    std::size_t cost = 0;
    for (const std::string& piece : leg->sent) {
      require(piece.size() <= max_piece_bytes, "pieces are small");
      if (PieceKind{piece.at(0)} != PieceKind::credit) cost += cost_of_piece(piece.size());
    }
    return cost;
  }

  std::vector<std::string> sent, received;
  int endings = 0;
  Loop loop;
  const std::shared_ptr<HeldLink> leg = std::make_shared<HeldLink>();
  const std::shared_ptr<Link> link;
};

void check_round_trip(Input input) {
  std::array<End, 2> ends{End(RelayedLink::Side::caller), End(RelayedLink::Side::listener)};
  ends[0].leg->hear(ends[1].sent.emplace_back());  // From the relay.
  if (input.rest().starts_with(fill_a_window)) {
    input.take(fill_a_window.size());
    ends.at(input.byte() % 2).send(std::string(relay_window_bytes + input.byte(), 'w'));
  }
  while (!input.empty()) {
    const std::size_t step = input.byte();
    End& end = ends.at(step % 2);
    if (step / 2 % 3 == 0) {
      end.send(std::string(input.text()));
    } else if (step / 2 % 3 == 1) {
      end.pass_on(input.byte(), ends.at(1 - step % 2));
    } else {
      end.read();
    }
    require(end.cost_under_way() <= relay_window_bytes, "an end keeps to its window");
  }
  do {
    ends[0].pass_on(SIZE_MAX, ends[1]);
    ends[1].pass_on(SIZE_MAX, ends[0]);
    for (End& end : ends) end.read();
  } while (!ends[0].leg->sent.empty() || !ends[1].leg->sent.empty());
  require(ends[0].received == ends[1].sent && ends[1].received == ends[0].sent,
          "frames arrive whole and in order, however late pieces are passed on and read");
  require(ends[0].endings + ends[1].endings == 0, "ends that keep the rules keep their link");
}

void check_any_pieces(Input input) {
  End end(RelayedLink::Side::listener);
  end.send("x");
  std::size_t owed = end.cost_under_way();
  std::vector<std::string> frames{""};  // The last is not whole.
  bool is_garbled = false;
  while (!input.empty()) {
    const std::string_view piece = input.text();
    end.leg->hear(piece);
    if (is_garbled) continue;
    if (piece.starts_with('P') || piece.starts_with('L')) {
      frames.back() += piece.substr(1);
      if (piece.starts_with('L')) frames.emplace_back();
    } else if (piece.starts_with('C') && piece.size() == 5 && first_word(piece.substr(1)) <= owed) {
      owed -= first_word(piece.substr(1));
    } else {
      is_garbled = true;
    }
  }
  end.read();
  frames.pop_back();
  require(end.received == frames && end.endings == (is_garbled ? 1 : 0),
          "a bad piece ends the link once, after the frames before it");
}

void check(std::string_view input) {
  check_round_trip(Input(input));
  check_any_pieces(Input(input));
}

}  // namespace

Target relay_pieces() {
  const std::string frames = counted("Pone") + counted("Ltwo") + counted("L");
  return {"relay_pieces",
          check,
          {frames + counted('C' + word_text(200)) + counted('C' + word_text(200)) + frames,
           frames + counted("?"), '0' + counted("call") + "29" + "51" + counted("answer") + "394",
           frames + frames, std::string(fill_a_window) + "012\t53\t"}};
}

}  // namespace tuned::fuzz
