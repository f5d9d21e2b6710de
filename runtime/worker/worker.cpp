// A worker's main thread: it reads calls from its links, and runs them itself.
#include <unistd.h>

#include <cstdio>
#include <deque>
#include <iostream>

#include "net/connect/listener.hpp"
#include "net/relay/relay_server.hpp"
#include "runtime/base/limit.hpp"
#include "runtime/client/connection/connection.hpp"
#include "runtime/client/open_work.hpp"
#include "runtime/process/entry/entry.hpp"
#include "runtime/proto/convert.hpp"
#include "runtime/worker/busy_reader.hpp"
#include "runtime/worker/call_pool.hpp"
#include "runtime/worker/durable_actor.hpp"
#include "runtime/worker/executor.hpp"
#include "runtime/worker/session_server.hpp"
#include "runtime/worker/task_server.hpp"

namespace tuned::runtime {
namespace {

constexpr std::chrono::milliseconds open_work_poll_period{20};

class Worker {
 public:
  explicit Worker(ThisWorker& self) : self_(self) {}

  [[noreturn]] void run() {
    proto::FromWorker report;
    if (std::optional<proto::Failure> failed = start(*report.mutable_lost_argument())) {
      *report.mutable_failure() = std::move(*failed);
      std::cout.flush();
      self_.tell_node(report);
      for (;;) self_.loop().run_once();  // The node ends the process once it has read why.
    }
    *report.mutable_ready() = to_proto(listener_->endpoint());
    report.set_pid(::getpid());
    self_.tell_node(report);

    if (self_.setup().has_actor()) start_reader();
    while (!self_.told_to_stop()) {
      self_.loop().run_once(self_.handles().patience());
      answer_relay();
      for (; !inbox_.empty(); inbox_.pop_front()) serve_next(inbox_.front());
      if (durable_) durable_->on_idle();
      if (CallServer* server = self_.server()) {
        server->on_turn();  // In a drain, it leaves the node by itself.
      } else if (self_.told_to_drain()) {
        delays_drain_.reset();
      }
      if (std::optional<proto::Fence> fence = self_.handles().on_turn()) {
        *report.mutable_fence_passed() = std::move(*fence);
        self_.tell_node(report);
      }
    }
    end();
  }

 private:
  [[noreturn]] void end() {
    has_stopped_serving_ = true;
    if (durable_ && pool_) pool_->await_empty();
    pool_.reset();
    if (durable_) durable_->finish(self_.told_to_drain());
    const std::uint64_t wrap_up_s = wrap_up_limit.read().value_or(wrap_up_limit.usual);
    if (self_.setup().has_actor()) {
      report_wrap_up(wrap_up_s);
      executor_.destroy_actor();
      report_wrap_up(0);
    }
    deliver_open_calls();
    while (has_open_work()) self_.loop().run_once(open_work_poll_period);
    report_wrap_up(wrap_up_s);
    exit_in_order([] {});
  }

  void report_wrap_up(std::uint64_t seconds) {
    proto::FromWorker report;
    report.set_wrap_up_s(static_cast<std::uint32_t>(seconds));
    self_.tell_node(report);
  }

  std::optional<proto::Failure> start(std::string& lost_argument) {
    const proto::WorkerSetup& setup = self_.setup();
    if (setup.has_actor()) {
      if (auto failed = executor_.construct_actor(lost_argument)) return failed;
    }
    if (setup.actor().durable()) {
      durable_.emplace(executor_, self_.loop(), [](void* caller, const proto::Answer& result) {
        static_cast<Caller*>(caller)->answer(result);
      });
      if (auto failed = durable_->start()) return failed;
    }
    try {
      const std::uint32_t threads = setup.actor().max_concurrency();
      if (threads > 1) pool_ = std::make_unique<CallPool>(threads);
      const net::Key callers =
          net::KeyPair::from_secret(setup.identity().user_secret_key()).public_key;
      listener_ = std::make_unique<net::Listener>(
          self_.loop(),
          net::Listener::Options{.keys = net::KeyPair::from_secret(setup.identity().secret_key()),
                                 .listen = setup.listen(),
                                 .admit = [callers](const net::Key& key) { return key == callers; },
                                 .on_link = [this](const std::shared_ptr<net::Link>& link,
                                                   const net::Key&) { accept(link); }});
    } catch (const std::exception& error) {
      return failure(ErrorCode::unavailable, error.what());
    }
    return std::nullopt;
  }

  void start_reader() {
    delays_drain_ = std::shared_ptr<void>(nullptr, [this](void* /*nothing*/) {
      proto::FromWorker report;
      report.set_calls_done(true);
      self_.tell_node(report);
    });
    reader_.start(worker_control_fd(), [this] {
      answer_relay();
      return self_.take_order_to_read();
    });
  }

  void answer_relay() {
    for (const net::Key& pass : self_.take_passes()) {
      accept(net::answer_call(self_.loop(), from_proto(self_.setup().head()), pass));
    }
  }

  void accept(const std::shared_ptr<net::Link>& link) {
    self_.handles().on_link(*link);
    const auto on_frame = [this, caller = std::make_shared<Caller>(link)](net::Frame frame) {
      ReceivedCall& received =
          inbox_.emplace_back();  // Parsed in place, since moving it costs more.
      received.caller = caller;
      if (!read_call(*caller, frame.bytes, received.call)) inbox_.pop_back();
    };
    const auto on_close = [this, link](const net::CloseReason& /*reason*/) {
      self_.handles().on_closed(*link);
      if (CallServer* server = self_.server()) server->on_closed(*link);
      sessions_.on_closed(*link);
    };
    link->start({.on_frame = on_frame, .on_close = on_close});
  }

  /// Whether the frame is a call that has to be served. Any other is dealt with here.
  bool read_call(Caller& caller, std::string_view frame, proto::Call& call) {
    net::Link& link = *caller.link;
    CallServer* server = self_.server();
    if (!parse(frame, call)) {
      self_.handles().on_closed(link);
      if (server != nullptr) server->on_closed(link);
      link.close();
      return false;
    }
    if (durable_ && !caller.log) caller.log = durable_->callers().add(call.caller(), caller.link);
    if (self_.handles().take(link, call)) return false;
    if (call.kind() == proto::Call::CANCEL) {
      const bool was_queued = pool_ && pool_->withdraw({&caller, call.target()});
      caller.cancel(call, was_queued);
      return false;
    }
    if (call.kind() == proto::Call::RECEIPT) {
      if (has_stopped_serving_) return false;
      proto::Answer receipt;
      receipt.set_id(call.id());
      runtime::send(link, receipt);
      return false;
    }
    if (server != nullptr) {
      server->on_call(caller.link, call);
      return false;
    }
    return !sessions_.take(call);
  }

  void serve_next(ReceivedCall& received) {
    const proto::Call& call = received.call;
    Caller& caller = *received.caller;
    if (caller.log) caller.log->on_served(call.id());
    if (!caller.cancellations.take(call.id())) return;
    if (executor_.takes_stop_token(call)) received.stop = caller.cancellations.watch(call.id());
    if (pool_) return hand_to_pool(received);
    const BusyReader::InCall in_call(reader_);
    if (call.kind() == proto::Call::TASK) return tasks_.serve(received);
    if (call.kind() == proto::Call::SESSION) return sessions_.serve(received);
    serve_method(received);
  }

  void serve_method(const ReceivedCall& received) {
    const auto run_method = [&] {
      if (received.stop) set_stop_token_of_call(received.stop->get_token());
      proto::Answer result = executor_.run(received.call, received.call.arguments());
      if (self_.setup().actor().max_concurrency() <= 1) std::cout.flush();
      return result;
    };
    if (durable_) return durable_->serve(received.call, received.caller, std::ref(run_method));
    received.caller->answer(run_method());
  }

  void hand_to_pool(ReceivedCall& received) {
    // There it may wait beyond a fence, so it holds its handles.
    detail::Holds holds;
    if (!received.call.handles().empty())
      holds = detail::or_own(nullptr).references().hold(received.call.handles());
    const CallPool::Key key{received.caller.get(), received.call.id()};
    const bool has_room =
        pool_->add(key, [this, own = std::move(received), delays_drain = delays_drain_,
                         holds = std::move(holds)] { serve_method(own); });
    if (has_room) return;
    const BusyReader::InCall in_call(reader_);
    pool_->await_room();
  }

  ThisWorker& self_;
  Executor executor_{self_};
  ProcessState process_{executor_};
  SessionServer sessions_{self_, executor_, process_};
  TaskServer tasks_{executor_, process_, sessions_};
  std::unique_ptr<net::Listener> listener_;
  std::unique_ptr<CallPool> pool_;
  BusyReader reader_{self_.loop()};
  /// Dropping the last copy tells the node that calls are done. Each CallPool call holds a copy.
  std::shared_ptr<void> delays_drain_;
  std::deque<ReceivedCall> inbox_;
  std::optional<DurableActor> durable_;
  bool has_stopped_serving_ = false;
};

}  // namespace

void run_worker() {
  // Its output is a pipe, where lines would otherwise wait in a buffer, and be lost in a crash.
  static_cast<void>(std::setvbuf(stdout, nullptr, _IOLBF, 0));
  ThisWorker& self = *ThisWorker::get();
  self.begin_serving();
  Worker(self).run();
}

}  // namespace tuned::runtime
