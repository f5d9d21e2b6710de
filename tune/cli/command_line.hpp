#pragma once

namespace tuned::cli {

constexpr int status_failed = 1;
constexpr int status_bad_input = 2;

/// Runs the command that was typed. Gives the exit status, or throws.
int run_command_line(int argc, char** argv);

}  // namespace tuned::cli
