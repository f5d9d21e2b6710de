// A worker's main thread: it reads calls from its links, and runs them itself.
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <deque>
#include <iostream>
#include <tuned/detail/handles.hpp>

#include "net/connect/listener.hpp"
#include "net/relay/relay_server.hpp"
#include "runtime/base/limit.hpp"
#include "runtime/client/connection/connection.hpp"
#include "runtime/client/open_work.hpp"
#include "runtime/env/variable_watch.hpp"
#include "runtime/extension/session_host.hpp"
#include "runtime/process/entry/crash_handler.hpp"
#include "runtime/process/entry/entry.hpp"
#include "runtime/proto/convert.hpp"
#include "runtime/worker/busy_reader.hpp"
#include "runtime/worker/call_pool.hpp"
#include "runtime/worker/cancellations.hpp"
#include "runtime/worker/durable_actor.hpp"
#include "runtime/worker/executor.hpp"
#include "runtime/worker/followers.hpp"
#include "runtime/worker/system_call_time.hpp"
#include "runtime/worker/task_folder.hpp"

namespace tuned::runtime {
namespace {

// The next call may run for hours or crash, so an answer goes out first. A caller that does not
// read holds up the others for no longer than this.
constexpr std::chrono::seconds patience_with_a_reader{5};

constexpr std::chrono::milliseconds open_work_poll_period{20};
constexpr std::chrono::microseconds longest_quick_task{50};

struct Caller {
  explicit Caller(std::shared_ptr<net::Link> its_link) : link(std::move(its_link)) {}

  std::shared_ptr<net::Link> link;
  std::atomic<bool> is_behind = false;  ///< It has stopped reading.
  Cancellations cancellations;
  std::shared_ptr<CallerLog::Entry> log;  ///< Only for a durable actor.
};

struct Received {
  std::shared_ptr<Caller> caller;
  proto::Call call{};
  std::shared_ptr<std::stop_source> stop{};  ///< While a method that takes a token is served.
};

// Over TCP another thread writes, and waiting for it would cost more than the call. A small answer
// that a later crash overtakes leaves its call's outcome unknown; a session's messages must arrive.
constexpr std::size_t small_answer_bytes = std::size_t{64} << 10U;

void answer(Caller& caller, const proto::Answer& message) {
  halt_if_crashing();
  net::Link& link = *caller.link;
  if (message.loan() != 0) ThisWorker::get()->handles().on_sending(link, message);
  send(link, message);
  if (link.is_local() || message.more() || message.value().size() > small_answer_bytes) {
    // Waits for a stalled caller only once. A session always waits: it has no other caller.
    const bool waits = message.more() || !caller.is_behind;
    caller.is_behind = !link.drain(waits ? patience_with_a_reader : std::chrono::seconds(0));
  }
}

void answer(const Received& received, const proto::Answer& message) {
  answer(*received.caller, message);
}

/// Sleeps until killed, in a session that has lost its caller. An exit would be taken for a fault
/// of the session's code.
[[noreturn]] void await_kill() {
  std::cout.flush();
  for (;;) ::pause();
}

class Worker final : SessionHost {
 public:
  explicit Worker(ThisWorker& self)
      : self_(self),
        executor_(self),
        scope_folder_(self.setup().scope_folder()),
        files_folder_(self.setup().files_folder()) {}

  [[noreturn]] void run() {
    proto::FromWorker report;
    if (std::optional<proto::Failure> failed = start()) {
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

  std::optional<proto::Failure> start() {
    const proto::WorkerSetup& setup = self_.setup();
    if (setup.has_actor()) {
      if (auto failed = executor_.construct_actor()) return failed;
    }
    if (setup.actor().durable()) {
      durable_.emplace(executor_, self_.loop(), [](void* caller, const proto::Answer& result) {
        answer(*static_cast<Caller*>(caller), result);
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
      Received& received = inbox_.emplace_back();  // Parsed in place, since moving it costs more.
      received.caller = caller;
      if (!read_call(*caller, frame.bytes, received.call)) inbox_.pop_back();
    };
    const auto on_close = [this, link](const net::CloseReason& /*reason*/) {
      self_.handles().on_closed(*link);
      if (CallServer* server = self_.server()) server->on_closed(*link);
      if (session_ != nullptr && session_->caller->link == link) await_kill();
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
      caller.cancellations.cancel(link, call, was_queued);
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
    if (call.kind() == proto::Call::SESSION) {
      newest_session_ = call.id();
      messages_.clear();
    }
    if (call.kind() != proto::Call::SESSION_MESSAGE) return true;
    if (call.id() == newest_session_) messages_.push_back(std::move(*call.mutable_arguments()));
    return false;
  }

  void serve_next(Received& received) {
    const proto::Call& call = received.call;
    Caller& caller = *received.caller;
    if (caller.log) caller.log->on_served(call.id());
    if (!caller.cancellations.take(call.id())) return;
    if (executor_.takes_stop_token(call)) received.stop = caller.cancellations.watch(call.id());
    if (pool_) return hand_to_pool(received);
    const BusyReader::InCall in_call(reader_);
    if (call.kind() == proto::Call::TASK) return serve_tasks(received);
    if (call.kind() == proto::Call::SESSION) return serve_session(received);
    serve_method(received);
  }

  void serve_method(const Received& received) {
    const auto run_method = [&] {
      if (received.stop) set_stop_token_of_call(received.stop->get_token());
      proto::Answer result = executor_.run(received.call, received.call.arguments());
      if (self_.setup().actor().max_concurrency() <= 1) std::cout.flush();
      return result;
    };
    if (durable_) return durable_->serve(received.call, received.caller, std::ref(run_method));
    answer(received, run_method());
  }

  void hand_to_pool(Received& received) {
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

  /// Restores the variables and the umask to what they were before the first task or session.
  void restore_process(bool may_have_new_umask) {
    if (variables_) {
      variables_->restore();
    } else {
      executor_.load_modules();
      variables_.emplace();
      umask_ = ::umask(S_IRWXG | S_IRWXO);
      may_have_new_umask = true;
    }
    if (may_have_new_umask) ::umask(umask_);
  }

  void serve_session(const Received& received) {
    restore_process(true);
    session_ = &received;
    self_.enter_scope(received.call.scope());
    std::optional<proto::Failure> failed = executor_.run_session(received.call, *this);
    return_idle_workers();
    if (failed || !received.call.is_last()) return finish_session(std::move(failed));

    proto::Answer notice;
    notice.set_id(received.call.id());
    notice.set_more(true);
    notice.set_is_ending(true);
    answer(received, notice);
    static_cast<void>(std::fflush(nullptr));  // An exit handler may crash.
    // The node sets no bound here: a session's handlers may be writing its results.
    exit_in_order([this] {
      finish_session({});
      for (;;) self_.loop().run_once();  // Its caller has it killed, once the answer has come.
    });
  }

  void finish_session(std::optional<proto::Failure> failed) {
    std::cout.flush();
    static_cast<void>(std::fflush(nullptr));
    halt_if_crashing();
    if (!failed && last_step_) failed = Executor::run_step(last_step_);
    last_step_ = {};
    if (failed) await_room_on_disk(self_.setup());
    self_.enter_scope(self_.setup().identity().scope());
    proto::Answer result;
    result.set_id(session_->call.id());
    if (failed) *result.mutable_failure() = std::move(*failed);
    answer(*std::exchange(session_, nullptr), result);
  }

  void serve_tasks(const Received& received) {
    const proto::Call& call = received.call;
    if (const auto count = static_cast<std::uint32_t>(call.followers_size()); count > 0) {
      followers_.begin(received.caller->link, call.id(), count);
      system_call_time_.measure();
    }
    if (!serve_task(received, call.arguments(), true)) return;
    for (const std::string& arguments : call.followers()) {
      // After a crash, the caller assumes that tasks behind the first missing answer never began.
      if (received.caller->is_behind) followers_.hand_back();
      const bool checks_folder = !system_call_time_.is_too_short_for_one(last_task_time_);
      if (!followers_.take_one() || !serve_task(received, arguments, checks_folder)) return;
    }
  }

  /// Leaves the task that is next, and those behind it, to another worker.
  void give_up_tasks(const Received& received) {
    followers_.hand_back();
    proto::Answer refusal;
    refusal.set_id(received.call.id());
    refusal.set_handed_back(1);
    refusal.set_is_unfit(true);
    answer(received, refusal);
  }

  /// False where an earlier task has done damage that cannot be undone.
  bool serve_task(const Received& received, std::string_view arguments, bool checks_folder) {
    restore_process(checks_folder);
    if (!task_folder_) {
      task_folder_.emplace(files_folder_, shipped_files());
    } else if (checks_folder && !task_folder_->restore()) {
      give_up_tasks(received);
      return false;
    }
    const auto start = std::chrono::steady_clock::now();
    proto::Answer result = executor_.run(received.call, arguments);
    last_task_time_ = std::chrono::steady_clock::now() - start;
    result.set_was_quick(last_task_time_ < longest_quick_task);
    std::cout.flush();
    answer(received, result);
    return true;
  }

  void finish_with(std::function<void()> step) override { last_step_ = std::move(step); }

  void send(std::string message) override {
    detail::check_not_forked();
    proto::Answer part;
    part.set_id(session_->call.id());
    part.set_more(true);
    part.set_value(std::move(message));
    answer(*session_, part);
  }

  std::optional<std::string> poll() override {
    if (messages_.empty()) self_.loop().run_once(std::chrono::seconds(0));
    if (messages_.empty()) return std::nullopt;
    return receive();
  }

  std::string receive() override {
    while (messages_.empty()) self_.loop().run_once();
    std::string message = std::move(messages_.front());
    messages_.pop_front();
    return message;
  }

  [[nodiscard]] const std::filesystem::path& scope_folder() const override { return scope_folder_; }
  [[nodiscard]] const std::filesystem::path& files_folder() const override { return files_folder_; }
  [[nodiscard]] const std::string& missing_folders() const override {
    return self_.setup().missing_folders();
  }
  [[nodiscard]] std::map<std::string, std::uint64_t> shipped_files() const override {
    std::map<std::string, std::uint64_t> sizes;
    for (const proto::File& file : self_.setup().launch().files()) sizes[file.name()] = file.size();
    for (const std::string& name : self_.setup().launch().empty_folders()) sizes[name + '/'] = 0;
    return sizes;
  }

  ThisWorker& self_;
  Executor executor_;
  std::filesystem::path scope_folder_;
  std::filesystem::path files_folder_;
  std::unique_ptr<net::Listener> listener_;
  std::unique_ptr<CallPool> pool_;
  Followers followers_;
  std::optional<SavedVariables> variables_;
  mode_t umask_ = 0;  ///< Saved with the variables.
  std::optional<TaskFolder> task_folder_;
  SystemCallTime system_call_time_;
  std::chrono::steady_clock::duration last_task_time_{};
  std::function<void()> last_step_;  ///< Of the session.
  BusyReader reader_{self_.loop()};
  /// Dropping the last copy tells the node that calls are done. Each CallPool call holds a copy.
  std::shared_ptr<void> delays_drain_;
  std::deque<Received> inbox_;
  std::deque<std::string> messages_;  ///< For the newest session.
  std::uint64_t newest_session_ = 0;
  const Received* session_ = nullptr;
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
