#include "runtime/client/pools/pool_channel.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>

#include "runtime/base/log.hpp"
#include "runtime/client/actors/destinations.hpp"
#include "runtime/client/connection/call_limit.hpp"
#include "runtime/extension/environment.hpp"
#include "runtime/proto/convert.hpp"

#include "runtime/base/text.hpp"
#include "runtime/client/connection/kills.hpp"

namespace tuned::runtime {
namespace {

constexpr int without_limit = -1;
/// An actor that takes so much longer to start than the first may be waiting for resources, and its
/// keys should not.
constexpr std::chrono::seconds late_start{5};
/// The first may itself have waited, for a node.
constexpr std::chrono::seconds longest_usual_start{55};

std::atomic<std::size_t> waiting_in_process = 0;

}  // namespace

PoolChannel::PoolChannel(detail::Connection& connection, const PoolOptions& options,
                         PoolSizes sizes, proto::Spawn spawn, detail::Holds holds)
    : connection_(connection),
      spawn_(std::move(spawn)),
      holds_(std::move(holds)),
      label_("the pool of " + spawn_.demand().label()),
      wanted_node_(options.placement.node),
      life_(std::move(sizes), options.max_restarts),
      max_waiting_calls_(options.max_waiting_calls),
      opening_(std::make_shared<detail::Outcome>(connection, std::weak_ptr<Source>())) {
  // The head restarts without limit: the pool itself counts consecutive crashes.
  spawn_.set_max_restarts(options.max_restarts > 0 ? without_limit : 0);
  spawn_.set_is_of_pool(true);
  list_handles(holds_, *spawn_.mutable_body()->mutable_handles());
  if (is_private()) own_variables_ = current_variables();
}

bool PoolChannel::any_call_waits() { return waiting_in_process > 0; }

bool PoolChannel::is_private() const { return connection_.route_to({}).relay == nullptr; }

std::shared_ptr<detail::Outcome> PoolChannel::open() {
  const std::shared_ptr<PoolChannel> self = shared_from_this();
  connection_.head().subscribe(
      id_, {.on_message = [self](proto::FromHead&) { self->perform(PoolLife::ListNodes{}); },
            .on_lost = [self](const Error& error) { self->close(error); }});
  proto::ToHead watch;
  watch.set_watch_nodes(id_);
  connection_.head().tell(watch, net::Flush::soon);
  perform(PoolLife::ListNodes{});
  return opening_;
}

void PoolChannel::perform(const PoolLife::ListNodes& /*list*/) {
  // The head's messages keep their order, so a list that has yet to come is new enough.
  if (std::exchange(is_listing_, true)) return;
  proto::ToHead question;
  proto::ListNodes& list = *question.mutable_list_nodes();
  for (const std::string& name : life_.sizes().variables()) list.add_variables(name);
  connection_.head().request(std::move(question), [self = shared_from_this()](proto::Reply& reply) {
    self->on_nodes(reply);
  });
}

void PoolChannel::on_nodes(const proto::Reply& reply) {
  is_listing_ = false;
  if (reply.has_failure()) close(from_proto(reply.failure()));
  std::vector<NodeOffer> offers;
  for (const proto::NodeRow& row : reply.nodes()) {
    if (row.alive() && (!row.is_draining() || life_.knows(row.id()))) {
      offers.push_back({row.id(),
                        row.name(),
                        row.address(),
                        from_proto(row.total()),
                        from_proto(row.labels()),
                        from_proto(row.variables()),
                        {row.undeclared().begin(), row.undeclared().end()}});
      offers.back().variables.merge(Variables(own_variables_));
    }
  }
  const auto is_wanted = [this](const proto::NodeRow& row) {
    return row.alive() && (row.id() == wanted_node_ || row.name() == wanted_node_);
  };
  if (!closed_ && is_id(wanted_node_) && std::ranges::none_of(reply.nodes(), is_wanted)) {
    close({ErrorCode::unavailable, label_ + " can run only on a node that was lost."});
  }
  if (closed_) return;
  const PoolLife::Actions actions = life_.on_nodes(offers);
  if (!opening_->has_ended() && is_private() && life_.is_empty()) {
    const std::string why = life_.fault()
                                ? life_.fault()->what()
                                : "it needs a node that " + life_.sizes().describe_needs() + '.';
    return close({ErrorCode::invalid_argument,
                  fmt::format("{} can have no actor on this machine: {}", label_, why)});
  }
  carry_out(actions);
  opening_->succeed({});
}

void PoolChannel::perform(const PoolLife::Start& start) {
  const std::string id = net::random_id();
  proto::ToHead message;
  proto::Spawn& spawn = *message.mutable_spawn() = spawn_;
  spawn.set_id(id);
  spawn.mutable_demand()->mutable_placement()->set_node(start.node);
  spawn.mutable_body()->set_max_concurrency(static_cast<std::uint32_t>(start.max_concurrency));
  const auto tell = [pool = weak_from_this(), member = start.member](ActorChannel::Event event,
                                                                     const Error* why) {
    if (const std::shared_ptr<PoolChannel> self = pool.lock()) self->on_event(member, event, why);
  };
  const auto on_reply = [tell](const proto::Reply& reply) {
    if (!reply.has_failure()) return;
    const Error refusal = from_proto(reply.failure());
    tell(ActorChannel::Event::dead, &refusal);
  };
  connection_.head().request(std::move(message), on_reply, net::Flush::soon);
  const std::shared_ptr<ActorChannel>& actor = actors_[start.member] =
      ActorChannel::open(connection_, id, spawn_.demand().label());
  actor->own(nullptr);
  actor->follow(tell);
  if (has_futures(arguments_)) give_arguments(actor);

  keyed_.on_started(start.member);
  if (first_start_time_) time_start(start.member, *first_start_time_);
}

void PoolChannel::on_ready(MemberId member) {
  life_.set_ready(member, true);
  keyed_.on_ready(member);
  if (first_start_time_) return;
  const net::Loop::Clock::duration taken = net::Loop::Clock::now() - opened_;
  first_start_time_ = taken;
  for (const auto& [other, actor] : actors_) time_start(other, taken);
}

void PoolChannel::time_start(MemberId member, net::Loop::Clock::duration usual) {
  const auto on_overdue = [pool = weak_from_this(), member] {
    const std::shared_ptr<PoolChannel> self = pool.lock();
    if (!self) return;
    const detail::Connection::Lock lock = self->connection_.lock();
    if (self->closed_) return;
    self->keyed_.on_start_overdue(member);
    self->dispatch();
  };
  net::Loop& loop = connection_.loop();
  const auto delay = std::min<net::Loop::Clock::duration>(usual, longest_usual_start) + late_start;
  loop.post([&loop, delay, on_overdue] { loop.after(delay, on_overdue); });
}

void PoolChannel::perform(const PoolLife::Release& release) {
  keyed_.on_gone(release.member);
  actors_.extract(release.member).mapped()->drop_handle();
}

void PoolChannel::perform(const PoolLife::Warn& warn) { log().warn("{} {}", label_, warn.text); }

void PoolChannel::on_event(MemberId member, ActorChannel::Event event, const Error* why) {
  using enum ActorChannel::Event;
  if (closed_) return;
  keyed_.on_calls_ended(member);
  if (event == restarting) return carry_out(life_.on_crash(member, *why));
  if (event == dead) return carry_out(life_.on_dead(member, *why));
  if (event == leaving) return carry_out(life_.on_leaving(member));
  if (event == reachable) {
    on_ready(member);
  } else {
    life_.on_call_ended(member, event == answered);
  }
  dispatch();
}

void PoolChannel::carry_out(const PoolLife::Actions& actions) {
  for (const PoolLife::Action& action : actions) {
    std::visit([this](const auto& step) { perform(step); }, action);
  }
  dispatch();
}

void PoolChannel::dispatch() {
  if (const std::optional<Error>& fault = life_.fault()) {
    fail_waiting({fault->code(), fmt::format("{} has no actor: {}", label_, fault->what())});
  }
  dispatch_keyed();
  for (std::optional<MemberId> member; !waiting_.empty() && (member = life_.least_busy());) {
    ActorChannel& actor = *actors_.at(*member);
    if (!actor.can_send()) {
      life_.set_ready(*member, false);
      continue;
    }
    Waiting next = take(waiting_.begin());
    life_.on_call_sent(*member);
    keyed_.on_call_without_key(*member);
    actor.call(next.method, std::move(next.arguments), std::move(next.outcome));
  }
  dispatch_keyed();  // Keys may have left their turn to a call that has gone elsewhere.
  if (has_handle_ || !waiting_.empty() || keyed_.size() > 0) return;
  close({ErrorCode::unavailable, label_ + " has no handle left."});
}

void PoolChannel::dispatch_keyed() {
  const auto is_free = [this](MemberId member) { return life_.is_free(member); };
  while (const std::optional<MemberId> member = keyed_.next_member(is_free, !waiting_.empty())) {
    ActorChannel& actor = *actors_.at(*member);
    if (!actor.can_send()) {
      life_.set_ready(*member, false);
      continue;
    }
    Waiting next = count_out(keyed_.take_next(*member));
    life_.on_call_sent(*member);
    actor.call(next.method, std::move(next.arguments), std::move(next.outcome));
  }
}

std::shared_ptr<detail::Outcome> PoolChannel::call(std::uint64_t method, detail::Encoded arguments,
                                                   const std::optional<std::string>& key) {
  auto outcome = std::make_shared<detail::Outcome>(connection_, weak_from_this());
  call(method, std::move(arguments), key, outcome);
  return outcome;
}

void PoolChannel::call(std::uint64_t method, detail::Encoded arguments,
                       const std::optional<std::string>& key,
                       const std::shared_ptr<detail::Outcome>& outcome) {
  if (closed_) return outcome->fail(*closed_);
  ++waiting_in_process;
  waiting_bytes_ += arguments.bytes.size();
  Waiting waiting{method, std::move(arguments), outcome};
  key ? keyed_.add(*key, std::move(waiting)) : waiting_.push_back(std::move(waiting));
  dispatch();
}

void PoolChannel::hold(const std::shared_ptr<detail::Outcome>& call) {
  closed_ ? call->fail(*closed_) : held_.add(call);
}

void PoolChannel::on_arguments(const detail::Encoded& arguments) {
  if (closed_) return;
  arguments_ = copy_of(arguments);
  for (const auto& [member, actor] : actors_) give_arguments(actor);
}

void PoolChannel::give_arguments(std::shared_ptr<ActorChannel> actor) {
  start_dependent_work(connection_, std::make_shared<ActorConstructor>(std::move(actor)),
                       copy_of(arguments_));
}

PoolChannel::Waiting PoolChannel::take(const std::deque<Waiting>::iterator& call) {
  Waiting taken = std::move(*call);
  waiting_.erase(call);
  return count_out(std::move(taken));
}

PoolChannel::Waiting PoolChannel::count_out(Waiting call) {
  waiting_bytes_ -= call.arguments.bytes.size();
  --waiting_in_process;
  if (room_ && !is_full()) std::exchange(room_, {})->succeed({});
  return call;
}

void PoolChannel::fail_waiting(const Error& why) {
  while (!waiting_.empty()) take(waiting_.begin()).outcome->fail(why);
  for (Waiting& call : keyed_.withdraw_all()) count_out(std::move(call)).outcome->fail(why);
}

bool PoolChannel::is_full() const {
  return waiting_.size() + keyed_.size() >= max_waiting_calls_ || waiting_bytes_ >= max_call_bytes;
}

std::shared_ptr<detail::Outcome> PoolChannel::congestion() {
  if (is_full() && !room_) {
    room_ = std::make_shared<detail::Outcome>(connection_, std::weak_ptr<Source>());
  }
  return room_;
}

bool PoolChannel::withdraw(const detail::Outcome& outcome) {
  const auto is_it = [&outcome](const Waiting& call) { return call.outcome.get() == &outcome; };
  if (const auto call = std::ranges::find_if(waiting_, is_it); call != waiting_.end()) {
    take(call);
  } else if (std::optional<Waiting> keyed = keyed_.withdraw(is_it)) {
    count_out(std::move(*keyed));
  } else {
    return false;
  }
  dispatch();
  return true;
}

bool PoolChannel::add_awaited(proto::Blocked& blocked) const {
  if (held_.holds_constructor()) return true;
  for (const auto& [member, actor] : actors_) blocked.add_actors(actor->actor());
  return !actors_.empty();
}

std::vector<PoolNode> PoolChannel::nodes() const {
  return closed_ ? std::vector<PoolNode>() : life_.nodes();
}

void PoolChannel::drop_handle() {
  has_handle_ = false;
  dispatch();
}

std::vector<std::shared_ptr<detail::Outcome>> PoolChannel::kill() {
  std::vector<std::shared_ptr<detail::Outcome>> kills;
  kills.reserve(actors_.size());
  for (const auto& [member, actor] : actors_) {
    proto::ToHead message;
    message.mutable_kill_actor()->set_id(actor->actor());
    kills.push_back(request_kill(connection_, std::move(message)));
  }
  close({ErrorCode::unavailable, label_ + " was killed."});
  return kills;
}

void PoolChannel::close(const Error& why) {
  if (closed_) return;
  closed_ = why;
  opening_->fail(why);
  fail_waiting(why);
  held_.fail(why);
  holds_.clear();
  arguments_ = {};
  // Each channel stays until its running calls are done, and then frees its actor.
  for (const auto& [member, actor] : std::exchange(actors_, {})) actor->drop_handle();
  proto::ToHead unwatch;
  unwatch.set_unwatch_nodes(id_);
  connection_.head().tell(unwatch, net::Flush::soon);
  connection_.head().unsubscribe(id_);
}

}  // namespace tuned::runtime
