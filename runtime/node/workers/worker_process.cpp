#include "runtime/node/workers/worker_process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <csignal>
#include <system_error>

#include "net/relay/cut_watch.hpp"
#include "runtime/base/child/signal_spread.hpp"
#include "runtime/base/limit.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

constexpr std::chrono::seconds time_for_last_calls{2};
constexpr std::chrono::seconds usual_wrap_up_time{5};
constexpr std::chrono::seconds longest_delivery{60};
// Past this the node stops reading, the pipe fills, and the worker waits for its reader.
constexpr int max_untaken_outputs = 4;
constexpr std::size_t read_bytes = std::size_t{64} << 10U;
// Bounds the reads after an exit: enough for the largest pipe, though an orphan may write for ever.
constexpr int max_last_reads = 16;
constexpr std::size_t max_backtrace_bytes = 8192;
constexpr std::size_t max_id_bytes = 64;

using FdPair = std::pair<net::Fd, net::Fd>;

template <class Open>
FdPair open_pair(Open open) {
  std::array<int, 2> ends{};
  if (open(ends.data()) != 0) {
    throw Error(ErrorCode::limit_exceeded,
                std::generic_category().message(errno) + ". Raise the node's `ulimit -n`.");
  }
  return {net::Fd(ends[0]), net::Fd(ends[1])};
}

FdPair open_pipe(const std::optional<Account>& writer) {
  FdPair pipe = open_pair([](int* ends) { return ::pipe2(ends, O_CLOEXEC); });
  ::fcntl(pipe.first.get(), F_SETFL, O_NONBLOCK);
  if (writer) {
    // Give the pipe to the worker's user, who could not otherwise reopen it as /dev/stdout.
    [[maybe_unused]] const int ignored = ::fchown(pipe.second.get(), writer->id, writer->id);
  }
  return pipe;
}

}  // namespace

WorkerProcess::WorkerProcess(net::Loop& loop, Spawner& spawner, const NodeOptions& options,
                             const Prepared& prepared, Report report)
    : loop_(loop),
      spawner_(spawner),
      options_(options),
      report_(std::move(report)),
      id_(prepared.setup.identity().id()),
      scope_folder_(prepared.setup.scope_folder()),
      folder_(prepared.setup.files_folder()),
      evidence_{.missing_folders = prepared.setup.missing_folders()} {
  FdPair control = open_pair(
      [](int* ends) { return ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends); });
  FdPair output = open_pipe(prepared.program->account);
  FdPair errors = open_pipe(prepared.program->account);
  process_ = spawner_.start({.program_key = prepared.program_key,
                             .program = prepared.program,
                             .folder = folder_,
                             .control = std::move(control.second),
                             .output = std::move(output.second),
                             .errors = std::move(errors.second),
                             .on_exit = [this](const Exit& exit) { on_exit(exit); },
                             .memory_bytes = prepared.memory_bytes});
  streams_ = {Stream{.pipe = std::move(output.first)},
              Stream{.pipe = std::move(errors.first), .is_error = true}};
  watch_streams(true);

  control_ = net::adopt(loop_, std::move(control.first));
  control_->start({.on_frame = [this](net::Frame frame) { on_frame(frame.bytes); },
                   .on_close = [](const net::CloseReason& /*reason*/) {}});
  proto::ToWorker message;
  *message.mutable_setup() = prepared.setup;
  message.mutable_setup()->set_node_timeout_s(
      static_cast<std::uint32_t>(net::node_timeout(options_.head.public_key).count()));
  send(*control_, message);
}

WorkerProcess::~WorkerProcess() {
  watch_streams(false);
  for (const auto timer : {kill_timer_, end_timer_, wrap_up_timer_, notice_timer_, hurry_timer_}) {
    loop_.cancel(timer);
  }
  control_->close();
}

void WorkerProcess::stop(proto::StopWorker::Manner manner) {
  if (manner == proto::StopWorker::KILL) return spawner_.kill(process_);
  proto::ToWorker message;
  message.set_stop(true);
  send(*control_, message);
  if (manner == proto::StopWorker::RETIRE || std::exchange(has_time_limit_, true)) return;
  if (wrap_up_timer_ == 0) kill_later();
}

void WorkerProcess::hurry() {
  if (hurry_timer_ != 0) return;
  hurry_timer_ = loop_.after(usual_wrap_up_time, [this] { spawner_.kill(process_); });
}

void WorkerProcess::kill_later() {
  loop_.cancel(kill_timer_);
  kill_timer_ =
      loop_.after(time_for_last_calls + time_to_deliver_, [this] { spawner_.kill(process_); });
}

void WorkerProcess::take_calls() {
  proto::ToWorker message;
  message.set_take_calls(true);
  send(*control_, message);
}

void WorkerProcess::finish_calls(std::function<void()> on_done) {
  on_calls_done_ = std::move(on_done);
  proto::ToWorker message;
  message.set_drain(true);
  send(*control_, message);
}

void WorkerProcess::allow_delivery(std::chrono::seconds time) {
  // Only once, or a worker could keep its resources for ever.
  if (time_to_deliver_.count() > 0) return;
  time_to_deliver_ = std::clamp(time, std::chrono::seconds(1), longest_delivery);
  if (kill_timer_ != 0) kill_later();
}

void WorkerProcess::answer_call(const net::Key& pass) {
  proto::ToWorker message;
  message.set_dial_relay(pass);
  send(*control_, message);
}

void WorkerProcess::pass_on(const proto::Fence& fence) {
  proto::ToWorker message;
  *message.mutable_fence() = fence;
  send(*control_, message);
}

void WorkerProcess::on_frame(std::string_view bytes) {
  proto::FromWorker message;
  if (!parse(bytes, message)) return spawner_.kill(process_);
  if (message.has_wrap_up_s()) return on_wrap_up(std::chrono::seconds(message.wrap_up_s()));
  if (message.has_backtrace()) {
    evidence_.backtrace = message.backtrace().substr(0, max_backtrace_bytes);
    if (evidence_.backtrace.ends_with('\n')) evidence_.backtrace.pop_back();
    return;
  }
  if (message.has_delivering_s()) {
    return allow_delivery(std::chrono::seconds(message.delivering_s()));
  }
  if (message.has_calls_done()) {
    if (on_calls_done_) std::exchange(on_calls_done_, {})();
    return;
  }
  if (message.has_fence_passed()) {
    proto::ToHead passed;
    (*passed.mutable_fence_passed() = message.fence_passed()).set_worker(id_);
    return report_(std::move(passed));
  }
  if (!message.has_ready()) {
    if (message.has_failure()) {
      failed_start_.emplace(failed_start(from_proto(message.failure())))
          .set_lost_argument(message.lost_argument().substr(0, max_id_bytes));
    }
    return spawner_.kill(process_);
  }
  proto::ToHead ready;
  proto::WorkerPlace& place = *ready.mutable_worker_ready();
  place.set_id(id_);
  place.set_pid(spawner_.id_on_host(process_).value_or(message.pid()));
  place.set_scope_folder(scope_folder_);
  *place.mutable_endpoint() = message.ready();
  if (options_.tcp_only) place.mutable_endpoint()->clear_local_name();
  report_(std::move(ready));
}

void WorkerProcess::on_wrap_up(std::chrono::seconds time) {
  // The destructor's start and end, and the exit handlers' start. No worker puts off its end more.
  constexpr int max_reports = 3;
  if (++wrap_up_reports_ > max_reports) return;
  for (auto* timer : {&kill_timer_, &wrap_up_timer_, &notice_timer_}) {
    loop_.cancel(std::exchange(*timer, 0));
  }
  if (time.count() == 0) {
    if (has_time_limit_) kill_later();
    return;
  }
  wrap_up_timer_ = loop_.after(time, [this] {
    evidence_.was_late = true;
    pass_on(streams_[1], fmt::format("tuned: its destructor or its exit handlers took too long, so "
                                     "it is killed. Raise {} if they need longer.\n",
                                     wrap_up_limit.variable));
    spawner_.kill(process_);
  });
  notice_timer_ = loop_.after(usual_wrap_up_time, [this, time] {
    pass_on(streams_[1],
            fmt::format("tuned: waiting up to {} s ({}) for its destructor or its exit handlers.\n",
                        time.count(), wrap_up_limit.variable));
  });
}

void WorkerProcess::on_exit(const Exit& exit) {
  for (Stream& stream : streams_) {
    for (int reads = 0; reads < max_last_reads && read(stream); ++reads) {
    }
    pass_on(stream, stream.lines.finish());
  }
  was_never_forked_ = !exit.start_error.empty() && !exit.is_from_loader && !exit.is_at_bound;
  const auto level = options_.labels.find("cpu.level");
  proto::ToHead message;
  message.mutable_worker_exited()->set_id(id_);
  *message.mutable_worker_exited()->mutable_ending() =
      failed_start_ ? *failed_start_
                    : describe_exit(exit, streams_[1].lines.tail(),
                                    level == options_.labels.end() ? "" : level->second, evidence_);
  if (exit.signal != SIGTERM && !exit.fork_server_died) return report_(std::move(message));
  end_timer_ = loop_.after(time_for_a_signal_to_spread, [this, message] { report_(message); });
}

void WorkerProcess::watch_streams(bool watch) {
  for (Stream& stream : streams_) {
    if (!stream.pipe) continue;
    if (watch) {
      loop_.watch(stream.pipe.get(), EPOLLIN, [this, &stream](std::uint32_t) { read(stream); });
    } else {
      loop_.unwatch(stream.pipe.get());
    }
  }
}

bool WorkerProcess::read(Stream& stream) {
  if (!stream.pipe) return false;
  std::array<char, read_bytes> buffer;
  const ssize_t size = ::read(stream.pipe.get(), buffer.data(), buffer.size());
  if (size == 0) {
    loop_.unwatch(stream.pipe.get());
    stream.pipe = {};
  }
  if (size <= 0) return false;
  pass_on(stream, stream.lines.add({buffer.data(), static_cast<std::size_t>(size)}));
  return true;
}

void WorkerProcess::pass_on(const Stream& stream, std::string text) {
  if (text.empty()) return;
  proto::ToHead message;
  message.mutable_output()->set_worker(id_);
  message.mutable_output()->set_is_error(stream.is_error);
  message.mutable_output()->set_text(std::move(text));
  report_(std::move(message));
  if (++untaken_outputs_ == max_untaken_outputs) watch_streams(false);
}

void WorkerProcess::on_output_taken() {
  if (untaken_outputs_ > 0 && untaken_outputs_-- == max_untaken_outputs) watch_streams(true);
}

void WorkerProcess::on_all_output_taken() {
  while (untaken_outputs_ > 0) on_output_taken();
}

}  // namespace tuned::runtime
