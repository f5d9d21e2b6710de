#include "net/connect/listener.hpp"

#include <unistd.h>

#include <stdexcept>
#include <vector>

#include "net/link_limits.hpp"
#include "net/local/local_acceptor.hpp"
#include "net/tcp/tcp_acceptor.hpp"

namespace tuned::net {

struct Listener::State {
  Endpoint endpoint;
  std::vector<std::weak_ptr<Link>> links;
  std::shared_ptr<LocalAcceptor> local;
  std::shared_ptr<TcpAcceptor> tcp;

  void remember(const std::shared_ptr<Link>& link) {
    if (links.size() == links.capacity()) {
      std::erase_if(links, [](const auto& each) { return each.expired(); });
      links.reserve(2 * links.size());
    }
    links.push_back(link);
  }
};

Listener::Listener(Loop& loop, Options options) : state_(std::make_unique<State>()) {
  check_link_settings();
  if (options.keys.secret_key.size() != key_bytes) {
    throw std::runtime_error("cannot listen without a secret key of 32 bytes");
  }
  options.on_link = [state = state_.get(), take = std::move(options.on_link)](
                        std::shared_ptr<Link> link, const Key& public_key) {
    state->remember(link);
    take(std::move(link), public_key);
  };
  state_->endpoint.public_key = options.keys.public_key;
  state_->endpoint.uid = geteuid();
  // Neither acceptor starts until both exist, so a failure leaves nothing in the loop.
  if (options.local) state_->local = std::make_shared<LocalAcceptor>(loop, options);
  if (!options.listen.empty()) state_->tcp = TcpAcceptor::bind(loop, options);
  if (state_->local) {
    state_->endpoint.local_name = state_->local->name();
    state_->local->start();
  }
  if (state_->tcp) {
    state_->endpoint.address = state_->tcp->address();
    state_->tcp->start();
  }
}

Listener::~Listener() {
  for (const auto& each : state_->links) {
    if (const auto link = each.lock()) link->close();
  }
  if (state_->local) state_->local->stop();
  if (state_->tcp) state_->tcp->stop_listening();
}

const Endpoint& Listener::endpoint() const { return state_->endpoint; }

}  // namespace tuned::net
