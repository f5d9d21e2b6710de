#pragma once

#include <chrono>
#include <optional>
#include <string_view>

#include "runtime/extension/session_host.hpp"
#include "runtime/worker/caller.hpp"
#include "runtime/worker/followers.hpp"
#include "runtime/worker/process_state.hpp"
#include "runtime/worker/system_call_time.hpp"
#include "runtime/worker/task_folder.hpp"

namespace tuned::runtime {

/// Runs a worker's tasks, each with the variables and files that it asked for.
class TaskServer {
 public:
  /// `host` knows the worker's files.
  TaskServer(const Executor& executor, ProcessState& process, const SessionHost& host)
      : executor_(executor), process_(process), host_(host) {}

  /// A task, and those that follow it in its batch.
  void serve(const ReceivedCall& received);

 private:
  /// False where an earlier task has done damage that cannot be undone.
  bool serve_task(const ReceivedCall& received, std::string_view arguments, bool checks_folder);
  /// Leaves the task that is next, and those behind it, to another worker.
  void give_up_tasks(const ReceivedCall& received);

  const Executor& executor_;
  ProcessState& process_;
  const SessionHost& host_;
  Followers followers_;
  std::optional<TaskFolder> task_folder_;
  SystemCallTime system_call_time_;
  std::chrono::steady_clock::duration last_task_time_{};
};

}  // namespace tuned::runtime
