// What the head's logic asks of the actor around it.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuned/env.hpp>
#include <utility>
#include <variant>
#include <vector>

#include "net/keys.hpp"
#include "runtime/head/state/group_life.hpp"
#include "runtime/head/state/peer.hpp"
#include "runtime/proto/control.pb.h"

namespace tuned::runtime {

/// What the journal has an entry for. The numbers are stored.
enum class Entry {
  users = 1,
  peer,
  node,
  scope,
  group,
  actor,
  worker,
  tunnel,
  actor_state = 30,
  reference = 100
};

using EntryKey = std::pair<Entry, std::string>;
/// Each value is a serialized proto::JournalEntry, or nothing to delete the entry.
using EntryChanges = std::map<EntryKey, std::optional<std::string>>;

/// What the head's --env-hook is told of a worker that is about to start.
struct HookInput {
  std::string user;
  std::string name_space;
  std::string node;
  Variables variables;
};

/// The variables to set, or why the worker must not start.
using HookResult = std::variant<Variables, Error>;

struct Send {
  PeerId peer{};
  proto::FromHead message;
};
struct Admit {
  net::Key key;
  Identity identity;
};
struct Revoke {
  net::Key key;
};
struct Disconnect {
  PeerId peer{};
  std::string reason;
};
struct TellGroup {
  std::string group;
  GroupLife::Event event;
};
/// No later action may be carried out before these are in the journal.
struct Save {
  EntryChanges changes;
};

/// Syncs the journal to the disk. Head::on_users_saved() follows.
struct SaveUsers {
  std::uint64_t version = 0;
};
/// Runs the env hook for a worker. Head::on_hook_result() follows.
struct RunHook {
  std::string worker;
  HookInput input;
};
using HeadAction =
    std::variant<Send, Admit, Revoke, Disconnect, TellGroup, Save, SaveUsers, RunHook>;

class Outbox {
 public:
  explicit Outbox(bool keeps_journal) : keeps_journal_(keeps_journal) {}

  void add(HeadAction action) { actions_.push_back(std::move(action)); }
  /// Queues a message for `peer`. Fill it in before the next action invalidates the reference.
  proto::FromHead& to(PeerId peer) {
    return std::get<Send>(actions_.emplace_back(Send{.peer = peer})).message;
  }
  proto::Reply& reply(const Request& request) {
    proto::FromHead& message = to(request.peer);
    message.set_request(request.number);
    return *message.mutable_reply();
  }
  /// Marks a journal entry for rewriting at the end of this event.
  void touch(Entry kind, const std::string& id) {
    if (keeps_journal_) touched_.emplace(kind, id);
  }
  [[nodiscard]] std::set<EntryKey> take_touched() { return std::exchange(touched_, {}); }
  [[nodiscard]] std::vector<HeadAction> take() { return std::exchange(actions_, {}); }

 private:
  bool keeps_journal_;
  std::vector<HeadAction> actions_;
  std::set<EntryKey> touched_;
};

}  // namespace tuned::runtime
