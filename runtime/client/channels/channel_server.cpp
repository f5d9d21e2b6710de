#include "runtime/client/channels/channel_server.hpp"

#include <unordered_map>

#include "runtime/client/channels/channel_queue.hpp"
#include "runtime/client/connection/call_limit.hpp"
#include "runtime/client/connection/connection.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

/// A link to a host that has vanished does not close, so a loan to another host expires.
constexpr std::chrono::seconds distant_loan_time{5};
constexpr std::chrono::microseconds distant_loan_time_per_byte{1};

detail::Encoded with_holds(std::string bytes, const HandleList& handles) {
  if (handles.empty()) return {std::move(bytes)};
  return {std::move(bytes), detail::or_own(nullptr).references().hold(handles)};
}

/// Puts a ChannelQueue on a worker's links. It must last as long as the process.
class ChannelServer final : public CallServer {
 public:
  ChannelServer(ThisWorker& worker, proto::ChannelState& state)
      : worker_(worker), queue_(state.capacity()) {
    for (proto::ChannelState::Value& value : *state.mutable_values()) {
      queue_.restore(with_holds(std::move(*value.mutable_encoded()), value.handles()));
    }
    if (state.is_closed()) queue_.on_close({});
  }

  void on_call(const std::shared_ptr<net::Link>& link, const proto::Call& call) override {
    using proto::ChannelRequest;
    if (!parse(call.arguments(), asked_)) {
      link->close();
      worker_.handles().on_closed(*link);
      return on_closed(*link);
    }
    // Only a local link shows all that a caller has written before its death.
    const ChannelQueue::Request request{.ticket = {caller_of(link), asked_.ticket()},
                                        .call = call.id(),
                                        .ahead = link->is_local() ? asked_.ahead() : 0};
    const auto value = [&] {
      return with_holds(std::move(*asked_.mutable_value()), call.handles());
    };
    proto::ChannelReply reply;
    switch (asked_.verb()) {
      case ChannelRequest::SEND:
        return queue_.on_send(request, value());
      case ChannelRequest::SEND_ON_CREDIT:
        return queue_.on_send_on_credit(request.ticket, value());
      case ChannelRequest::RECEIVE:
        return queue_.on_receive(request);
      case ChannelRequest::CLOSE:
        return queue_.on_close(request);
      case ChannelRequest::TAKE:
        if (!queue_.on_take(request.ticket)) reply.set_status(proto::ChannelReply::WITHDRAWN);
        break;
      case ChannelRequest::WITHDRAW:
        queue_.on_withdraw(request.ticket);
        break;
      default:
        queue_.on_release(request.ticket);
    }
    if (call.id() != 0) answer(*link, call.id(), reply, {});
  }

  void on_closed(const net::Link& link) override {
    const auto caller = callers_.extract(&link);
    if (!caller) return;
    links_.erase(caller.mapped());
    queue_.on_caller_lost(caller.mapped());
  }

  void on_turn() override {
    // It moves in one message. Only a single value can be too large for that.
    if (move_ == Move::none && worker_.told_to_drain() && queue_.bytes() <= max_call_bytes) {
      move_ = Move::settling;
      queue_.set_paused(true);
    }
    for (ChannelQueue::Reply& reply : queue_.advance()) {
      const auto link = links_.find(reply.request.ticket.caller);
      if (link == links_.end()) continue;
      if (!link->second->is_local() && !reply.message.values().empty()) expire_later(reply);
      answer(*link->second, reply.request.call, reply.message, std::move(reply.holds));
    }
    if (move_ == Move::settling && queue_.is_settled()) ask_to_move();
  }

 private:
  enum class Move { none, settling, asked };

  ChannelQueue::Caller caller_of(const std::shared_ptr<net::Link>& link) {
    const auto [entry, is_new] = callers_.try_emplace(link.get());
    if (is_new) links_[entry->second = ChannelQueue::Caller{++last_caller_}] = link;
    return entry->second;
  }

  void answer(net::Link& link, std::uint64_t call, const proto::ChannelReply& reply,
              detail::Holds holds) {
    proto::Answer message;
    message.set_id(call);
    message.set_value(reply.SerializeAsString());
    worker_.handles().complete(message, std::move(holds));
    if (message.loan() != 0) worker_.handles().on_sending(link, message);
    send(link, message);
  }

  void expire_later(const ChannelQueue::Reply& loan) {
    const auto bytes = std::ssize(loan.message.values(0));
    worker_.loop().after(distant_loan_time + bytes * distant_loan_time_per_byte,
                         [this, ticket = loan.request.ticket] { queue_.on_expired(ticket); });
  }

  /// The head starts the channel on another node, and stops this process. The calls that are left
  /// unanswered here have had no effect, so their callers repeat them there.
  void ask_to_move() {
    move_ = Move::asked;
    proto::ToHead message;
    proto::Spawn& spawn = *message.mutable_move_actor();
    proto::ActorBody& body = *spawn.mutable_body();
    proto::ChannelState state;
    state.set_capacity(queue_.capacity());
    state.set_is_closed(queue_.is_closed());
    for (const ChannelQueue::Value& value : queue_.values()) {
      proto::ChannelState::Value& saved = *state.add_values();
      saved.set_encoded(value.encoded.bytes);
      list_handles(value.encoded.holds, *saved.mutable_handles());
      list_handles(value.encoded.holds, *body.mutable_handles());
    }
    *body.mutable_entry() = worker_.setup().actor().entry();
    body.set_arguments(state.SerializeAsString());
    spawn.mutable_demand()->set_launch(worker_.setup().launch().SerializeAsString());
    detail::or_own(nullptr).head().request(std::move(message), [this](const proto::Reply& reply) {
      // Refused for its user's bound, it serves here for as long as the node lasts.
      if (reply.has_failure() && from_proto(reply.failure()).code() == ErrorCode::limit_exceeded) {
        worker_.loop().post([this] { queue_.set_paused(false); });
      }
    });
  }

  ThisWorker& worker_;
  ChannelQueue queue_;
  proto::ChannelRequest asked_;  ///< Reused, to save allocations.
  std::unordered_map<const net::Link*, ChannelQueue::Caller> callers_;
  std::unordered_map<ChannelQueue::Caller, std::shared_ptr<net::Link>> links_;
  std::uint64_t last_caller_ = 0;
  Move move_ = Move::none;
};

}  // namespace

detail::ActorInstance start_channel_server(std::string_view arguments) {
  proto::ChannelState state;
  if (!parse(arguments, state)) {
    throw Error(ErrorCode::invalid_argument, "the channel's state cannot be read.");
  }
  ThisWorker& worker = *ThisWorker::get();
  worker.serve_with(std::make_unique<ChannelServer>(worker, state));
  return {};
}

}  // namespace tuned::runtime
