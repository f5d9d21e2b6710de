#include "runtime/client/connection/this_worker.hpp"

#include <cstdio>
#include <iostream>

#include "runtime/base/child/forks.hpp"
#include "runtime/base/new_calls.hpp"
#include "runtime/code/own_code.hpp"
#include "runtime/extension/environment.hpp"
#include "runtime/extension/session_host.hpp"
#include "runtime/process/entry/entry.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {

ThisWorker* ThisWorker::get() {
  static ThisWorker* const worker = worker_control_fd() < 0 ? nullptr : new ThisWorker();
  return worker;
}

ThisWorker::ThisWorker()
    : node_(net::adopt(loop_, net::Fd(worker_control_fd()))),
      variables_at_start_(current_variables()) {
  claim_links();
  const auto on_frame = [this](net::Frame frame) {
    proto::ToWorker message;
    if (!parse(frame.bytes, message)) end_worker(1);
    if (message.has_setup()) setup_ = std::move(*message.mutable_setup());
    if (message.has_dial_relay()) passes_.push_back(message.dial_relay());
    told_to_read_ = told_to_read_ || message.take_calls() || message.drain();
    told_to_drain_ = told_to_drain_ || message.drain();
    if (message.has_fence()) handles_.on_fence(message.fence());
    told_to_stop_ = told_to_stop_ || message.stop();
  };
  node_->start({.on_frame = on_frame, .on_close = [](const net::CloseReason&) { end_worker(1); }});
  while (!setup_.has_identity()) loop_.run_once();

  scope_ = setup_.identity().scope();
  if (setup_.has_actor()) arguments_ = std::move(*setup_.mutable_actor()->mutable_arguments());
  const proto::Environment& layers = setup_.launch().environment();
  for (const VariableList* layer : {&layers.vars(), &layers.defaults(), &layers.inherited()}) {
    given_variables_.merge(from_proto(*layer));
  }
  remember_hashes(setup_.launch().code());
}

std::string ThisWorker::scope() const {
  const std::lock_guard lock(mutex_);
  return scope_;
}

void ThisWorker::enter_scope(std::string scope) {
  const std::lock_guard lock(mutex_);
  scope_ = std::move(scope);
}

void ThisWorker::check_may_start_work() const {
  if (serving_ || new_call::thread_id() != ::getpid()) return;
  throw Error(ErrorCode::invalid_argument,
              "a static initializer starts an actor, a task or a trial. Static initializers run "
              "again in every worker, so start it from main instead.");
}

void ThisWorker::tell_node(const proto::FromWorker& message) { send(*node_, message); }

bool is_worker() { return ThisWorker::get() != nullptr; }

void end_worker(int status) {
  std::cout.flush();
  static_cast<void>(std::fflush(nullptr));
  std::_Exit(status);
}

}  // namespace tuned::runtime
