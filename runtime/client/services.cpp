#include "runtime/client/services.hpp"

#include <deque>

#include "runtime/client/connection.hpp"

namespace tuned::runtime {
namespace {

/// A link whose frames are messages to and from the head.
class TunnelLink final : public net::Link, public std::enable_shared_from_this<TunnelLink> {
 public:
  TunnelLink(detail::Connection& connection, std::string id)
      : connection_(connection), id_(std::move(id)) {}

  static std::shared_ptr<TunnelLink> open(detail::Connection& connection, const std::string& id) {
    auto link = std::make_shared<TunnelLink>(connection, id);
    const auto on_lost = [link](const Error& error) {
      proto::Tunnel end;
      end.set_close(error.what());
      link->receive(std::move(end));
    };
    connection.head().subscribe(
        id, {.on_message = [link](auto& sent) { link->receive(std::move(*sent.mutable_tunnel())); },
             .on_lost = on_lost});
    return link;
  }

  void start(Handlers handlers) override {
    const detail::Connection::Lock lock = connection_.lock();
    if (!closed_) handlers_ = std::make_shared<const Handlers>(std::move(handlers));
    connection_.loop().post([self = shared_from_this()] { self->deliver(); });
  }

  void send(std::string_view bytes, net::Flush flush) override {
    proto::ToHead message = addressed();
    message.mutable_tunnel()->set_frame(std::string(bytes));
    connection_.head().tell(message, flush);
  }

  void send_with_fd(std::string_view /*bytes*/, int /*fd*/) override {
    throw std::logic_error("a file descriptor cannot pass through the head");
  }

  bool drain(std::chrono::milliseconds /*limit*/) override { return true; }
  [[nodiscard]] bool is_local() const override { return false; }

  void close() override {
    const std::shared_ptr<TunnelLink> alive = shared_from_this();
    const detail::Connection::Lock lock = connection_.lock();
    if (std::exchange(closed_, true)) return;
    handlers_.reset();
    connection_.head().unsubscribe(id_);
    proto::ToHead message = addressed();
    message.mutable_tunnel()->set_close("the other side closed it");
    connection_.head().tell(message);
  }

  [[nodiscard]] proto::ToHead addressed() const {
    proto::ToHead message;
    message.mutable_tunnel()->set_id(id_);
    return message;
  }

 private:
  void receive(proto::Tunnel message) {
    inbox_.push_back(std::move(message));
    deliver();
  }

  void deliver() {
    const detail::Connection::Lock lock = connection_.lock();
    for (; handlers_ && !inbox_.empty(); inbox_.pop_front()) {
      const std::shared_ptr<const Handlers> handlers = handlers_;
      if (inbox_.front().has_frame()) {
        handlers->on_frame({.bytes = inbox_.front().frame()});
      } else {
        close();
        handlers->on_close(inbox_.front().close());
      }
    }
  }

  detail::Connection& connection_;
  std::string id_;
  std::shared_ptr<const Handlers> handlers_;
  std::deque<proto::Tunnel> inbox_;
  bool closed_ = false;
};

std::map<std::string, Service>& services() {
  static auto* const registered = new std::map<std::string, Service>();
  return *registered;
}

}  // namespace

void register_service(const std::string& name, Service service) {
  services()[name] = std::move(service);
}

bool has_job_program(const detail::Context& context) {
  const ThisWorker* worker = context.connection->worker();
  return worker != nullptr && worker->setup().identity().has_job_program();
}

std::shared_ptr<net::Link> dial_service(const detail::Context& context, const std::string& name) {
  const std::shared_ptr<TunnelLink> link = TunnelLink::open(*context.connection, net::random_id());
  proto::ToHead message = link->addressed();
  message.mutable_tunnel()->set_open(name);
  context.connection->head().tell(message);
  return link;
}

void serve_tunnel(detail::Connection& connection, const proto::Tunnel& open) {
  const std::shared_ptr<TunnelLink> link = TunnelLink::open(connection, open.id());
  const auto service = services().find(open.open());
  if (service == services().end()) return link->close();
  service->second({.connection = connection.shared_from_this()}, link);
}

std::shared_ptr<StoreClient> store_at(const detail::Context& context,
                                      const net::Endpoint& endpoint) {
  return context.connection->store(endpoint);
}

}  // namespace tuned::runtime
