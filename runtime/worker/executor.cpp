#include "runtime/worker/executor.hpp"

#include <cxxabi.h>
#include <stdio_ext.h>

#include <chrono>
#include <cstdio>
#include <thread>

#include "runtime/base/child/forks.hpp"
#include "runtime/base/files/disk.hpp"
#include "runtime/client/connection/connection.hpp"
#include "runtime/client/flow/stored_results.hpp"
#include "runtime/client/objects/object_access.hpp"
#include "runtime/code/own_code.hpp"
#include "runtime/code/type_names.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

template <class Work>
std::optional<proto::Failure> attempt(const Work& work) {
  std::optional<proto::Failure> result;
  try {
    work();
  } catch (const std::exception& error) {
    result = failure(ErrorCode::failed, error.what());
  } catch (...) {
    const std::type_info* type = abi::__cxa_current_exception_type();
    if (type == nullptr) throw;  // The thread is being ended, which must go on.
    result = failure(ErrorCode::failed, "an exception of type " + demangle(type->name()));
  }
  if (::__fpending(stdout) > 0) static_cast<void>(std::fflush(stdout));  // It takes a lock.
  end_if_forked(result.has_value());
  if (result) result->mutable_message()->append(ThisWorker::get()->setup().missing_folders());
  return result;
}

/// The same for a call, whose `answer` names an argument that is lost.
template <class Work>
std::optional<proto::Failure> attempt(proto::Answer& answer, const Work& work) {
  return attempt([&] {
    try {
      work();
    } catch (const LostArgument& lost) {
      answer.set_lost_argument(lost.id);
      throw;
    }
  });
}

/// Holds the handles of the constructor or the saved state, which the head has kept for this
/// worker.
detail::Holds take_over(const HandleList& handles) {
  if (handles.empty()) return {};
  ReferenceCounter& references = detail::or_own(nullptr).references();
  detail::Holds holds = references.hold(handles);
  for (const auto& hold : holds) references.announce(*hold);
  return holds;
}

}  // namespace

std::optional<proto::Failure> Executor::construct_actor(std::string& lost_argument) {
  const proto::WorkerSetup& setup = worker_.setup();
  proto::Answer answer;
  auto failed = attempt(answer, [&] {
    const detail::Holds arguments = take_over(setup.actor().handles());
    const auto entry =
        reinterpret_cast<detail::ActorEntry>(resolve(setup.launch().code(), setup.actor().entry()));
    detail::ActorInstance instance = entry(worker_.take_constructor_arguments());
    actor_ = std::move(instance.self);
    state_ = instance.state;
    for (const detail::Method& method : instance.methods) {
      methods_[detail::method_id(method.name)] = method;
      if (method.takes_stop_token) stoppable_.insert(detail::method_id(method.name));
    }
  });
  lost_argument = answer.lost_argument();
  if (failed && !lost_argument.empty()) {
    return failure(ErrorCode::unavailable,
                   "an argument of its constructor is gone: " + failed->message());
  }
  if (failed) failed->set_message("its constructor threw: " + failed->message());
  return failed;
}

const detail::Method* Executor::method_of(const proto::Call& call) const {
  const auto method = methods_.find(call.method());
  return method == methods_.end() ? nullptr : &method->second;
}

void Executor::load_actor(std::string_view state, const HandleList& handles) const {
  const detail::Holds holds = take_over(handles);
  state_.load(actor_.get(), state);
}

void Executor::load_modules() const {
  // A failure comes again with the call.
  static_cast<void>(attempt([this] { return resolve(worker_.setup().launch().code(), {}); }));
}

std::vector<detail::AnyFunction> Executor::functions_of(const proto::Call& call) const {
  std::vector<detail::AnyFunction> functions;
  for (const proto::Function& function : call.functions()) {
    functions.push_back(resolve(worker_.setup().launch().code(), function));
  }
  return functions;
}

proto::Answer Executor::run(const proto::Call& call, std::string_view arguments) const {
  proto::Answer answer;
  answer.set_id(call.id());
  const auto method = methods_.find(call.method());
  if (call.kind() == proto::Call::METHOD && method == methods_.end()) {
    *answer.mutable_failure() =
        failure(ErrorCode::invalid_argument, "the actor was built without that method.");
    return answer;
  }
  if (call.shape() != 0 && call.kind() == proto::Call::METHOD &&
      call.shape() != method->second.shape()) {
    *answer.mutable_failure() = failure(
        ErrorCode::invalid_argument,
        describe(method->second.name) +
            ", was not run: the actor is of another build, in which an argument or the result has "
            "other members. Build both with the same types, or start the actor anew.");
    return answer;
  }
  detail::StringSink result;
  std::optional<proto::Failure> failed = attempt(answer, [&] {
    if (call.kind() == proto::Call::METHOD) {
      return method->second.entry(actor_.get(), arguments, result);
    }
    const std::vector<detail::AnyFunction> functions = functions_of(call);
    reinterpret_cast<detail::TaskEntry>(functions.at(0))(functions.at(1), arguments, result);
  });
  if (failed) await_room_on_disk(worker_.setup());
  if (failed) {
    *answer.mutable_failure() = std::move(*failed);
  } else {
    set_result(answer, result.take(), result.holds());
  }
  worker_.handles().complete(answer, std::move(result.holds()));
  return answer;
}

std::optional<proto::Failure> Executor::run_session(const proto::Call& call, SessionHost& host) {
  return attempt([&] {
    const std::vector<detail::AnyFunction> functions = functions_of(call);
    const auto entry = reinterpret_cast<SessionEntry>(functions.at(0));
    entry(host, std::span(functions).subspan(1), call.arguments());
  });
}

std::optional<proto::Failure> Executor::run_step(const std::function<void()>& step) {
  return attempt(step);
}

void await_room_on_disk(const proto::WorkerSetup& setup) {
  constexpr int max_pauses = 500;
  constexpr std::chrono::milliseconds pause{10};
  if (setup.identity().user_number() == 0) return;  // The admin may well be the only user.
  for (int pauses = 0; pauses < max_pauses && is_full(setup.scope_folder()); ++pauses) {
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace tuned::runtime
