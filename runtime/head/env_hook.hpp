#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

#include "runtime/head/state/actions.hpp"

namespace tuned::runtime {

/// Runs the head's --env-hook on threads of its own. Users take turns, so that one who starts a
/// thousand workers does not hold up the rest.
class EnvHook {
 public:
  /// Called on one of the hook's threads.
  using Done = std::function<void(HookResult)>;

  explicit EnvHook(std::string program);
  EnvHook(const EnvHook&) = delete;
  EnvHook& operator=(const EnvHook&) = delete;
  /// Kills the runs that are under way, and drops the others.
  ~EnvHook();

  void run(const std::string& worker, HookInput input, Done done);
  /// Drops the run for a worker that is no longer wanted, unless it has begun.
  void drop(const std::string& user, const std::string& worker);

 private:
  struct Run {
    std::string worker;
    HookInput input;
    Done done;
  };

  void work();
  [[nodiscard]] HookResult execute(const HookInput& input) const;

  std::string program_;
  std::stop_source stop_;
  std::mutex mutex_;
  std::condition_variable_any has_work_;
  std::map<std::string, std::list<Run>> waiting_;  ///< By user.
  std::string last_user_;
  std::vector<std::thread> threads_;
};

}  // namespace tuned::runtime
