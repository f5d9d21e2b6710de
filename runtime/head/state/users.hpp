#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuned/error.hpp>

#include "runtime/head/state/actions.hpp"
#include "runtime/proto/journal.pb.h"

namespace tuned::runtime {

/// The head's only sources of randomness, so that a test or a simulation can seed them.
struct RandomSource {
  std::function<std::string()> id = net::random_id;
  std::function<net::KeyPair()> keys = net::KeyPair::generate;
};

struct UserRecord {
  std::string name;
  std::uint32_t number = 0;
  double weight = 1;
  net::Key ticket;           ///< The public key.
  net::KeyPair direct_keys;  ///< What their processes show to workers, stores and the relay.

  /// The user's name on nodes. Numbered, so that reusing a removed user's name inherits no files.
  [[nodiscard]] std::string name_on_nodes() const;
};

/// Who may use the cluster. A change is acknowledged once it is saved, and every node knows it.
class Users {
 public:
  Users(Outbox& outbox, const RandomSource& random) : outbox_(outbox), random_(random) {}

  void recover(const proto::SavedUsers& saved);
  /// Call after any recover(). Creates the admin if there are no users yet.
  void on_start();
  /// The id of the user's journal entry. One entry each keeps a change's cost constant.
  [[nodiscard]] static std::string entry_of(const std::string& name);
  /// None where that user has been removed.
  [[nodiscard]] std::optional<proto::SavedUsers> saved(const std::string& entry) const;

  /// If either throws, it has changed nothing.
  const UserRecord& add(const proto::UserRow& row, const Request& request);
  void remove(const std::string& name, std::optional<Request> request);

  /// Returns the name of a user whose addition could not be saved, for the caller to remove.
  std::optional<std::string> on_saved(std::uint64_t version, const std::optional<Error>& error);
  void on_node(PeerId node);
  void on_node_knows(PeerId node, std::uint64_t version);
  void on_peer_lost(PeerId peer);
  void on_tick();

  [[nodiscard]] const UserRecord& at(const std::string& name) const { return users_.at(name); }
  [[nodiscard]] const std::map<std::string, UserRecord>& all() const { return users_; }

 private:
  struct Change {
    Request request;
    std::optional<std::string> added;
    std::set<PeerId> unaware;
    bool is_saved = false;
    int ticks = 0;
  };

  UserRecord& admit(const UserRecord& user);
  void announce(const std::string& name, proto::UserKeys change, std::optional<Request> request);
  void acknowledge();

  Outbox& outbox_;
  const RandomSource& random_;
  std::map<std::string, UserRecord> users_;
  std::uint32_t last_number_ = 0;
  std::set<PeerId> nodes_;
  std::uint64_t version_ = 0;
  std::map<std::uint64_t, Change> changes_;  ///< By the version that they made.
};

}  // namespace tuned::runtime
