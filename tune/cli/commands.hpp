// The tuner's commands. Each gives the exit status, or throws Error.
#pragma once

#include <optional>
#include <string>

#include "runtime/cli/commands.hpp"

namespace tuned::cli {

struct RunFlags {
  std::string file;
  std::optional<std::string> name;
  std::optional<std::string> storage;
  std::optional<int> num_samples;
  bool accept_earlier = false;
  bool retry_failed = false;
  bool dry_run = false;
  std::string log;
  bool detach = false;
  bool quiet = false;
  ListFlags list;
  std::optional<int> caller;  ///< The descriptor of a CallerLink.
};

/// How many of the best trials a table has.
constexpr int usual_top = 10;

int run_search(const RunFlags& flags);
int show_results(const std::string& dir, int top, bool json);
/// An empty `output` stands for the experiment's own report.html.
int report_on(const std::string& dir, const std::string& output);
/// Without an id, the best trial.
int rerun_trial(const std::string& dir, std::optional<int> trial_id);
/// Answers each line of standard input with one on standard output, until the input ends.
int serve_ask_tell();

constexpr int status_failed = 1;
constexpr int status_bad_input = 2;

/// Runs the command that was typed. Gives the exit status, or throws.
int run_command_line(int argc, char** argv);

}  // namespace tuned::cli
