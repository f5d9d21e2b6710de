#include "runtime/node/uplink.hpp"

#include "runtime/actor/control_messages.hpp"
#include "runtime/actor/proxy.hpp"
#include "runtime/auth/ticket.hpp"
#include "runtime/base/log.hpp"
#include "runtime/proto/convert.hpp"

#include <caf/send.hpp>

namespace tuned::runtime {

Uplink::Uplink(caf::scheduled_actor& self, net::Loop& loop, const NodeOptions& options,
               Events events)
    : self_(self),
      loop_(loop),
      options_(options),
      events_(std::move(events)),
      redial_(Redial::Policy{.head_may_return = !options.is_heads,
                             .retries_first_link = false,
                             .retries_refused_key = true,
                             .timeout = options.head_timeout}) {
  dial();
  say_hello();
}

Uplink::~Uplink() {
  loop_.cancel(dial_timer_);
  loop_.cancel(second_timer_);
  if (head_) caf::anon_send_exit(head_, caf::exit_reason::user_shutdown);
}

void Uplink::dial() {
  silent_s_ = 0;
  head_ = make_proxy<proto::FromHead, proto::ToHead>(
      self_.system(), net::dial(loop_, options_.head, options_.keys, redial_.dial_options()),
      caf::actor_cast<caf::actor>(&self_));
  self_.monitor(head_);
  if (!options_.is_heads) caf::anon_send(head_, redial_.greeting());
}

void Uplink::say_hello() {
  proto::ToHead hello;
  hello.set_request(1);
  hello.mutable_node_hello();
  tell(std::move(hello));
}

void Uplink::join() {
  proto::ToHead message;
  *message.mutable_join() = events_.describe();
  tell(std::move(message));
}

void Uplink::tell(proto::ToHead message) {
  // Workers must not wait for a head that is away, so beyond this their oldest output is dropped.
  constexpr std::size_t max_kept_bytes = std::size_t{16} << 20U;
  if (!options_.is_heads) inventory_.on_report(message);
  if (!is_away() && head_) return caf::anon_send(head_, std::move(message));
  if (!message.has_output()) return;
  kept_bytes_ += message.ByteSizeLong() + sizeof message;
  kept_output_.push_back(std::move(message));
  for (; kept_bytes_ > max_kept_bytes; kept_output_.pop_front()) {
    kept_bytes_ -= kept_output_.front().ByteSizeLong() + sizeof message;
  }
}

void Uplink::on_order(const proto::FromHead& message) {
  silent_s_ = 0;
  if (!options_.is_heads) inventory_.on_order(message);
  if (message.has_greeted()) return on_greeted();
  if (message.has_dismissed()) return give_up(from_proto(message.dismissed()));
  if (message.has_reply()) return give_up(from_proto(message.reply().failure()));
  if (!message.has_joined()) return;
  if (message.joined().has_failure()) return give_up(from_proto(message.joined().failure()));
  timeout_s_ = message.joined().timeout_s();
  if (redial_.is_accepted()) return;
  redial_.on_accepted();
  if (!options_.is_heads) on_second();
}

void Uplink::on_greeted() {
  if (!redial_.on_greeted()) return;
  log().info("the head is back");
  say_hello();
  kept_bytes_ = 0;
  // Send buffered output first, since the head drops the output of a worker that has exited.
  for (proto::ToHead& output : std::exchange(kept_output_, {})) tell(std::move(output));
  proto::ToHead message;
  *message.mutable_rejoin() = inventory_.restate();
  *message.mutable_rejoin()->mutable_join() = events_.describe();
  tell(std::move(message));
  for (proto::ToHead& request : inventory_.open_requests()) tell(std::move(request));
}

void Uplink::on_down(const net::CloseReason& reason) {
  head_ = nullptr;
  if (has_given_up_) return;
  const Error error = head_failure(options_.head.address, reason, redial_.is_accepted());
  const Redial::Loss loss = redial_.on_closed(reason.kind, net::Loop::Clock::now());
  if (loss == Redial::Loss::for_good) return give_up(error);
  if (loss == Redial::Loss::now_away) {
    log().warn("{} Its workers go on while it dials again.", error.what());
    events_.on_away();
  }
  dial_timer_ = loop_.after(redial_.next_pause(), [this] { dial(); });
}

void Uplink::on_second() {
  if (has_given_up_) return;
  second_timer_ = loop_.after(std::chrono::seconds(1), [this] { on_second(); });
  if (redial_.has_timed_out(net::Loop::Clock::now())) {
    return give_up({ErrorCode::unavailable, "the head has been out of reach for --head-timeout."});
  }
  // A link that is being made has a time limit of its own.
  if (is_away() || !head_) return;
  if (++silent_s_ > timeout_s_ + 1) {
    return caf::anon_send_exit(head_, caf::exit_reason::user_shutdown);
  }
  ping();
}

void Uplink::ping() {
  proto::ToHead message;
  *message.mutable_ping() = events_.status();
  tell(std::move(message));
}

void Uplink::give_up(const Error& error) {
  if (!std::exchange(has_given_up_, true)) events_.on_lost(error);
}

}  // namespace tuned::runtime
