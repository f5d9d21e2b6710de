#include "runtime/client/connection/worker_link.hpp"

#include <algorithm>

#include "net/relay/cut_watch.hpp"
#include "runtime/client/connection/outcome.hpp"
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

/// How long to wait, after a worker's link has closed, for the head to say that it is gone.
std::chrono::seconds wait_for_the_head(const detail::Connection& connection, const net::Link& link,
                                       const net::CloseReason& reason) {
  if (reason.kind == net::CloseReason::Kind::cut) return {};
  if (reason.kind == net::CloseReason::Kind::over_limit) return {};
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
    proto::Call greeting;
    greeting.set_kind(proto::Call::HANDLES_TAKEN);
    greeting.set_caller(connection.references().process());
    link->send(greeting, net::Flush::soon);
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
  if (!loans_.empty()) settle_loan(answer);
  const detail::Holds holds = answer.loan() != 0 ? take_handles(answer) : detail::Holds();
  detail::Connection& connection = connection_;  // The handler may end this link.
  connection.tables().will_notify = true;
  if (const auto on_answer = handlers_.on_answer) on_answer(answer);  // It may replace itself.
  notify_observers(connection);  // Here, so that a chain of tasks needs no other thread.
}

void WorkerLink::lend(std::uint64_t call, detail::Holds holds, std::size_t answers) {
  loans_[call] = {std::move(holds), answers};
}

void WorkerLink::settle_loan(const proto::Answer& answer) {
  const auto entry = loans_.find(answer.id());
  if (entry == loans_.end()) return;
  Loan& loan = entry->second;
  if (answer.report() != 0) {
    connection_.references().hand_over(loan.holds, worker_, ReferenceCounts::Await::REPORT,
                                       answer.report());
  }
  const std::size_t answered = std::max<std::size_t>(1, answer.handed_back());
  loan.answers_left -= std::min(answered, loan.answers_left);
  if (loan.answers_left == 0) loans_.erase(entry);
}

detail::Holds WorkerLink::take_handles(const proto::Answer& answer) {
  detail::Holds holds = connection_.references().hold(answer.handles());
  proto::Call taken;
  taken.set_kind(proto::Call::HANDLES_TAKEN);
  taken.set_id(answer.loan());
  taken.set_report(connection_.references().stamp());
  send(taken, net::Flush::now);
  return holds;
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
  for (const auto& [call, loan] : std::exchange(loans_, {})) {
    connection_.references().hand_over(loan.holds, worker_, ReferenceCounts::Await::CALLS);
  }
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
      if (const auto on_cut = std::exchange(self.handlers_, {}).on_cut) {
        const bool is_refused = reason.kind == net::CloseReason::Kind::over_limit;
        on_cut(is_refused ? ErrorCode::limit_exceeded : ErrorCode::unavailable, reason.text);
      }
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
