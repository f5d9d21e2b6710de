#pragma once

#include <map>
#include <string>

#include "runtime/head/state/actions.hpp"

namespace tuned::runtime {

/// Forwards output, tunnels and questions to a job's program, which accepts no connections.
class Forwarding {
 public:
  explicit Forwarding(Outbox& outbox) : outbox_(outbox) {}

  /// `program` is unset where it is gone.
  void on_output(proto::Output output, PeerId node, std::optional<PeerId> program);
  void on_output_taken(const std::string& worker, PeerId program);
  /// `program` is that of the sender's job, if it has one.
  void on_tunnel(proto::Tunnel tunnel, PeerId sender, std::optional<PeerId> program);
  /// Asks `program` to put the object again, for the sender of `request`.
  void find_object(proto::LostObject object, const Request& request, PeerId program);
  void on_object_found(const proto::LostObject& object, PeerId program);
  /// Asks `program` for a snapshot of one of its experiments, likewise.
  void snapshot(proto::Snapshot snapshot, const Request& request, PeerId program);
  void on_snapshot_taken(proto::Snapshot snapshot, PeerId program);
  /// Resends what a reconnected peer may have missed.
  void on_peer_back(PeerId peer);
  void on_peer_lost(PeerId peer);

  /// By id: the dialler and the listener.
  using Tunnels = std::map<std::string, std::pair<PeerId, PeerId>>;
  [[nodiscard]] const Tunnels& tunnels() const { return tunnels_; }
  void recover(const std::string& tunnel, PeerId dialler, PeerId listener) {
    tunnels_[tunnel] = {dialler, listener};
  }

  /// A question that `program` has yet to answer.
  struct Question {
    std::string subject;  ///< An object's or a scope's id.
    proto::FromHead question;
    Request request;
    PeerId program{};
  };
  [[nodiscard]] const std::map<std::uint64_t, Question>& questions() const { return questions_; }

 private:
  void close(const std::string& tunnel, PeerId end, const std::string& reason);

  void send(Question open);
  /// Closes question `number`, and returns the reply to its asker. Null if `program` owes none.
  [[nodiscard]] proto::Reply* conclude(std::uint64_t number, const std::string& subject,
                                       PeerId program);

  void release_outputs(PeerId program);

  Outbox& outbox_;
  /// By program and worker: the node that awaits acknowledgements, and how many.
  std::map<PeerId, std::map<std::string, std::pair<PeerId, int>>> untaken_;
  Tunnels tunnels_;
  std::map<std::uint64_t, Question> questions_;
  std::uint64_t last_question_id_ = 0;
};

}  // namespace tuned::runtime
