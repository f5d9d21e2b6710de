#include "runtime/worker/session_server.hpp"

#include <unistd.h>

#include <cstdio>
#include <iostream>
#include <tuned/detail/handles.hpp>

#include "runtime/client/open_work.hpp"
#include "runtime/extension/shared_files.hpp"
#include "runtime/process/entry/crash_handler.hpp"
#include "runtime/process/entry/entry.hpp"

namespace tuned::runtime {

bool SessionServer::take(proto::Call& call) {
  if (call.kind() == proto::Call::SESSION) {
    newest_session_ = call.id();
    messages_.clear();
  }
  if (call.kind() != proto::Call::SESSION_MESSAGE) return false;
  if (call.id() == newest_session_) messages_.push_back(std::move(*call.mutable_arguments()));
  return true;
}

void SessionServer::on_closed(const net::Link& link) const {
  if (session_ == nullptr || session_->caller->link.get() != &link) return;
  // Sleep until killed. An exit would be taken for a fault of the session's code.
  std::cout.flush();
  for (;;) ::pause();
}

void SessionServer::serve(const ReceivedCall& received) {
  process_.restore(true);
  session_ = &received;
  self_.enter_scope(received.call.scope());
  std::optional<proto::Failure> failed = executor_.run_session(received.call, *this);
  return_idle_workers();
  if (failed || !received.call.is_last()) return finish_session(std::move(failed));

  proto::Answer notice;
  notice.set_id(received.call.id());
  notice.set_more(true);
  notice.set_is_ending(true);
  received.caller->answer(notice);
  static_cast<void>(std::fflush(nullptr));  // An exit handler may crash.
  // The node sets no bound here: a session's handlers may be writing its results.
  exit_in_order([this] {
    finish_session({});
    for (;;) self_.loop().run_once();  // Its caller has it killed, once the answer has come.
  });
}

void SessionServer::finish_session(std::optional<proto::Failure> failed) {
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
  std::exchange(session_, nullptr)->caller->answer(result);
}

void SessionServer::finish_with(std::function<void()> step) { last_step_ = std::move(step); }

void SessionServer::send(std::string message) {
  detail::check_not_forked();
  proto::Answer part;
  part.set_id(session_->call.id());
  part.set_more(true);
  part.set_value(std::move(message));
  session_->caller->answer(part);
}

std::optional<std::string> SessionServer::poll() {
  if (messages_.empty()) self_.loop().run_once(std::chrono::seconds(0));
  if (messages_.empty()) return std::nullopt;
  return receive();
}

std::string SessionServer::receive() {
  while (messages_.empty()) self_.loop().run_once();
  std::string message = std::move(messages_.front());
  messages_.pop_front();
  return message;
}

std::map<std::string, std::uint64_t> SessionServer::shipped_files() const {
  std::map<std::string, std::uint64_t> sizes;
  for (const proto::File& file : self_.setup().launch().files()) {
    if (!is_shared_file(file.name())) sizes[file.name()] = file.size();
  }
  for (const std::string& name : self_.setup().launch().empty_folders()) sizes[name + '/'] = 0;
  return sizes;
}

}  // namespace tuned::runtime
