// What callers and listeners send to the relay, in any order.
#include "net/relay/relay_server.hpp"

#include <array>

#include "tests/system/fuzz/held_link.hpp"
#include "tests/system/fuzz/target.hpp"

namespace tuned::fuzz {
namespace {

using namespace net;

/// One call, and what its two links are due.
struct Call {
  std::shared_ptr<HeldLink> caller = std::make_shared<HeldLink>();
  std::shared_ptr<HeldLink> listener;
  Key pass;
  std::deque<std::string> for_listener, for_caller;
  bool is_over = false;

  void caller_says(const std::string& frame) {
    is_over =
        is_over || (pass.empty() ? frame.size() != key_bytes : frame.size() > max_piece_bytes);
    if (!is_over && !pass.empty()) for_listener.push_back(frame);
    caller->hear(frame);
  }

  void listener_says(const std::string& frame) {
    if (!listener) return;
    is_over = is_over || frame.size() > max_piece_bytes;
    if (!is_over) for_caller.push_back(frame);
    listener->hear(frame);
  }

  void answer(RelayServer& board) {
    const bool is_awaited = !is_over && !pass.empty() && !listener;
    require(board.expects(pass) == is_awaited, "a pass is good once, and while its caller waits");
    const auto link = std::make_shared<HeldLink>();
    board.on_listener(link, pass);
    if (!is_awaited) return require(link->is_closed, "nobody else is let in");
    listener = link;
    for_caller.emplace_back();
  }

  void lose(HeldLink* end) {
    if (end == nullptr) return;
    is_over = true;
    end->lose();
  }

  void check() const {
    require(caller->is_closed == is_over && (!listener || listener->is_closed == is_over),
            "a call ends at both ends, and only for a reason of its own");
    require(caller->sent == for_caller && (!listener || listener->sent == for_listener),
            "each end gets the other's frames, in order, and no others");
  }
};

void check(std::string_view bytes) {
  Loop loop;
  std::array<Call, 3> calls;
  RelayServer board(loop, [&calls](const RelayServer::Invitation& invitation) {
    calls.at(std::stoul(invitation.caller)).pass = invitation.pass.public_key;
  });
  for (std::size_t at = 0; at < calls.size(); ++at) {
    board.on_caller(calls.at(at).caller, std::to_string(at));
  }
  for (Input input(bytes); !input.empty();) {
    const std::size_t index = input.byte() % calls.size();
    Call& call = calls.at(index);
    const std::size_t step = input.byte() % 16;
    if (step < 4) call.caller_says(std::string(input.text()));
    if (step == 4 || step == 5) call.caller_says(Key(key_bytes, 'k'));
    if (step == 6 || step == 7) call.answer(board);
    if (step == 8 || step == 9) call.listener_says(std::string(input.text()));
    if (step == 10) call.caller_says(std::string(max_piece_bytes + 1, 'x'));
    if (step == 11) call.listener_says(std::string(max_piece_bytes + 1, 'x'));
    if (step == 12) call.lose(call.caller.get());
    if (step == 13) call.lose(call.listener.get());
    if (step == 14) board.refuse(call.pass);
    if (step == 15) board.cut_off(std::to_string(index));
    call.is_over =
        call.is_over || step == 15 || (step == 14 && !call.pass.empty() && !call.listener);
  }
  for (const Call& call : calls) call.check();
  board.close();
  for (Call& call : calls) {
    require(call.caller->is_closed, "closing ends every call");
    call.lose(call.caller.get());
    call.lose(call.listener.get());
  }
}

}  // namespace

Target relay_server() {
  return {"relay_server",
          check,
          {"0400" + counted("early") + "1406" + "08" + counted("back") + "1616" + "0=",
           "20" + counted("no key") + "140:1>04060;", "04141>0618" + counted("") + "0?"}};
}

}  // namespace tuned::fuzz
