#include "runtime/worker/cancellations.hpp"

#include <tuned/detail/bridge.hpp>
#include <utility>

#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

std::stop_token& token_of_this_thread() {
  thread_local std::stop_token token;
  return token;
}

}  // namespace

std::shared_ptr<std::stop_source> Cancellations::watch(std::uint64_t call) {
  std::erase_if(stoppable_, [](const auto& entry) { return entry.second.expired(); });
  auto source = std::make_shared<std::stop_source>();
  stoppable_[call] = source;
  return source;
}

void Cancellations::cancel(net::Link& link, const proto::Call& request, bool was_queued) {
  const std::uint64_t call = request.target();
  const bool never_runs = was_queued || (call > last_taken_ && dropped_.insert(call).second);
  const auto running = stoppable_.find(call);
  const auto source = running == stoppable_.end() ? nullptr : running->second.lock();

  proto::Answer answer;
  if (never_runs || source) {
    *answer.mutable_failure() = failure(ErrorCode::cancelled, "the call was cancelled.");
  }
  if (never_runs) {
    answer.set_id(call);
    send(link, answer);
  }
  // Before the stop, or the caller might take what the method then returns for its result.
  answer.set_id(request.id());
  send(link, answer);
  if (source) source->request_stop();
}

void set_stop_token_of_call(std::stop_token token) { token_of_this_thread() = std::move(token); }

}  // namespace tuned::runtime

std::stop_token tuned::detail::stop_token_of_call() {
  return std::exchange(runtime::token_of_this_thread(), {});
}
