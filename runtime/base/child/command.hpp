#pragma once

#include <chrono>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

namespace tuned::runtime {

struct Command {
  std::vector<std::string> words;  ///< The first is looked for on PATH. No shell runs.
  std::string input{};
  std::optional<std::chrono::milliseconds> time_limit{};
};

struct CommandResult {
  std::string fault;  ///< Such as "exited with status 3". Empty where it exited with 0.
  std::string output;
  std::string errors;    ///< Only the end of standard error.
  bool is_late = false;  ///< Its fault is that it reached its time limit.
  int exit_status = -1;  ///< Where it has exited.
};

/// Runs a program with this process's environment, and waits for it. It is killed, with its process
/// group, at its time limit, past 16 MiB of output, on `stop`, or when this process ends. Throws
/// `not_found` or `unavailable` where it cannot be started.
[[nodiscard]] CommandResult run_command(const Command& command, const std::stop_token& stop = {});

/// An argv or envp array for exec, ending with a null pointer. It points into `words`.
[[nodiscard]] inline std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace tuned::runtime
