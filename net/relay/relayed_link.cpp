#include "net/relay/relayed_link.hpp"

#include <unistd.h>

#include <utility>

#include "net/link_limits.hpp"
#include "net/relay/relay_server.hpp"
#include "net/wire.hpp"

namespace tuned::net {
namespace {

/// The loop that runs every relayed link's connection to the RelayServer.
Loop& legs_loop() {
  static std::mutex mutex;
  static LoopThread* thread = nullptr;
  static pid_t maker = 0;
  const std::lock_guard lock(mutex);
  // A thread does not survive fork. It is never destroyed, for links that are used during exit.
  if (std::exchange(maker, getpid()) != getpid()) {
    thread = std::make_unique<LoopThread>("tuned-relay").release();
  }
  return thread->loop();
}

std::string piece_of(PieceKind kind, std::string_view body) {
  std::string piece;
  piece.reserve(1 + body.size());
  piece.append(1, static_cast<char>(kind)).append(body);
  return piece;
}

}  // namespace

void RelayedLink::send(std::string_view bytes, Flush flush) {
  const std::lock_guard lock(mutex_);
  if (is_closed() || is_broken_) return;
  if (is_too_long(bytes.size())) return break_off({reason::frame_too_long(bytes.size())});
  if (unsent_cost_ > max_backlog()) return break_off({reason::backlog_over(max_backlog())});
  for (bool is_last = false; !is_last;) {
    const std::string_view body = bytes.substr(0, max_piece_bytes - 1);
    bytes.remove_prefix(body.size());
    is_last = bytes.empty();
    unsent_.push_back(piece_of(is_last ? PieceKind::last : PieceKind::part, body));
    unsent_cost_ += cost_of_piece(unsent_.back().size());
    send_what_fits(flush);
  }
}

void RelayedLink::send_with_fd(std::string_view /*bytes*/, int /*fd*/) {
  const std::lock_guard lock(mutex_);
  break_off({"a file descriptor cannot travel through the relay"});
}

void RelayedLink::send_what_fits(Flush flush) {
  for (; !unsent_.empty(); unsent_.pop_front()) {
    const std::size_t cost = cost_of_piece(unsent_.front().size());
    if (uncredited_cost_ + cost > relay_window_bytes) return;
    leg_->send(unsent_.front(), flush);
    unsent_cost_ -= cost;
    uncredited_cost_ += cost;
  }
  has_sent_.notify_all();
}

bool RelayedLink::drain(std::chrono::milliseconds limit) {
  using std::chrono::milliseconds;
  const auto start = Loop::Clock::now();
  {
    constexpr milliseconds longest = std::chrono::hours(24 * 365);  // The clock must not overflow.
    std::unique_lock lock(mutex_);
    if (!has_sent_.wait_for(lock, std::min(limit, longest), [this] { return unsent_.empty(); })) {
      return false;
    }
  }
  return leg_->drain(limit - std::chrono::floor<milliseconds>(Loop::Clock::now() - start));
}

void RelayedLink::break_off(CloseReason why) {
  if (std::exchange(is_broken_, true)) return;
  unsent_.clear();
  has_sent_.notify_all();
  leg_->close();
  // The loop of a closed link may be gone.
  if (is_closed()) return;
  loop().post([self = shared<RelayedLink>(), words = std::move(why)] { self->end(words); });
}

void RelayedLink::shut() {
  const std::lock_guard lock(mutex_);
  if (unsent_.empty()) return leg_->close();
  leg_loop_.post(
      [&other = leg_loop_, leg = leg_] { other.after(linger, [leg] { leg->close(); }); });
}

void RelayedLink::begin_receiving() {
  const auto self = shared<RelayedLink>();
  leg_->start({.on_frame = [self](Frame frame) { self->on_piece(frame.bytes); },
               .on_close =
                   [self](const CloseReason& why) {
                     const std::lock_guard lock(self->mutex_);
                     self->break_off(why);
                   }});
}

void RelayedLink::on_piece(std::string_view piece) {
  const std::lock_guard lock(mutex_);
  if (is_broken_) return;
  const auto garbled = [this] { break_off({std::string(reason::garbled)}); };
  if (!std::exchange(is_joined_, true)) {
    if (!piece.empty()) return break_off({std::string(piece), CloseReason::Kind::over_limit});
    if (!is_closed()) loop().post([self = shared<RelayedLink>()] { self->deliver({}); });
    return;
  }
  if (piece.empty() || piece.size() > max_piece_bytes) return garbled();
  const PieceKind kind{piece.front()};
  if (kind == PieceKind::refusal) {
    return break_off({std::string(piece.substr(1)), CloseReason::Kind::over_limit});
  }
  if (kind == PieceKind::credit) {
    if (piece.size() != 1 + word_bytes || first_word(piece.substr(1)) > uncredited_cost_) {
      return garbled();
    }
    uncredited_cost_ -= first_word(piece.substr(1));
    send_what_fits(Flush::now);
    if (is_closed() && unsent_.empty()) leg_->close();
    return;
  }
  received_cost_ += cost_of_piece(piece.size());
  if ((kind != PieceKind::part && kind != PieceKind::last) || received_cost_ > relay_window_bytes) {
    return garbled();
  }
  if (is_closed()) return;
  loop().post(
      [self = shared<RelayedLink>(), kept = std::string(piece)] { self->read_piece(kept); });
}

void RelayedLink::read_piece(std::string_view piece) {
  const std::string_view body = piece.substr(1);
  if (is_too_long(frame_.size() + body.size())) {
    return end({reason::frame_too_long(frame_.size() + body.size())});
  }
  read_cost_ += cost_of_piece(piece.size());
  if (read_cost_ >= relay_window_bytes / 4) {
    const auto credit = static_cast<std::uint32_t>(std::exchange(read_cost_, 0));
    const std::lock_guard lock(mutex_);
    received_cost_ -= credit;
    leg_->send(piece_of(PieceKind::credit, word_text(credit)), Flush::now);
  }
  const bool is_last = PieceKind{piece.front()} == PieceKind::last;
  if (is_last && frame_.empty()) return deliver({.bytes = body});
  frame_ += body;
  if (!is_last) return;
  const std::string whole = std::exchange(frame_, {});
  deliver({.bytes = whole});
}

std::shared_ptr<Link> place_call(Loop& loop, const Endpoint& relay, const KeyPair& self,
                                 const Key& wanted) {
  std::shared_ptr<Link> leg = dial(legs_loop(), relay, self, {.heartbeats = true});
  leg->send(wanted, Flush::now);
  return std::make_shared<RelayedLink>(loop, RelayedLink::Side::caller, legs_loop(),
                                       std::move(leg));
}

std::shared_ptr<Link> answer_call(Loop& loop, const Endpoint& relay, const Key& pass) {
  return std::make_shared<RelayedLink>(
      loop, RelayedLink::Side::listener, legs_loop(),
      dial(legs_loop(), {.address = relay.address, .public_key = relay.public_key},
           KeyPair::from_secret(pass), {.heartbeats = true}));
}

}  // namespace tuned::net
