#include "runtime/client/worker_link.hpp"

#include <algorithm>

#include "net/relay/cut_watch.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

// The head takes up to 3 s to give up a node that was killed.
constexpr std::chrono::seconds shortest_wait_for_the_head{4};
constexpr std::chrono::seconds longest_wait_for_the_head{10};
// A link to a host that has vanished does not close by itself.
constexpr std::chrono::seconds wait_for_last_answers{2};

net::Endpoint route_to(const detail::Connection& connection, const proto::WorkerPlace& place) {
  net::Endpoint route = connection.route_to(from_proto(place.endpoint()));
  route.witness = place.store().public_key();
  return route;
}

/// How long the head gets to say that the worker is gone, after its link has closed so.
std::chrono::seconds wait_for_the_head(const detail::Connection& connection, const net::Link& link,
                                       const net::CloseReason& reason) {
  if (reason.kind == net::CloseReason::Kind::cut) return {};
  const std::shared_ptr<const net::Endpoint> relay = connection.route_to({}).relay;
  if (!relay || link.is_local()) return longest_wait_for_the_head;
  return std::clamp(net::node_timeout(relay->public_key) - std::chrono::seconds(1),
                    shortest_wait_for_the_head, longest_wait_for_the_head);
}

}  // namespace

WorkerLink::WorkerLink(detail::Connection& connection, const proto::WorkerPlace& place)
    : connection_(connection),
      worker_(place.id()),
      link_(net::dial(connection.loop(), route_to(connection, place), connection.user_keys(),
                      {.shares_memory_after = net::frames_of_a_busy_link})) {}

std::shared_ptr<WorkerLink> WorkerLink::to(detail::Connection& connection,
                                           const proto::WorkerPlace& place, Handlers handlers) {
  std::shared_ptr<WorkerLink>& link = connection.tables().workers[place.id()];
  if (!link) {
    link = std::make_shared<WorkerLink>(connection, place);
    link->link_->start(
        {.on_frame = [self = link](net::Frame frame) { self->on_frame(frame.bytes); },
         .on_close = [self = link](const net::CloseReason& reason) { self->on_close(reason); }});
  }
  link->handlers_ = std::move(handlers);
  return link;
}

void WorkerLink::send(const proto::Call& call, net::Flush flush) {
  runtime::send(*link_, call, flush);
}

void WorkerLink::on_frame(std::string_view bytes) {
  proto::Answer answer;
  if (!parse(bytes, answer)) return on_close({"it sent an answer that cannot be read"});
  const detail::Connection::Lock lock = connection_.lock();
  if (const auto on_answer = handlers_.on_answer) on_answer(answer);  // It may replace itself.
}

void WorkerLink::later(std::chrono::seconds delay, std::function<void(WorkerLink&)> action) {
  auto run = [weak = weak_from_this(), action = std::move(action)] {
    if (const std::shared_ptr<WorkerLink> self = weak.lock()) {
      const detail::Connection::Lock lock = self->connection_.lock();
      action(*self);
    }
  };
  net::Loop& loop = connection_.loop();
  loop.post([&loop, delay, run = std::move(run)] { loop.after(delay, run); });
}

void WorkerLink::forget() {
  if (!std::exchange(open_, false)) return;
  link_->close();
  connection_.tables().workers.erase(worker_);
}

void WorkerLink::on_close(const net::CloseReason& reason) {
  const detail::Connection::Lock lock = connection_.lock();
  const std::shared_ptr<WorkerLink> alive = shared_from_this();
  has_heard_all_ = has_heard_all_ ||
                   (link_->is_local() && reason.kind == net::CloseReason::Kind::closed_by_peer);
  forget();
  if (after_last_answer_) {
    release();
    std::exchange(after_last_answer_, {})();
  } else if (handlers_.on_cut) {
    later(wait_for_the_head(connection_, *link_, reason), [reason](WorkerLink& self) {
      if (const auto on_cut = std::exchange(self.handlers_, {}).on_cut) on_cut(reason.text);
    });
  }
}

void WorkerLink::after_last_answer(std::function<void()> then) {
  after_last_answer_ = std::move(then);
  if (!open_) return on_close({});
  later(wait_for_last_answers, [](WorkerLink& self) { self.on_close({}); });
}

void WorkerLink::close() {
  const std::shared_ptr<WorkerLink> alive = shared_from_this();
  forget();
  after_last_answer_ = {};
  release();
}

}  // namespace tuned::runtime
