#include "runtime/client/connection/head_link.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <future>

#include "runtime/auth/ticket.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/terminal.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

void print(const proto::Output& output) {
  std::FILE* stream = output.is_error() ? stderr : stdout;
  std::string marked(room_for_text(::fileno(stream)));
  for (std::string_view rest = output.text(); !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    marked.append("(").append(output.origin()).append(") ").append(line).append("\n");
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
  }
  // Through stdio, so that it keeps its place among what the program prints itself.
  static_cast<void>(std::fwrite(marked.data(), 1, marked.size(), stream));
  static_cast<void>(std::fflush(stream));
}

std::chrono::duration<double> head_timeout() {
  const char* setting = std::getenv("TUNED_HEAD_TIMEOUT");
  const std::string_view text = setting != nullptr ? setting : "";
  if (text.empty()) return usual_head_timeout;
  double seconds = -1;
  const bool is_whole = std::from_chars(text.begin(), text.end(), seconds).ptr == text.end();
  if (is_whole && seconds >= 0) return std::chrono::duration<double>(seconds);
  throw Error(ErrorCode::invalid_argument,
              "TUNED_HEAD_TIMEOUT must be a number of seconds, such as 600 or 0.");
}

Redial::Policy redial_policy(bool may_return, bool is_worker) {
  if (is_worker || !may_return) return {.head_may_return = may_return};
  return {.retries_first_link = false, .timeout = head_timeout()};
}

}  // namespace

HeadLink::HeadLink(net::Loop& loop, std::recursive_mutex& mutex, net::Endpoint head,
                   net::KeyPair keys, bool is_worker)
    : loop_(loop),
      mutex_(mutex),
      head_(std::move(head)),
      keys_(std::move(keys)),
      redial_(redial_policy(may_return(), is_worker)) {}

void HeadLink::dial() {
  net::DialOptions options = redial_.dial_options();
  options.shares_memory_after = net::frames_of_a_busy_link;
  link_ = net::dial(loop_, head_, keys_, options);
  link_->start({.on_frame = [this](net::Frame frame) { on_frame(frame.bytes); },
                .on_close =
                    [this](const net::CloseReason& reason) {
                      loop_.post([this, reason] { on_closed(reason); });  // Behind posted messages.
                    }});
  if (may_return()) send(*link_, redial_.greeting(), net::Flush::soon);
}

void HeadLink::on_frame(std::string_view bytes) {
  proto::FromHead message;
  if (!parse(bytes, message)) {
    return close(head_failure(head_.address, {"it sent a message that cannot be read"}, true));
  }
  if (!message.has_output() && posted_messages_ == 0) return on_message(message);
  // Printing may block or raise SIGPIPE, so it is posted: a user's thread may be running this.
  ++posted_messages_;
  loop_.post([this, message = std::move(message)]() mutable {
    --posted_messages_;
    if (!is_open()) return;
    if (message.has_output()) print(message.output());
    on_message(message);
  });
}

void HeadLink::on_closed(const net::CloseReason& reason) {
  const std::lock_guard lock(mutex_);
  if (lost_) return;
  const Error error = head_failure(head_.address, reason, redial_.is_accepted());
  const auto now = net::Loop::Clock::now();
  const Redial::Loss loss = redial_.on_closed(reason.kind, now);
  if (loss == Redial::Loss::for_good) return close(error);
  const auto& timeout = redial_.policy().timeout;
  if (timeout && redial_.has_timed_out(now)) {
    return close({error.code(), fmt::format("{} It was not back within TUNED_HEAD_TIMEOUT ({} s).",
                                            error.what(), timeout->count())});
  }
  if (loss == Redial::Loss::now_away) {
    ++absences_;
    if (timeout) log().warn("{} Waiting up to {} s for it.", error.what(), timeout->count());
    if (duties_.on_away) duties_.on_away();
  }
  loop_.after(redial_.next_pause(), [this] {
    const std::lock_guard held(mutex_);
    if (!lost_) dial();
  });
}

void HeadLink::on_greeted() {
  if (!redial_.on_greeted()) return;
  if (redial_.policy().timeout) log().warn("the head is back.");
  for (const proto::ToHead& message : open_requests_.restate())
    send(*link_, message, net::Flush::soon);
  for (const auto& [id, subscriber] : subscribers_) {
    if (subscriber.on_back) subscriber.on_back();
  }
}

void HeadLink::tell(const proto::ToHead& message, net::Flush flush) {
  const std::lock_guard lock(mutex_);
  if (lost_) return;
  if (may_return()) {
    if (message.request() == 0 && OpenRequests::must_arrive(message)) {
      return request(
          message, [](const proto::Reply& /*reply*/) {}, flush);
    }
    open_requests_.on_told(message);
  }
  if (!link_) dial();
  if (!redial_.is_away()) send(*link_, message, flush);
}

void HeadLink::request(proto::ToHead message, OnReply on_reply, net::Flush flush) {
  const std::lock_guard lock(mutex_);
  message.set_request(++last_request_);
  requests_[last_request_] = std::move(on_reply);
  if (lost_) loop_.post([this] { fail_waiters(); });
  tell(message, flush);
}

proto::Reply HeadLink::exchange(proto::ToHead message, std::optional<std::chrono::seconds> limit) {
  const auto promise = std::make_shared<std::promise<proto::Reply>>();
  std::future<proto::Reply> future = promise->get_future();
  request(std::move(message),
          [promise](proto::Reply& reply) { promise->set_value(std::move(reply)); });
  const auto has_come = [&future] {
    return future.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  };
  if (loop_.help_until(has_come) || !limit || future.wait_for(*limit) == std::future_status::ready)
    return future.get();
  proto::Reply silence;
  *silence.mutable_failure() = to_proto(head_failure(head_.address, {"it does not answer"}, false));
  return silence;
}

proto::Reply HeadLink::ask(proto::ToHead message, std::optional<std::chrono::seconds> limit) {
  proto::Reply reply = exchange(std::move(message), limit);
  if (reply.has_failure()) throw from_proto(reply.failure());
  return reply;
}

void HeadLink::subscribe(const std::string& id, Subscriber subscriber) {
  const std::lock_guard lock(mutex_);
  subscribers_[id] = std::move(subscriber);
  if (lost_) loop_.post([this] { fail_waiters(); });
}

void HeadLink::unsubscribe(const std::string& id) {
  const std::lock_guard lock(mutex_);
  open_requests_.forget(id);
  const auto dropped = subscribers_.extract(id);  // Its destructor may call this link again.
}

void HeadLink::notify(const std::string& id, proto::FromHead& message) {
  const auto subscriber = subscribers_.find(id);
  if (subscriber == subscribers_.end()) return;
  const auto on_message = subscriber->second.on_message;  // It may unsubscribe.
  on_message(message);
}

void HeadLink::on_message(proto::FromHead& message) {
  const std::lock_guard lock(mutex_);
  redial_.on_accepted();
  if (may_return()) open_requests_.on_heard(message);
  if (message.has_reply()) {
    if (const auto request = requests_.extract(message.request())) {
      request.mapped()(*message.mutable_reply());
    }
  } else if (message.has_actor_state()) {
    notify(message.actor_state().id(), message);
  } else if (message.has_lease_state()) {
    notify(message.lease_state().id(), message);
  } else if (message.has_tunnel()) {
    on_tunnel(message);
  } else if (message.has_references()) {
    notify(references, message);
  } else if (message.has_greeted()) {
    on_greeted();
  } else if (message.has_ping() && !link_->is_local()) {
    proto::ToHead answer;
    answer.mutable_pong();
    send(*link_, answer, net::Flush::soon);
  } else if (message.has_find_object() && duties_.find_object) {
    duties_.find_object(message.find_object());
  } else if (message.has_snapshot() && duties_.snapshot) {
    duties_.snapshot(message.snapshot());
  } else if (message.has_nodes_changed()) {
    notify(message.nodes_changed(), message);
  } else if (message.has_dismissed()) {
    close(from_proto(message.dismissed()));
  } else if (message.has_output()) {
    proto::ToHead taken;
    taken.set_output_taken(message.output().worker());
    tell(taken, net::Flush::soon);
  } else if (message.has_warning() && message.warning() != last_warning_) {
    last_warning_ = message.warning();
    log().warn("{}", last_warning_);
  }
}

void HeadLink::on_tunnel(proto::FromHead& message) {
  const proto::Tunnel& tunnel = message.tunnel();
  const bool is_known = subscribers_.contains(tunnel.id());
  if (!tunnel.has_open()) return notify(tunnel.id(), message);
  if (!is_known && duties_.accept_tunnel) duties_.accept_tunnel(tunnel);
}

void HeadLink::close(const Error& error) {
  const std::lock_guard lock(mutex_);
  if (lost_) return;
  lost_ = error;
  open_requests_ = {};
  if (link_) link_->close();
  loop_.post([this] { fail_waiters(); });
}

bool HeadLink::is_open() const {
  const std::lock_guard lock(mutex_);
  return !lost_;
}

bool HeadLink::is_away() const {
  const std::lock_guard lock(mutex_);
  return !lost_ && redial_.is_away();
}

void HeadLink::fail_waiters() {
  const std::lock_guard lock(mutex_);
  const Error error = lost_.value();
  while (!requests_.empty()) {
    proto::Reply reply;
    *reply.mutable_failure() = to_proto(error);
    requests_.extract(requests_.begin()).mapped()(reply);
  }
  while (!subscribers_.empty()) subscribers_.extract(subscribers_.begin()).mapped().on_lost(error);
}

}  // namespace tuned::runtime
