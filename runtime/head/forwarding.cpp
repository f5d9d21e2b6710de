#include "runtime/head/forwarding.hpp"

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
    tunnels_.emplace(tunnel.id(), std::pair(sender, *program));  // It may be said again.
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

void Forwarding::find_object(proto::LostObject object, const Request& request, PeerId program) {
  object.set_errand(++last_errand_);
  *outbox_.to(program).mutable_find_object() = object;
  errands_[last_errand_] = {std::move(object), request, program};
}

void Forwarding::on_object_found(const proto::LostObject& object, PeerId program) {
  const auto errand = errands_.find(object.errand());
  // An earlier head gave out the same numbers.
  if (errand == errands_.end() || errand->second.program != program ||
      errand->second.object.id() != object.id()) {
    return;
  }
  proto::Reply& reply = outbox_.reply(errand->second.request);
  if (object.has_store()) *reply.mutable_store() = object.store();
  errands_.erase(errand);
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
  for (const auto& [number, errand] : errands_) {
    if (errand.program == peer) *outbox_.to(peer).mutable_find_object() = errand.object;
  }
}

void Forwarding::on_peer_lost(PeerId peer) {
  release_outputs(peer);
  std::erase_if(errands_, [&](const auto& entry) {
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
