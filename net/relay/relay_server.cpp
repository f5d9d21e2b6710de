#include "net/relay/relay_server.hpp"

#include "net/loop_link.hpp"

namespace tuned::net {
namespace {

constexpr std::chrono::seconds first_reminder{5};

/// Peers that keep to their window never reach this limit; others are disconnected.
void limit_backlog(Link& link) {
  if (auto* own = dynamic_cast<LoopLink*>(&link)) own->limit_backlog(2 * relay_window_bytes);
}

}  // namespace

struct RelayServer::Call {
  Invitation invitation;
  std::shared_ptr<Link> caller;
  std::shared_ptr<Link> listener;
  std::vector<std::string> early;  ///< The caller's frames, until the listener is here.
  std::size_t early_bytes = 0;
  Loop::TimerId reminder = 0;
};

void RelayServer::close() {
  for (const std::shared_ptr<Call>& call : std::set(calls_)) hang_up(call);
}

void RelayServer::on_caller(const std::shared_ptr<Link>& link, const Key& key) {
  const auto call = std::make_shared<Call>();
  call->invitation.caller = key;
  call->caller = link;
  calls_.insert(call);
  limit_backlog(*link);
  link->start({.on_frame = [this, call](Frame frame) { on_caller_frame(call, frame.bytes); },
               .on_close = [this, call](const CloseReason& /*reason*/) { hang_up(call); }});
}

void RelayServer::on_caller_frame(const std::shared_ptr<Call>& call, std::string_view bytes) {
  if (bytes.size() > max_piece_bytes) return hang_up(call);
  if (call->listener) return call->listener->send(bytes, Flush::soon);
  Invitation& invitation = call->invitation;
  if (!invitation.listener.empty()) {
    call->early.emplace_back(bytes);
    call->early_bytes += cost_of_piece(bytes.size());
    if (call->early_bytes > relay_window_bytes) hang_up(call);
    return;
  }
  if (bytes.size() != key_bytes) return hang_up(call);
  invitation.listener = bytes;
  invitation.pass = KeyPair::generate();
  {
    const std::lock_guard lock(mutex_);
    waiting_[invitation.pass.public_key] = call;
  }
  invite(call, first_reminder);
}

// A listener may be busy for hours, so there is no time limit. A reminder finds out if it is gone.
void RelayServer::invite(const std::shared_ptr<Call>& call, Loop::Clock::duration again_after) {
  call->reminder =
      loop_.after(again_after, [this, call, again_after] { invite(call, 2 * again_after); });
  invite_(call->invitation);
}

bool RelayServer::expects(const Key& key) const {
  const std::lock_guard lock(mutex_);
  return waiting_.contains(key);
}

std::shared_ptr<RelayServer::Call> RelayServer::take_waiting(const Key& pass) {
  const std::lock_guard lock(mutex_);
  const auto entry = waiting_.extract(pass);
  return entry ? entry.mapped() : nullptr;
}

void RelayServer::on_listener(const std::shared_ptr<Link>& link, const Key& pass) {
  const std::shared_ptr<Call> call = take_waiting(pass);
  if (!call) return link->close();
  loop_.cancel(call->reminder);
  call->listener = link;
  limit_backlog(*link);
  call->caller->send({}, Flush::soon);
  for (const std::string& frame : std::exchange(call->early, {})) link->send(frame, Flush::soon);
  const auto on_frame = [this, call](Frame frame) {
    if (frame.bytes.size() > max_piece_bytes) return hang_up(call);
    call->caller->send(frame.bytes, Flush::soon);
  };
  link->start({.on_frame = on_frame,
               .on_close = [this, call](const CloseReason& /*reason*/) { hang_up(call); }});
}

void RelayServer::refuse(const Key& pass) {
  if (const std::shared_ptr<Call> call = take_waiting(pass)) hang_up(call);
}

void RelayServer::cut_off(const Key& caller) {
  for (const std::shared_ptr<Call>& call : std::set(calls_)) {
    if (call->invitation.caller == caller) hang_up(call);
  }
}

std::vector<RelayServer::Backlog> RelayServer::backlogs() {
  std::vector<Backlog> found;
  for (const std::shared_ptr<Call>& call : calls_) {
    const std::size_t bytes =
        call->caller->buffered_bytes() +
        (call->listener ? call->listener->buffered_bytes() : call->early_bytes);
    const auto end = [this, call](std::string_view why) {
      std::string piece(call->listener ? 1 : 0, static_cast<char>(PieceKind::refusal));
      turn_away(*call->caller, piece.append(why));
      hang_up(call);
    };
    if (bytes > 0) found.push_back({call->invitation.caller, bytes, end});
  }
  return found;
}

void RelayServer::hang_up(const std::shared_ptr<Call>& call) {
  loop_.cancel(call->reminder);
  static_cast<void>(take_waiting(call->invitation.pass.public_key));
  call->caller->close();
  if (call->listener) call->listener->close();
  calls_.erase(call);
}

}  // namespace tuned::net
