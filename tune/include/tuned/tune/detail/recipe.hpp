// What the tuner's templates need from the library. Nothing here is for users.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <tuned/detail/bridge.hpp>
#include <tuned/tune/detail/capabilities.hpp>
#include <tuned/tune/trial.hpp>
#include <utility>
#include <vector>

namespace tuned::tune::detail {

class Run;
struct Caller;

using Object = std::shared_ptr<tuned::detail::ObjectHandle>;
/// Runs one attempt in a worker. `target` is the user's function, or null where a type is enough.
using TrialEntry = void (*)(Trial& trial, tuned::detail::AnyFunction target,
                            std::span<const Object> shared);

struct SharedValue {
  std::shared_ptr<const std::string> bytes;  ///< Null for a Ref.
  Object object;                             ///< A Ref's.
  bool is_data = true;           ///< False for a handle, which differs from one run to the next.
  std::string name{};            ///< In messages, as a plural. Empty: it goes by its position.
  tuned::detail::Holds holds{};  ///< For the handles in `bytes`.
};

struct Recipe {
  TrialEntry entry = nullptr;
  tuned::detail::AnyFunction target = nullptr;
  std::vector<SharedValue> shared;
  Capabilities capabilities{};
  /// Shipped beside Env::files: where each is, and its path in the worker's folder.
  std::vector<std::pair<std::filesystem::path, std::filesystem::path>> files{};
  std::string command{};  ///< Recorded with the code.
  /// Among `files`, but not recorded with the code, since a larger `num_samples` changes it too.
  std::filesystem::path search_file{};
  /// Told the results folder before any trial starts, on another thread.
  std::function<void(const std::filesystem::path&)> on_opened{};
  /// What else gives a trial's value its meaning, by the name that a user knows it under.
  std::map<std::string, std::string> settings{};
  /// Programs and scripts that are used where they are, by the command's word for each.
  std::map<std::string, std::filesystem::path> outside_code{};
  std::string arguments{};  ///< All else that `command` may be given, one on each line.
  double noise = 0;         ///< The share by which the metric is known to vary between equal runs.
  /// Where each iteration is a run of a command: how many seeds, from 1, each instance gets.
  int repeats = 0;
  std::vector<std::string> instances{};  ///< Of the search, shuffled.
  std::vector<std::string> holdout{};    ///< Of the confirmation alone, shuffled.
  std::string command_json{};  ///< Recorded as it is, for `tuned results` and `tuned rerun`.
  std::shared_ptr<const Caller> caller{};
};

/// Takes what a function returned.
void report_result(Trial& trial, double result);
void report_result(Trial& trial, const Metrics& result);
/// Reports `step()` until the trial is done, or is told to return.
void report_steps(Trial& trial, const std::function<Metrics()>& step, const Trial::Save& save);

}  // namespace tuned::tune::detail
