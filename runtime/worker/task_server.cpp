#include "runtime/worker/task_server.hpp"

#include <iostream>

namespace tuned::runtime {
namespace {

constexpr std::chrono::microseconds longest_quick_task{50};

}  // namespace

void TaskServer::serve(const ReceivedCall& received) {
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

void TaskServer::give_up_tasks(const ReceivedCall& received) {
  followers_.hand_back();
  proto::Answer refusal;
  refusal.set_id(received.call.id());
  refusal.set_handed_back(1);
  refusal.set_is_unfit(true);
  received.caller->answer(refusal);
}

bool TaskServer::serve_task(const ReceivedCall& received, std::string_view arguments,
                            bool checks_folder) {
  process_.restore(checks_folder);
  if (!task_folder_) {
    task_folder_.emplace(host_.files_folder(), host_.shipped_files());
  } else if (checks_folder && !task_folder_->restore()) {
    give_up_tasks(received);
    return false;
  }
  const auto start = std::chrono::steady_clock::now();
  proto::Answer result = executor_.run(received.call, arguments);
  last_task_time_ = std::chrono::steady_clock::now() - start;
  result.set_was_quick(last_task_time_ < longest_quick_task);
  std::cout.flush();
  received.caller->answer(result);
  return true;
}

}  // namespace tuned::runtime
