#include "runtime/extension/services.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <deque>

#include "runtime/auth/ticket.hpp"
#include "runtime/client/connection/connection.hpp"
#include "runtime/extension/file_transfer.hpp"

namespace tuned::runtime {
namespace {

constexpr std::uint64_t frames_between_receipts = 64;
constexpr std::chrono::seconds patience_with_the_head{2};
constexpr std::chrono::seconds patience_with_a_program{20};

/// A link whose frames are messages to and from the head. It keeps each until the other end has
/// it, since a head that restarts loses those that it was passing on.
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
             .on_lost = on_lost,
             .on_back =
                 [link] {
                   link->resend();
                   link->ask_to_resend();
                 }});
    return link;
  }

  void start(Handlers handlers) override {
    const detail::Connection::Lock lock = connection_.lock();
    if (!closed_) handlers_ = std::make_shared<const Handlers>(std::move(handlers));
    connection_.loop().post([self = shared_from_this()] { self->deliver(); });
  }

  void send(std::string_view bytes, net::Flush flush) override {
    const detail::Connection::Lock lock = connection_.lock();
    if (closed_) return;
    proto::ToHead& message = unconfirmed_.emplace_back(addressed());
    message.mutable_tunnel()->set_frame(std::string(bytes));
    message.mutable_tunnel()->set_number(sent_++);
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
    unconfirmed_.empty() ? part() : ask_to_resend();  // The reply confirms the frames.
  }

  void dial(const std::string& service) {
    const detail::Connection::Lock lock = connection_.lock();
    service_ = service;
    resend();
  }

 private:
  [[nodiscard]] proto::ToHead addressed() const {
    proto::ToHead message;
    message.mutable_tunnel()->set_id(id_);
    message.mutable_tunnel()->set_received(received_);
    return message;
  }

  void part() {
    connection_.head().unsubscribe(id_);
    proto::ToHead message = addressed();
    message.mutable_tunnel()->set_close("the other side closed it");
    connection_.head().tell(message);
  }

  void ask_to_resend() {
    proto::ToHead message = addressed();
    message.mutable_tunnel()->mutable_resend();
    connection_.head().tell(message);
  }

  void resend() {
    if (!service_.empty() && received_ == 0 && unconfirmed_.size() == sent_) {
      proto::ToHead message = addressed();
      message.mutable_tunnel()->set_open(service_);
      connection_.head().tell(message);
    }
    for (const proto::ToHead& frame : unconfirmed_)
      connection_.head().tell(frame, net::Flush::soon);
  }

  void receive(proto::Tunnel message) {
    const std::shared_ptr<TunnelLink> alive = shared_from_this();
    while (!unconfirmed_.empty() &&
           (message.has_close() || unconfirmed_.front().tunnel().number() < message.received())) {
      unconfirmed_.pop_front();
    }
    const bool is_next = message.has_frame() && message.number() == received_;
    if (message.has_resend()) resend();
    if (is_next) ++received_;
    // A frame that comes twice shows that a receipt was lost.
    if (message.has_resend() ||
        (message.has_frame() && (!is_next || received_ % frames_between_receipts == 0))) {
      connection_.head().tell(addressed(), net::Flush::soon);
    }
    if (closed_ && unconfirmed_.empty()) part();
    if (closed_ || (!is_next && !message.has_close())) return;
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
        handlers->on_close({inbox_.front().close()});
      }
    }
  }

  detail::Connection& connection_;
  std::string id_;
  std::shared_ptr<const Handlers> handlers_;
  std::deque<proto::Tunnel> inbox_;
  std::string service_;  ///< At the end that dials.
  std::deque<proto::ToHead> unconfirmed_;
  std::uint64_t sent_ = 0;
  std::uint64_t received_ = 0;
  bool closed_ = false;
};

/// Whether the head still counts the node with this store.
bool is_alive(const detail::Context& context, const net::Key& store) {
  proto::ToHead request;
  request.mutable_list_nodes();
  try {
    const auto reply = context.connection->head().ask(std::move(request), patience_with_the_head);
    return std::ranges::any_of(reply.nodes(), [&](const proto::NodeRow& node) {
      return node.alive() && node.store().public_key() == store;
    });
  } catch (const Error&) {
    return context.connection->head().is_open();  // A head that is slow has not lost the node.
  }
}

}  // namespace

bool has_job_program(const detail::Context& context) {
  const ThisWorker* worker = context.connection->worker();
  return worker != nullptr && worker->setup().identity().has_job_program();
}

std::shared_ptr<net::Link> dial_service(const detail::Context& context, const std::string& name) {
  const std::shared_ptr<TunnelLink> link = TunnelLink::open(*context.connection, net::random_id());
  link->dial(name);
  return link;
}

void serve_tunnel(detail::Connection& connection, const proto::Tunnel& open) {
  const std::shared_ptr<net::Link> link = TunnelLink::open(connection, open.id());
  void* const service = ::dlsym(RTLD_DEFAULT, ("tuned_service_" + open.open()).c_str());
  if (service == nullptr) return link->close();
  // NOLINTNEXTLINE(*-reinterpret-cast): only a Service has such a name.
  reinterpret_cast<Service*>(service)({.connection = connection.shared_from_this()}, link);
}

void offer_snapshots(const detail::Context& context, ViewOf view_of) {
  context.connection->set_view_of(view_of);
}

std::string take_snapshot(const detail::Context& context, const std::string& scope) {
  proto::ToHead question;
  question.mutable_snapshot()->set_scope(scope);
  HeadLink& head = context.connection->head();
  try {
    return head.ask(question, patience_with_a_program).view();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unavailable || !head.is_open()) throw;
    throw Error(ErrorCode::unavailable, "the experiment's program does not answer.");
  }
}

std::string holder_of(const std::filesystem::path& ticket) { return Ticket::read(ticket).holder; }

NodeStore node_store(const detail::Context& context, const net::Endpoint& endpoint) {
  return {context.connection->store(endpoint),
          [context, key = endpoint.public_key] { return is_alive(context, key); }};
}

}  // namespace tuned::runtime
