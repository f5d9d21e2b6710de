#include "runtime/actor/proxy.hpp"

#include <caf/actor_config.hpp>
#include <caf/actor_proxy.hpp>
#include <caf/make_actor.hpp>
#include <caf/sec.hpp>
#include <caf/system_messages.hpp>

namespace tuned::runtime {
namespace {

class LinkProxy final : public caf::actor_proxy {
 public:
  LinkProxy(caf::actor_config& config, std::shared_ptr<net::Link> link, ProxyCodec::Encode encode)
      : actor_proxy(config), link_(std::move(link)), encode_(std::move(encode)) {}

  void enqueue(caf::mailbox_element_ptr what, caf::execution_unit* /*context*/) override {
    if (const auto bytes = encode_(what->content())) {
      link_->send(*bytes, net::Flush::soon);
    } else if (what->content().match_elements<caf::exit_msg>()) {
      lose({"it was closed"});
    }
  }

  void kill_proxy(caf::execution_unit* context, caf::error reason) override {
    link_->close();
    cleanup(std::move(reason), context);
  }

  void lose(const net::CloseReason& reason) {
    kill_proxy(nullptr,
               make_error(caf::sec::runtime_error, reason.text, static_cast<int>(reason.kind)));
  }

 private:
  std::shared_ptr<net::Link> link_;
  ProxyCodec::Encode encode_;
};

}  // namespace

caf::actor make_proxy(caf::actor_system& system, std::shared_ptr<net::Link> link,
                      const caf::actor& receiver, ProxyCodec codec) {
  caf::actor_config config;
  net::Link& own_link = *link;
  auto proxy =
      caf::make_actor<LinkProxy, caf::actor>(system.next_actor_id(), system.node(), &system, config,
                                             std::move(link), std::move(codec.encode));
  const auto lose = [proxy](const net::CloseReason& reason) {
    static_cast<LinkProxy*>(caf::actor_cast<caf::abstract_actor*>(proxy))->lose(reason);
  };
  const auto deliver = [proxy, receiver, lose, decode = std::move(codec.decode)](net::Frame frame) {
    std::optional<caf::message> message = decode(frame.bytes);
    if (!message) return lose({"it sent a message that cannot be read"});
    receiver->enqueue(caf::actor_cast<caf::strong_actor_ptr>(proxy), caf::make_message_id(),
                      std::move(*message), nullptr);
  };
  own_link.start({.on_frame = deliver, .on_close = lose});
  return proxy;
}

net::CloseReason close_reason(const caf::error& reason) {
  if (!reason || !reason.context().match_elements<std::string, int>()) return {"it ended"};
  return {reason.context().get_as<std::string>(0),
          static_cast<net::CloseReason::Kind>(reason.context().get_as<int>(1))};
}

}  // namespace tuned::runtime
