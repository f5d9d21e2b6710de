#include "runtime/worker/cancellations.hpp"

#include <tuned/detail/bridge.hpp>
#include <utility>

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

Cancellations::Verdict Cancellations::cancel(std::uint64_t call, bool was_queued) {
  const auto running = stoppable_.find(call);
  return {.never_runs = was_queued || (call > last_taken_ && dropped_.insert(call).second),
          .to_stop = running == stoppable_.end() ? nullptr : running->second.lock()};
}

void set_stop_token_of_call(std::stop_token token) { token_of_this_thread() = std::move(token); }

}  // namespace tuned::runtime

std::stop_token tuned::detail::stop_token_of_call() {
  return std::exchange(runtime::token_of_this_thread(), {});
}
