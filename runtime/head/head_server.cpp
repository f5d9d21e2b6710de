#include "runtime/head/head_server.hpp"

#include <algorithm>
#include <caf/send.hpp>
#include <caf/typed_event_based_actor.hpp>
#include <mutex>

#include "net/connect/listener.hpp"
#include "runtime/actor/actor_thread.hpp"
#include "runtime/actor/proxy.hpp"
#include "runtime/base/log.hpp"
#include "runtime/head/head.hpp"
#include "runtime/head/journal/journal.hpp"
#include "runtime/head/protocol.hpp"
#include "runtime/head/user_links.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {

/// The keys that may connect. The transport asks from a thread of its own.
class Keyring {
 public:
  void admit(const Admit& admit) {
    const std::lock_guard lock(mutex_);
    keys_[admit.key] = admit.identity;
  }
  void revoke(const net::Key& key) {
    const std::lock_guard lock(mutex_);
    keys_.erase(key);
  }
  [[nodiscard]] std::optional<Identity> find(const net::Key& key) const {
    const std::lock_guard lock(mutex_);
    const auto entry = keys_.find(key);
    return entry == keys_.end() ? std::nullopt : std::optional(entry->second);
  }

 private:
  mutable std::mutex mutex_;
  std::map<net::Key, Identity> keys_;
};

struct HeadParts {
  Keyring keyring;
  std::optional<Journal> journal;
  std::optional<Head> head;
  bool awaits_own_node = false;
  std::optional<net::RelayServer> relay_server;
  std::optional<EnvHook> hook;
};

namespace {

constexpr std::chrono::seconds tick_period{5};

GroupHandle::behavior_type placement_group(GroupHandle::pointer self, const std::string& id,
                                           const HeadHandle& head) {
  self->attach_functor([head](const caf::error& reason) {
    if (handler_failure(reason)) caf::anon_send_exit(head, caf::exit_reason::user_shutdown);
  });
  return {
      [self, id, head, life = GroupLife()](GroupEventAtom, const GroupLife::Event& event) mutable {
        for (GroupLife::Action& action : life.on_event(event)) {
          self->send(head, GroupActionAtom::value, id, std::move(action));
        }
        if (life.has_ended()) self->quit();
      }};
}

class HeadActor final : public HeadHandle::base {
 public:
  HeadActor(caf::actor_config& config, HeadParts* parts, Head::Actions first)
      : typed_event_based_actor(config), head_(parts->head.value()), parts_(*parts) {
    // Admit keys before any journal write: a peer that is refused does not try again.
    for (const HeadAction& action : first) {
      if (const auto* admit = std::get_if<Admit>(&action)) perform(*admit);
    }
    perform(std::move(first));
  }

  behavior_type make_behavior() override {
    set_down_handler([this](const caf::down_msg& down) {
      const PeerId peer{down.source.id()};
      log().debug("peer {} left: {}", down.source.id(), down_reason(down.reason));
      if (const auto gone = peers_.extract(peer)) by_key_.erase({gone.mapped().key, peer});
      user_links_.remove(peer);
      perform(head_.on_peer_lost(peer));
    });
    delayed_send(this, tick_period, SweepAtom::value);
    delayed_send(this, std::chrono::seconds(1), SecondAtom::value);
    return {
        [this](proto::ToHead& message) {
          perform(head_.on_message(PeerId{current_sender()->id()}, std::move(message)));
        },
        [this](AcceptAtom, const std::shared_ptr<net::Link>& link, const net::Key& key) {
          accept(link, key);
        },
        [this](RelayAtom, const net::RelayServer::Invitation& invitation) { relay(invitation); },
        [this](GroupActionAtom, const std::string& group, const GroupLife::Action& action) {
          perform(head_.on_group_action(group, action));
        },
        [this](HookResultAtom, const std::string& worker, const HookResult& result) {
          perform(head_.on_hook_result(worker, result));
        },
        [this](FlushAtom) { flush(); },
        [this](SaveUsersAtom, std::uint64_t version) { save_users(version); },
        [this](SecondAtom) {
          if (!parts_.awaits_own_node) perform(head_.on_second());
          if (journal_failure_) write_journal();
          trim_links();
          delayed_send(this, std::chrono::seconds(1), SecondAtom::value);
        },
        [this](SweepAtom) {
          perform(head_.on_tick());
          delayed_send(this, tick_period, SweepAtom::value);
        }};
  }

  void on_exit() override {
    write_journal();
    parked_.clear();
    for (const auto& [id, group] : groups_) send_exit(group, caf::exit_reason::user_shutdown);
    for (const auto& [id, peer] : peers_) send_exit(peer.proxy, caf::exit_reason::user_shutdown);
    groups_.clear();
    peers_.clear();
    by_key_.clear();
    user_links_ = {};
    parts_.hook.reset();
    parts_.relay_server->close();
  }

 private:
  struct Peer {
    PeerHandle proxy;
    net::Key key;
  };

  void accept(std::shared_ptr<net::Link> link, const net::Key& key) {
    std::optional<Identity> identity = parts_.keyring.find(key);
    if (!identity) return link->close();
    identity->is_own_node = identity->role == Identity::Role::node && link->is_within_process();
    if (parts_.awaits_own_node && !identity->is_own_node) {
      parked_.emplace_back(link, key);
      return;
    }
    const bool is_a_users = identity->role != Identity::Role::node;
    if (is_a_users)
      link = UserLinks::admit(link, identity->role, head_.name_on_nodes(identity->user));
    if (!link) return;
    if (identity->role == Identity::Role::caller) return parts_.relay_server->on_caller(link, key);
    const caf::actor proxy = make_proxy<proto::ToHead, proto::FromHead>(
        system(), link, caf::actor_cast<caf::actor>(this));
    monitor(proxy);
    peers_[PeerId{proxy.id()}] = {caf::actor_cast<PeerHandle>(proxy), key};
    if (is_a_users) user_links_.add(PeerId{proxy.id()}, identity->user, link);
    by_key_.emplace(key, PeerId{proxy.id()});
    head_.on_peer(PeerId{proxy.id()}, *identity);
  }

  void trim_links() {
    static constexpr const char* why =
        "this user has reached their bound on what waits unread at the head and in its relay. Send "
        "less at once, or the admin can raise --user-head-memory.";
    std::vector<UserLinks::Backlog> relayed;
    for (const net::RelayServer::Backlog& call : parts_.relay_server->backlogs()) {
      const std::optional<Identity> caller = parts_.keyring.find(call.caller);
      if (caller) relayed.push_back({caller->user, call.bytes, std::bind_front(call.end, why)});
    }
    user_links_.trim(head_.user_memory_bound(), std::move(relayed), [this](PeerId peer) {
      perform(Disconnect{peer, "more than --user-head-memory waited on its user's links"});
    });
  }

  void relay(const net::RelayServer::Invitation& call) {
    const std::optional<Identity> caller = parts_.keyring.find(call.caller);
    Head::Actions actions;
    if (caller) actions = head_.on_relay_call(caller->user, call.listener, call.pass.secret_key);
    if (actions.empty()) parts_.relay_server->refuse(call.pass.public_key);
    perform(std::move(actions));
  }

  /// Holds the actions after a Save until flush() has journaled it. Queued events share that write.
  void perform(Head::Actions actions) {
    for (HeadAction& action : actions) {
      if (auto* save = std::get_if<Save>(&action)) {
        perform(*save);
      } else if (is_flush_due_) {
        held_.push_back(std::move(action));
      } else {
        std::visit([this](auto& step) { perform(step); }, action);
      }
    }
  }

  void perform(Save& save) {
    for (auto& [key, body] : save.changes) unsaved_[key] = std::move(body);
    if (!std::exchange(is_flush_due_, true)) send(this, FlushAtom::value);
  }

  void flush() {
    if (!journal_failure_) write_journal();
    unsaved_.clear();
    is_flush_due_ = false;
    perform(std::exchange(held_, {}));
  }

  /// Writes the unsaved entries or, after a failure, the whole state, so that no backlog builds up.
  void write_journal() {
    try {
      if (std::exchange(journal_failure_, {})) {
        parts_.journal->write(head_.whole_state(), Journal::Others::go);
      } else if (!unsaved_.empty()) {
        parts_.journal->write(unsaved_);
      }
      if (std::exchange(has_warned_, false)) log().info("the journal is up to date again");
    } catch (const Error& error) {
      journal_failure_ = error;
      if (std::exchange(has_warned_, true)) return;
      log().warn("{} The head goes on, but would forget what happens now if it restarted.",
                 error.what());
    }
  }

  void perform(Send& order) {
    if (journal_failure_ && order.message.reply().is_state_safe()) {
      order.message.mutable_reply()->clear_is_state_safe();
    }
    const auto peer = peers_.find(order.peer);
    const bool opens = order.message.has_joined() && std::exchange(parts_.awaits_own_node, false);
    if (peer != peers_.end()) send(peer->second.proxy, std::move(order.message));
    if (!opens) return;
    for (const auto& [link, key] : std::exchange(parked_, {})) accept(link, key);
  }

  void perform(const Admit& admit) { parts_.keyring.admit(admit); }

  void perform(const Revoke& revoke) {
    const std::optional<Identity> identity = parts_.keyring.find(revoke.key);
    parts_.keyring.revoke(revoke.key);
    if (identity && parts_.hook) parts_.hook->drop(identity->user, identity->worker);
    if (identity && identity->role == Identity::Role::caller) {
      return parts_.relay_server->cut_off(revoke.key);
    }
    for (auto held = by_key_.lower_bound({revoke.key, {}});
         held != by_key_.end() && held->first == revoke.key; ++held) {
      send_exit(peers_.at(held->second).proxy, caf::exit_reason::user_shutdown);
    }
  }

  void perform(const Disconnect& disconnect) {
    log().info("ended a link: {}", disconnect.reason);
    const auto peer = peers_.find(disconnect.peer);
    if (peer != peers_.end()) send_exit(peer->second.proxy, caf::exit_reason::user_shutdown);
  }

  // Deferred to a later message, so that its results follow the actions in `held_`.
  void perform(const SaveUsers& save) { send(this, SaveUsersAtom::value, save.version); }

  void save_users(std::uint64_t version) {
    if (journal_failure_) write_journal();
    flush();
    std::optional<Error> failure = journal_failure_;
    try {
      if (parts_.journal && !failure) parts_.journal->sync();
    } catch (const Error& error) {
      failure = error;
    }
    perform(head_.on_users_saved(version, failure));
  }

  void perform(RunHook& run) {
    parts_.hook->run(run.worker, std::move(run.input),
                     [self = HeadHandle(this), worker = run.worker](HookResult result) {
                       caf::anon_send(self, HookResultAtom::value, worker, std::move(result));
                     });
  }

  void perform(const TellGroup& tell) {
    GroupHandle& group = groups_[tell.group];
    if (!group) group = spawn(placement_group, tell.group, HeadHandle(this));
    const bool is_last = std::holds_alternative<GroupLife::Removed>(tell.event);
    send(group, GroupEventAtom::value, tell.event);
    if (is_last) groups_.erase(tell.group);
  }

  Head& head_;
  HeadParts& parts_;
  std::map<PeerId, Peer> peers_;
  std::set<std::pair<net::Key, PeerId>> by_key_;
  std::unordered_map<std::string, GroupHandle> groups_;
  std::vector<std::pair<std::shared_ptr<net::Link>, net::Key>> parked_;
  UserLinks user_links_;
  EntryChanges unsaved_;
  Head::Actions held_;
  bool is_flush_due_ = false;
  std::optional<Error> journal_failure_;
  bool has_warned_ = false;
};

bool has_admin(const std::string& bytes) {
  proto::JournalEntry entry;
  return parse(bytes, entry) && std::ranges::any_of(entry.users().users(), [](const auto& user) {
           return user.name() == admin_name;
         });
}

void try_to_recover(const std::filesystem::path& journal) {
  const std::vector<std::string> entries = Journal::inspect(journal);
  if (std::ranges::none_of(entries, has_admin)) {
    throw Database::Damaged(journal, fmt::format("it lacks its users. {}-wal may be lost",
                                                 journal.filename().native()));
  }
  try {
    static_cast<void>(Head(Head::Settings{}).on_start(entries));
  } catch (const Error& error) {
    throw Database::Damaged(journal, error.what());
  }
}

}  // namespace

struct HeadServer::State {
  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    thread.call([this] {
      listener.reset();
      if (head) caf::anon_send_exit(head, caf::exit_reason::user_shutdown);
      head = nullptr;
    });
  }

  void on_link(const std::shared_ptr<net::Link>& link, const net::Key& key) {
    if (parts.relay_server->expects(key)) return parts.relay_server->on_listener(link, key);
    caf::anon_send(head, AcceptAtom::value, link, key);
  }

  HeadParts parts;
  ActorThread thread{"tuned-head"};
  HeadHandle head;
  std::optional<net::Listener> listener;
  net::Endpoint endpoint;
};

HeadServer::HeadServer(const Options& options) : state_(std::make_unique<State>()) {
  State& state = *state_;
  HeadParts& parts = state.parts;
  parts.awaits_own_node = options.awaits_own_node;
  if (!options.journal.empty()) parts.journal.emplace(options.journal);
  if (!options.env_hook.empty()) parts.hook.emplace(options.env_hook);
  Head& head = parts.head.emplace(Head::Settings{.may_grow = !options.listen.empty(),
                                                 .has_env_hook = parts.hook.has_value(),
                                                 .keeps_journal = parts.journal.has_value(),
                                                 .node_timeout_s = options.node_timeout_s,
                                                 .preempt_after_s = options.preempt_after_s,
                                                 .user_memory_bytes = options.user_memory_bytes});
  const auto entries = parts.journal ? parts.journal->read() : std::vector<std::string>();
  Head::Actions first = head.on_start(entries);
  if (parts.journal && entries.empty()) {
    // Before the head's key is written, after which an empty journal is a damaged one.
    parts.journal->write(head.whole_state());
    parts.journal->sync();
  }
  parts.keyring.admit({options.admin_ticket, {Identity::Role::user, std::string(admin_name)}});
  parts.keyring.admit({options.node_ticket, {Identity::Role::node}});

  const net::Listener::Options listening{
      .keys = options.keys,
      .listen = options.listen,
      .heartbeats = true,
      .admit =
          [&parts](const net::Key& key) {
            return parts.keyring.find(key).has_value() || parts.relay_server->expects(key);
          },
      .on_link = [&state](const auto& link, const net::Key& key) { state.on_link(link, key); }};
  state.thread.call([&] {
    parts.relay_server.emplace(state.thread.loop(), [&state](const auto& invitation) {
      caf::anon_send(state.head, RelayAtom::value, invitation);
    });
    state.head = state.thread.system().spawn<HeadActor>(&parts, std::move(first));
    try {
      state.endpoint = state.listener.emplace(state.thread.loop(), listening).endpoint();
    } catch (const std::exception& error) {
      throw Error(ErrorCode::unavailable, error.what());
    }
  });
}

HeadServer::~HeadServer() = default;

const net::Endpoint& HeadServer::endpoint() const { return state_->endpoint; }

void check_journal(const std::filesystem::path& journal, const std::filesystem::path& key) try {
  if (exists(key)) try_to_recover(journal);
} catch (const Database::Damaged& damage) {
  throw Error(ErrorCode::invalid_argument,
              fmt::format("the head's journal {0} is damaged: {1}. The head would forget its users "
                          "and their work, so it does not start. Nothing was changed.\n"
                          "Restore {2}, with {2}-wal where there was one, from a backup. Or start "
                          "a new cluster, with no users and new tickets: move {3} and {2}* away.",
                          journal.native(), damage.finding(), journal.filename().native(),
                          key.filename().native()));
}

}  // namespace tuned::runtime
