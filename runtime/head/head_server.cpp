#include "runtime/head/head_server.hpp"

#include <caf/event_based_actor.hpp>
#include <caf/send.hpp>
#include <mutex>

#include "net/listener.hpp"
#include "runtime/head/head.hpp"
#include "runtime/remote/actor_thread.hpp"
#include "runtime/remote/control_messages.hpp"
#include "runtime/remote/log.hpp"
#include "runtime/remote/proxy.hpp"

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tuned::runtime::GroupLife::Event)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tuned::runtime::GroupLife::Action)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(std::shared_ptr<tuned::net::Link>)

namespace tuned::runtime {
namespace {

constexpr std::chrono::seconds tick_period{5};

/// The keys that may connect. The transport asks from a thread of its own.
class Keyring {
 public:
  explicit Keyring(std::map<net::Key, Identity> keys) : keys_(std::move(keys)) {}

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

caf::behavior placement_group(caf::event_based_actor* self, const std::string& id,
                              const caf::actor& head) {
  return {[self, id, head, life = GroupLife()](const GroupLife::Event& event) mutable {
    for (GroupLife::Action& action : life.on_event(event)) self->send(head, id, std::move(action));
    if (life.has_ended()) self->quit();
  }};
}

class HeadActor final : public caf::event_based_actor {
 public:
  HeadActor(caf::actor_config& config, Head::Settings settings, Keyring* keyring)
      : event_based_actor(config), head_(std::move(settings)), keyring_(*keyring) {}

  caf::behavior make_behavior() override {
    set_down_handler([this](const caf::down_msg& down) {
      const PeerId peer{down.source.id()};
      log().debug("peer {} left: {}", down.source.id(), down_reason(down.reason));
      peers_.erase(peer);
      perform(head_.on_peer_lost(peer));
    });
    delayed_send(this, tick_period, caf::tick_atom::value);
    return {
        [this](const std::shared_ptr<net::Link>& link, const net::Key& key) { accept(link, key); },
        [this](proto::ToHead& message) {
          perform(head_.on_message(PeerId{current_sender()->id()}, std::move(message)));
        },
        [this](const std::string& group, const GroupLife::Action& action) {
          perform(head_.on_group_action(group, action));
        },
        [this](caf::tick_atom) {
          perform(head_.on_tick());
          delayed_send(this, tick_period, caf::tick_atom::value);
        }};
  }

  void on_exit() override {
    for (const auto& [id, group] : groups_) send_exit(group, caf::exit_reason::user_shutdown);
    for (const auto& [id, peer] : peers_) send_exit(peer.proxy, caf::exit_reason::user_shutdown);
    groups_.clear();
    peers_.clear();
  }

 private:
  struct Peer {
    caf::actor proxy;
    net::Key key;
  };

  void accept(const std::shared_ptr<net::Link>& link, const net::Key& key) {
    const std::optional<Identity> identity = keyring_.find(key);
    if (!identity) return link->close();
    const caf::actor proxy = make_proxy<proto::ToHead, proto::FromHead>(
        system(), link, caf::actor_cast<caf::actor>(this));
    monitor(proxy);
    peers_[PeerId{proxy.id()}] = {proxy, key};
    head_.on_peer(PeerId{proxy.id()}, *identity);
  }

  void perform(Head::Actions actions) {
    for (HeadAction& action : actions) std::visit([this](auto& step) { perform(step); }, action);
  }

  void perform(Send& order) {
    const auto peer = peers_.find(order.peer);
    if (peer != peers_.end()) send(peer->second.proxy, std::move(order.message));
  }

  void perform(const Admit& admit) { keyring_.admit(admit); }

  void perform(const Revoke& revoke) {
    keyring_.revoke(revoke.key);
    for (const auto& [id, peer] : peers_) {
      if (peer.key == revoke.key) send_exit(peer.proxy, caf::exit_reason::user_shutdown);
    }
  }

  void perform(const Disconnect& disconnect) {
    log().warn("dropped a link: {}", disconnect.reason);
    send_exit(peers_.at(disconnect.peer).proxy, caf::exit_reason::user_shutdown);
  }

  void perform(const TellGroup& tell) {
    caf::actor& group = groups_[tell.group];
    if (!group) group = spawn(placement_group, tell.group, caf::actor_cast<caf::actor>(this));
    const bool is_last = std::holds_alternative<GroupLife::Removed>(tell.event);
    send(group, tell.event);
    if (is_last) groups_.erase(tell.group);
  }

  Head head_;
  Keyring& keyring_;
  std::map<PeerId, Peer> peers_;
  std::unordered_map<std::string, caf::actor> groups_;
};

}  // namespace

struct HeadServer::State {
  explicit State(std::map<net::Key, Identity> tickets) : keyring(std::move(tickets)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    thread.call([this] {
      listener.reset();
      if (head) caf::anon_send_exit(head, caf::exit_reason::user_shutdown);
      head = nullptr;
    });
  }

  Keyring keyring;
  ActorThread thread{"tuned-head"};
  caf::actor head;
  std::optional<net::Listener> listener;
  net::Endpoint endpoint;
};

HeadServer::HeadServer(const Options& options) : state_(std::make_unique<State>(options.tickets)) {
  Head::Settings settings{.may_grow = !options.listen.empty()};
  for (const auto& [key, identity] : options.tickets) {
    if (identity.role != Identity::Role::user) continue;
    settings.user_keys[identity.user] = net::KeyPair::generate().secret_key;
  }
  State& state = *state_;
  net::Listener::Options listening{
      .keys = options.keys,
      .listen = options.listen,
      .heartbeats = true,
      .admit = [&state](const net::Key& key) { return state.keyring.find(key).has_value(); },
      .on_link = [&state](
                     std::shared_ptr<net::Link> link,
                     const net::Key& key) { caf::anon_send(state.head, std::move(link), key); }};
  state.thread.call([&] {
    try {
      state.endpoint = state.listener.emplace(state.thread.loop(), listening).endpoint();
    } catch (const std::exception& error) {
      throw Error(ErrorCode::unavailable, error.what());
    }
    state.head = state.thread.system().spawn<HeadActor>(std::move(settings), &state.keyring);
  });
}

HeadServer::~HeadServer() = default;

const net::Endpoint& HeadServer::endpoint() const { return state_->endpoint; }

}  // namespace tuned::runtime
