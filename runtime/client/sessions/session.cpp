#include "runtime/extension/session.hpp"

#include "runtime/client/groups/demand.hpp"
#include "runtime/client/tasks/lease.hpp"
#include "runtime/code/own_code.hpp"
#include "runtime/proto/amounts.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

SessionEnd::Cause cause_of(const Lease::End& end) {
  using Cause = SessionEnd::Cause;
  if (end.refused) return Cause::refused;
  if (end.cut_off) return Cause::cut_off;
  if (end.ending.node_lost()) return Cause::node_lost;
  return end.ending.is_machinery_fault() ? Cause::fault : Cause::failed;
}

}  // namespace

struct SessionPlan {
  std::shared_ptr<detail::Connection> connection;
  std::string owner;
  std::vector<proto::Function> functions;
  proto::Demand demand;
  std::optional<proto::Reserve> reserve;       ///< Unless it uses `group`.
  std::shared_ptr<detail::GroupHandle> group;  ///< Held so that it is not removed.
  bool reuse = false;
  std::function<void()> ship_again;
};

std::shared_ptr<const SessionPlan> plan_sessions(const detail::Context& owner,
                                                 const SessionOptions& options) {
  SessionPlan plan{.connection = owner.connection,
                   .owner = owner.connection->scope_of(owner),
                   .group = group_of(options.placement),
                   .reuse = options.reuse};
  if (options.bundles.empty() || (plan.group && options.bundles.size() > 1)) {
    throw Error(ErrorCode::invalid_argument,
                "`bundles` asks for a group for each trial, so it cannot go with placement.group.");
  }
  if (!plan.group && options.placement.bundle) {
    throw Error(ErrorCode::invalid_argument, "placement.bundle needs placement.group.");
  }
  std::vector functions{reinterpret_cast<detail::AnyFunction>(options.entry)};
  functions.insert(functions.end(), options.functions.begin(), options.functions.end());
  Runnable runnable =
      owner.connection->launches().prepare(owner, functions, options.env, options.files);
  plan.ship_again = [owner, functions, env = options.env, files = options.files] {
    // A new Launches, since the connection's own would skip what it has already sent.
    std::ignore = Launches().prepare(owner, functions, env, files);
  };
  plan.functions = std::move(runnable.functions);
  plan.demand =
      make_demand({}, options.bundles.front(), 0, options.placement, *runnable.launch, {});
  plan.demand.set_launch(runnable.launch->bytes);
  if (!plan.group) {
    proto::Reserve& reserve = plan.reserve.emplace();
    for (const Resources& bundle : options.bundles) {
      *reserve.add_bundles() = to_proto(to_amounts(bundle, 0));
    }
    reserve.set_strategy(static_cast<int>(options.strategy));
    reserve.mutable_first()->Swap(plan.demand.mutable_placement());
    plan.demand.mutable_placement()->set_bundle(0);
  }
  return std::make_shared<const SessionPlan>(std::move(plan));
}

void ship_again(const SessionPlan& plan) { plan.ship_again(); }

std::uint64_t offset_of(detail::AnyFunction function) {
  return locate({&function, 1}).functions.front().offset();
}

const std::string& launch_of(const SessionPlan& plan) { return plan.demand.launch(); }

/// Members need the connection's lock.
class Session::State : public std::enable_shared_from_this<State> {
 public:
  State(std::shared_ptr<const SessionPlan> plan, Events events)
      : plan_(std::move(plan)),
        connection_(*plan_->connection),
        events_(std::make_shared<const Events>(std::move(events))) {}

  [[nodiscard]] detail::Connection::Lock lock() { return connection_.lock(); }

  // The scope, the group and the lease are asked for in one write, and none waits for a reply.
  void open(const std::string& label, const std::vector<std::string>& logs,
            const std::vector<std::string>& faulty_nodes) {
    proto::RequestLease request;
    request.set_owner(plan_->owner);
    proto::Demand& demand = *request.mutable_demand() = plan_->demand;
    demand.set_scope(scope_);
    demand.set_label(label);
    demand.set_needs_new_worker(!faulty_nodes.empty());
    if (plan_->reserve) demand.mutable_placement()->set_group(net::random_id());

    proto::ToHead message;
    message.mutable_open_scope()->set_id(scope_);
    message.mutable_open_scope()->set_parent(plan_->owner);
    message.mutable_open_scope()->set_group(demand.placement().group());
    *message.mutable_open_scope()->mutable_about() = about(label, {});
    message.mutable_open_scope()->mutable_logs()->Assign(logs.begin(), logs.end());
    connection_.head().tell(message, net::Flush::soon);

    const std::shared_ptr<State> self = shared_from_this();
    if (plan_->reserve) {
      proto::Reserve& reserve = *message.mutable_reserve() = *plan_->reserve;
      reserve.set_id(demand.placement().group());
      reserve.set_scope(scope_);
      reserve.set_name(label);
      reserve.mutable_first()->mutable_avoided()->Assign(faulty_nodes.begin(), faulty_nodes.end());
      const auto on_reply = [self](const proto::Reply& reply) {
        if (reply.has_failure())
          self->end({SessionEnd::Cause::refused, from_proto(reply.failure())});
      };
      connection_.head().request(std::move(message), on_reply, net::Flush::soon);
    }
    lease_ =
        Lease::request(connection_, std::move(request),
                       {.on_placed = [self] { self->events()->on_placed(); },
                        .on_granted = [self] { self->on_granted(); },
                        .on_recalled = [self] { self->events()->on_asked_to_leave(); },
                        .on_answer = [self](proto::Answer& answer) { self->on_answer(answer); },
                        .on_end = [self](const Lease::End& end) { self->on_lease_end(end); }});
  }

  void send(proto::Call::Kind kind, std::string bytes) {
    if (!events_ || !lease_->is_usable()) return;  // on_end has come, or will.
    proto::Call call;
    call.set_kind(kind);
    call.set_arguments(std::move(bytes));
    if (kind == proto::Call::SESSION) {
      call_id_ = connection_.next_call_id();
      call.set_scope(scope_);
      call.set_is_last(!plan_->reuse);
      call.mutable_functions()->Assign(plan_->functions.begin(), plan_->functions.end());
    }
    call.set_id(call_id_);
    lease_->send(call);
  }

  void close(bool worker_is_idle) {
    if (!std::exchange(events_, {})) return;
    lease_->give_back(!worker_is_idle || !plan_->reuse, net::Flush::soon);
    proto::ToHead message;
    message.set_close_scope(scope_);
    connection_.head().tell(message);
  }

  void offer_to_leave() {
    if (events_ && connection_.head().may_return()) lease_->offer_to_leave();
  }

  [[nodiscard]] bool has_begun() const { return call_id_ != 0; }

 private:
  /// A copy, since an event may destroy the session.
  [[nodiscard]] std::shared_ptr<const Events> events() const { return events_; }

  void on_granted() {
    const proto::WorkerPlace& place = lease_->place();
    events()->on_ready({.node_name = place.node_name(),
                        .store = from_proto(place.store()),
                        .scope_folder = place.scope_folder()});
  }

  void on_answer(proto::Answer& answer) {
    if (answer.id() != call_id_) return;
    if (answer.is_ending()) {
      has_returned_ = true;
      return;
    }
    if (answer.more()) return events()->on_message(std::move(*answer.mutable_value()));
    if (!answer.has_failure()) return end({});
    end({SessionEnd::Cause::fault,
         Error(ErrorCode::unavailable, "could not run: " + answer.failure().message())});
  }

  void on_lease_end(const Lease::End& lost) {
    SessionEnd::Cause cause = cause_of(lost);
    if (has_returned_ && cause == SessionEnd::Cause::failed && lost.ending.crashed()) {
      cause = SessionEnd::Cause::returned;
    }
    end({cause, from_proto(lost.ending.failure()), lost.ending.node_name()});
  }

  void end(SessionEnd end) {
    const std::shared_ptr<const Events> last = events();
    close(end.cause == SessionEnd::Cause::returned);
    if (last) last->on_end(std::move(end));
  }

  std::shared_ptr<const SessionPlan> plan_;
  detail::Connection& connection_;
  std::shared_ptr<const Events> events_;  ///< Null once it is over.
  std::string scope_ = net::random_id();
  std::shared_ptr<Lease> lease_;
  std::uint64_t call_id_ = 0;
  bool has_returned_ = false;  ///< And its worker is running its exit handlers.
};

Session::Session(std::shared_ptr<const SessionPlan> plan, const std::string& label, Events events,
                 const std::vector<std::string>& logs, const std::vector<std::string>& faulty_nodes)
    : state_(std::make_shared<State>(std::move(plan), std::move(events))) {
  const detail::Connection::Lock lock = state_->lock();
  state_->open(label, logs, faulty_nodes);
}

Session::~Session() {
  const detail::Connection::Lock lock = state_->lock();
  state_->close(!state_->has_begun());
}

void Session::begin(std::string arguments) {
  const detail::Connection::Lock lock = state_->lock();
  state_->send(proto::Call::SESSION, std::move(arguments));
}

void Session::offer_to_leave() {
  const detail::Connection::Lock lock = state_->lock();
  state_->offer_to_leave();
}

void Session::send(std::string message) {
  const detail::Connection::Lock lock = state_->lock();
  state_->send(proto::Call::SESSION_MESSAGE, std::move(message));
}

}  // namespace tuned::runtime
