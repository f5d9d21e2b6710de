#include "runtime/head/state/users.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

// How long a change waits for silent nodes. One that returns gets it before any other order.
constexpr int max_ticks_for_nodes = 2;
constexpr std::size_t max_name_bytes = 64;
constexpr double min_weight = 0.001;
constexpr double max_weight = 1000;

[[noreturn]] void refuse(const std::string& why) { throw Error(ErrorCode::invalid_argument, why); }

void check(const UserRecord& user) {
  constexpr std::string_view allowed =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.@";
  const std::string& name = user.name;
  if (name.empty() || name.size() > max_name_bytes ||
      name.find_first_not_of(allowed) != name.npos || name.starts_with('.') ||
      name.starts_with('-')) {
    refuse(
        fmt::format("a user's name has 1 to {} ASCII letters, digits and _-.@, and starts with "
                    "neither a dot nor a dash.",
                    max_name_bytes));
  }
  if (name == admin_name || name == "node") {
    refuse(fmt::format("the name {0} belongs to {0}.ticket. Choose another.", name));
  }
  if (const bool is_in_range = user.weight >= min_weight && user.weight <= max_weight;
      !is_in_range) {
    refuse(
        fmt::format("a weight is from {} to {}, but got {}.", min_weight, max_weight, user.weight));
  }
  if (user.ticket.size() != net::key_bytes) refuse(fmt::format("{} has no valid key.", name));
}

void add_key(const UserRecord& user, proto::UserKeys& keys) {
  proto::UserKey& key = *keys.add_keys();
  key.set_user(user.name_on_nodes());
  key.set_secret_key(user.direct_keys.secret_key);
  key.set_number(user.number);
}

}  // namespace

std::string UserRecord::name_on_nodes() const {
  return number == 0 ? name : fmt::format("{}-{}", name, number);
}

void Users::recover(const proto::SavedUsers& saved) {
  last_number_ = std::max(last_number_, saved.last_number());
  for (const proto::SavedUsers::User& user : saved.users()) {
    if (saved.users_size() > 1) outbox_.touch(Entry::users, entry_of(user.name()));
    admit({user.name(),
           user.number(),
           user.weight(),
           user.ticket(),
           {.public_key = user.direct_public_key(), .secret_key = user.direct_secret_key()}});
  }
}

void Users::on_start() {
  if (!users_.empty()) return;
  admit({.name = std::string(admin_name), .direct_keys = random_.keys()});
  outbox_.touch(Entry::users, "");
}

std::string Users::entry_of(const std::string& name) { return name == admin_name ? "" : name; }

std::optional<proto::SavedUsers> Users::saved(const std::string& entry) const {
  const auto found = users_.find(entry.empty() ? std::string(admin_name) : entry);
  if (found == users_.end()) return std::nullopt;
  const UserRecord& user = found->second;
  proto::SavedUsers saved;
  if (entry.empty()) saved.set_last_number(last_number_);
  proto::SavedUsers::User& row = *saved.add_users();
  row.set_name(user.name);
  row.set_number(user.number);
  row.set_weight(user.weight);
  row.set_ticket(user.ticket);
  row.set_direct_public_key(user.direct_keys.public_key);
  row.set_direct_secret_key(user.direct_keys.secret_key);
  return saved;
}

UserRecord& Users::admit(const UserRecord& user) {
  UserRecord& record = users_[user.name] = user;
  if (!user.ticket.empty()) outbox_.add(Admit{user.ticket, {Identity::Role::user, user.name}});
  outbox_.add(Admit{record.direct_keys.public_key, {Identity::Role::caller, user.name}});
  return record;
}

const UserRecord& Users::add(const proto::UserRow& row, const Request& request) {
  const UserRecord user{.name = row.name(),
                        .number = last_number_ + 1,
                        .weight = row.weight(),
                        .ticket = row.public_key(),
                        .direct_keys = random_.keys()};
  check(user);
  if (users_.contains(user.name)) {
    throw Error(ErrorCode::already_exists,
                fmt::format("there is a user named {} already. For a new ticket or weight, remove "
                            "them first, which ends their work.",
                            user.name));
  }
  ++last_number_;
  const UserRecord& record = admit(user);
  outbox_.touch(Entry::users, "");
  proto::UserKeys change;
  add_key(record, change);
  announce(user.name, std::move(change), request);
  return record;
}

void Users::remove(const std::string& name, std::optional<Request> request) {
  if (name == admin_name) throw Error(ErrorCode::invalid_argument, "the admin cannot be removed.");
  const auto user = users_.extract(name);
  if (!user) {
    throw Error(ErrorCode::not_found,
                fmt::format("no user is named \"{}\". See `tuned user list`.", name));
  }
  outbox_.add(Revoke{user.mapped().ticket});
  outbox_.add(Revoke{user.mapped().direct_keys.public_key});
  proto::UserKeys change;
  change.add_removed(user.mapped().name_on_nodes());
  announce(name, std::move(change), request);
}

void Users::announce(const std::string& name, proto::UserKeys change,
                     std::optional<Request> request) {
  change.set_version(++version_);
  change.set_is_change(true);
  for (const PeerId node : nodes_) *outbox_.to(node).mutable_user_keys() = change;
  outbox_.touch(Entry::users, name);
  outbox_.add(SaveUsers{version_});  // Last, since its failure brings the next version at once.
  if (!request) return;
  const auto added = change.keys().empty() ? std::nullopt : std::optional(name);
  changes_[version_] = {*request, added, nodes_};
}

std::optional<std::string> Users::on_saved(std::uint64_t version,
                                           const std::optional<Error>& error) {
  const auto entry = changes_.find(version);
  if (entry == changes_.end()) return std::nullopt;
  if (!error) {
    entry->second.is_saved = true;
    acknowledge();
    return std::nullopt;
  }
  const Change change = std::move(changes_.extract(entry).mapped());
  *outbox_.reply(change.request).mutable_failure() =
      failure(error->code(),
              fmt::format("{} {}", error->what(),
                          change.added ? "The user was not added."
                                       : "The user is removed only until the head restarts."));
  return change.added;
}

void Users::on_node(PeerId node) {
  nodes_.insert(node);
  proto::UserKeys& keys = *outbox_.to(node).mutable_user_keys();
  keys.set_version(version_);
  for (const auto& [name, user] : users_) add_key(user, keys);
}

void Users::on_node_knows(PeerId node, std::uint64_t version) {
  for (auto& [made, change] : changes_) {
    if (made <= version) change.unaware.erase(node);
  }
  acknowledge();
}

void Users::on_peer_lost(PeerId peer) {
  if (nodes_.erase(peer) > 0) on_node_knows(peer, version_);
}

void Users::on_tick() {
  for (auto& [version, change] : changes_) {
    if (++change.ticks >= max_ticks_for_nodes) change.unaware.clear();
  }
  acknowledge();
}

void Users::acknowledge() {
  std::erase_if(changes_, [this](const auto& entry) {
    const Change& change = entry.second;
    if (!change.is_saved || !change.unaware.empty()) return false;
    outbox_.reply(change.request);
    return true;
  });
}

}  // namespace tuned::runtime
