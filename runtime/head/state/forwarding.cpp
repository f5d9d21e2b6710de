#include "runtime/head/state/forwarding.hpp"

#include <algorithm>
#include <tuned/error.hpp>

namespace tuned::runtime {

void Forwarding::on_output(proto::Output output, PeerId node, std::optional<PeerId> program) {
  if (!program) return outbox_.to(node).set_output_taken(output.worker());
  auto& [sender, count] = untaken_[*program][output.worker()];
  sender = node;
  ++count;
  *outbox_.to(*program).mutable_output() = std::move(output);
}

void Forwarding::on_output_taken(const std::string& worker, PeerId program) {
  auto& workers = untaken_[program];
  const auto entry = workers.find(worker);
  if (entry == workers.end()) return;
  outbox_.to(entry->second.first).set_output_taken(worker);
  if (--entry->second.second == 0) workers.erase(entry);
}

void Forwarding::close(const std::string& tunnel, PeerId end, const std::string& reason) {
  proto::Tunnel& message = *outbox_.to(end).mutable_tunnel();
  message.set_id(tunnel);
  message.set_close(reason);
}

void Forwarding::on_tunnel(proto::Tunnel tunnel, PeerId sender, std::optional<PeerId> program) {
  if (tunnel.has_open()) {
    if (!program) return close(tunnel.id(), sender, "the job's program has ended");
    tunnels_.emplace(tunnel.id(), std::pair(sender, *program));  // An open may be resent.
    outbox_.touch(Entry::tunnel, tunnel.id());
  }
  const auto entry = tunnels_.find(tunnel.id());
  if (entry == tunnels_.end()) {
    if (tunnel.has_resend()) close(tunnel.id(), sender, "the other side has closed it");
    return;
  }
  const auto [dialler, listener] = entry->second;
  if (sender != dialler && sender != listener) return;
  if (tunnel.has_close()) {
    tunnels_.erase(entry);
    outbox_.touch(Entry::tunnel, tunnel.id());
  }
  *outbox_.to(sender == dialler ? listener : dialler).mutable_tunnel() = std::move(tunnel);
}

void Forwarding::send(Question open) {
  outbox_.to(open.program) = open.question;
  questions_[last_question_id_] = std::move(open);
}

proto::Reply* Forwarding::conclude(std::uint64_t number, const std::string& subject,
                                   PeerId program) {
  const auto open = questions_.find(number);
  // Check the subject too, since question numbers start over when the head restarts.
  if (open == questions_.end() || open->second.program != program ||
      open->second.subject != subject) {
    return nullptr;
  }
  return &outbox_.reply(questions_.extract(open).mapped().request);
}

void Forwarding::find_object(proto::LostObject object, const Request& request, PeerId program) {
  Question open{.subject = object.id(), .request = request, .program = program};
  object.set_question_id(++last_question_id_);
  *open.question.mutable_find_object() = std::move(object);
  send(std::move(open));
}

void Forwarding::on_object_found(const proto::LostObject& object, PeerId program) {
  proto::Reply* reply = conclude(object.question_id(), object.id(), program);
  if (reply != nullptr && object.has_store()) *reply->mutable_store() = object.store();
}

void Forwarding::snapshot(proto::Snapshot snapshot, const Request& request, PeerId program) {
  constexpr int max_open_snapshots = 8;
  // Bound the open questions, since a suspended program answers none.
  const auto is_open = [program](const auto& entry) {
    return entry.second.program == program && entry.second.question.has_snapshot();
  };
  if (std::ranges::count_if(questions_, is_open) >= max_open_snapshots) {
    throw Error(ErrorCode::unavailable, "its program does not answer.");
  }
  Question open{.subject = snapshot.scope(), .request = request, .program = program};
  snapshot.set_question_id(++last_question_id_);
  *open.question.mutable_snapshot() = std::move(snapshot);
  send(std::move(open));
}

void Forwarding::on_snapshot_taken(proto::Snapshot snapshot, PeerId program) {
  proto::Reply* reply = conclude(snapshot.question_id(), snapshot.scope(), program);
  if (reply == nullptr) return;
  reply->set_view(std::move(*snapshot.mutable_view()));
  if (snapshot.has_failure()) *reply->mutable_failure() = snapshot.failure();
}

void Forwarding::release_outputs(PeerId program) {
  for (const auto& [worker, waiting] : untaken_[program]) {
    for (int i = 0; i < waiting.second; ++i) outbox_.to(waiting.first).set_output_taken(worker);
  }
  untaken_.erase(program);
}

void Forwarding::on_peer_back(PeerId peer) {
  release_outputs(peer);
  for (const auto& [id, ends] : tunnels_) {
    if (peer != ends.first && peer != ends.second) continue;
    proto::Tunnel& message =
        *outbox_.to(peer == ends.first ? ends.second : ends.first).mutable_tunnel();
    message.set_id(id);
    message.mutable_resend();
  }
  for (const auto& [number, open] : questions_) {
    if (open.program == peer) outbox_.to(peer) = open.question;
  }
}

void Forwarding::on_peer_lost(PeerId peer) {
  release_outputs(peer);
  std::erase_if(questions_, [&](const auto& entry) {
    if (entry.second.program == peer) outbox_.reply(entry.second.request);
    return entry.second.program == peer;
  });
  std::erase_if(tunnels_, [&](const auto& entry) {
    const auto [dialler, listener] = entry.second;
    if (peer != dialler && peer != listener) return false;
    close(entry.first, peer == dialler ? listener : dialler, "the other process has ended");
    outbox_.touch(Entry::tunnel, entry.first);
    return true;
  });
}

}  // namespace tuned::runtime
