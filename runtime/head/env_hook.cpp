#include "runtime/head/env_hook.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "net/thread.hpp"
#include "runtime/base/child/command.hpp"
#include "runtime/env/worker_environment.hpp"
#include "runtime/extension/environment.hpp"

namespace tuned::runtime {
namespace {

using nlohmann::json;

constexpr int max_runs_at_once = 8;
constexpr std::chrono::seconds time_limit{30};

Error hook_error(const std::string& fault, const std::string& errors = {}) {
  return {ErrorCode::failed,
          "the head's --env-hook " + fault + (errors.empty() ? "." : ":\n" + errors)};
}

/// Hides the values of the head's own variables in the hook's error output, which reaches the user
/// and the journal. Values that the worker is `given` anyway stay.
std::string without_own_values(const std::string& errors, const Variables& given) {
  constexpr std::size_t shortest_secret = 4;
  std::vector<bool> is_hidden(errors.size());
  for (const auto& [name, value] : current_variables()) {
    const auto known = given.find(name);
    if (value.size() < shortest_secret || is_public_variable(name) ||
        (known != given.end() && known->second == value)) {
      continue;
    }
    for (std::size_t at = 0; (at = errors.find(value, at)) != errors.npos; ++at) {
      std::fill_n(is_hidden.begin() + static_cast<std::ptrdiff_t>(at), value.size(), true);
    }
    // Only the end of the errors is kept, which may start inside a value.
    for (std::size_t size = shortest_secret; size < value.size() && size <= errors.size(); ++size) {
      if (value.ends_with(std::string_view(errors).substr(0, size))) {
        std::fill_n(is_hidden.begin(), size, true);
      }
    }
  }
  std::string shown;
  for (std::size_t i = 0; i < errors.size(); ++i) {
    if (!is_hidden[i]) shown += errors[i];
    if (is_hidden[i] && (i == 0 || !is_hidden[i - 1])) shown += "(hidden)";
  }
  return shown;
}

/// Parses the hook's JSON. Errors never quote the output, which may hold secrets.
HookResult read_output(const std::string& output) {
  if (output.find_first_not_of(" \t\r\n") == std::string::npos) return Variables();
  const json printed = json::parse(output, nullptr, false);
  if (!printed.is_object()) {
    return hook_error(R"(did not print one JSON object, such as {"NAME": "value"})");
  }
  Variables variables;
  for (const auto& [name, value] : printed.items()) {
    if (name.empty() || name.find_first_of(std::string_view("=\0", 2)) != name.npos) {
      return hook_error("printed a name that is empty, or holds an '=' or a NUL byte");
    }
    if (!value.is_string()) {
      return hook_error("printed a value for " + name + " that is not a string in quotes");
    }
    if (value.get_ref<const std::string&>().find('\0') != name.npos) {
      return hook_error("printed a value for " + name + " that holds a NUL byte");
    }
    variables[name] = value.get<std::string>();
  }
  return variables;
}

}  // namespace

EnvHook::EnvHook(std::string program) : program_(std::move(program)) {
  for (int i = 0; i < max_runs_at_once; ++i) {
    threads_.push_back(net::start_thread("tuned-hook", [this] { work(); }));
  }
}

EnvHook::~EnvHook() {
  stop_.request_stop();
  for (std::thread& thread : threads_) thread.join();
}

void EnvHook::run(const std::string& worker, HookInput input, Done done) {
  const std::lock_guard lock(mutex_);
  std::list<Run>& runs = waiting_[input.user];
  runs.push_back({worker, std::move(input), std::move(done)});
  has_work_.notify_one();
}

void EnvHook::drop(const std::string& user, const std::string& worker) {
  const std::lock_guard lock(mutex_);
  const auto theirs = waiting_.find(user);
  if (theirs == waiting_.end()) return;
  std::list<Run>& runs = theirs->second;
  if (const auto run = std::ranges::find(runs, worker, &Run::worker); run != runs.end()) {
    runs.erase(run);
  }
  if (runs.empty()) waiting_.erase(theirs);
}

void EnvHook::work() {
  std::unique_lock lock(mutex_);
  while (has_work_.wait(lock, stop_.get_token(), [this] { return !waiting_.empty(); }) &&
         !stop_.stop_requested()) {
    auto next = waiting_.upper_bound(last_user_);
    if (next == waiting_.end()) next = waiting_.begin();
    last_user_ = next->first;
    const Run run = std::move(next->second.front());
    next->second.pop_front();
    if (next->second.empty()) waiting_.erase(next);
    lock.unlock();
    run.done(execute(run.input));
    lock.lock();
  }
}

HookResult EnvHook::execute(const HookInput& input) const {
  const json question{{"user", input.user},
                      {"namespace", input.name_space},
                      {"node", input.node},
                      {"variables", input.variables}};
  try {
    const CommandResult result =
        run_command({.words = {program_},
                     .input = question.dump(-1, ' ', false, json::error_handler_t::replace) + '\n',
                     .time_limit = time_limit},
                    stop_.get_token());
    if (!result.fault.empty()) {
      return hook_error(result.fault, without_own_values(result.errors, input.variables));
    }
    return read_output(result.output);
  } catch (const Error& error) {
    return hook_error("did not start", error.what());
  }
}

}  // namespace tuned::runtime
