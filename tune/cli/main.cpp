#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <iostream>
#include <system_error>
#include <tuned/error.hpp>

#include "tune/cli/commands.hpp"

namespace tuned::cli {
namespace {

int status_of(ErrorCode code) {
  const bool is_bad_input = code == ErrorCode::invalid_argument || code == ErrorCode::not_found ||
                            code == ErrorCode::permission_denied ||
                            code == ErrorCode::limit_exceeded;
  return is_bad_input ? status_bad_input : status_failed;
}

/// Otherwise the next file to be opened, such as a record, would get what is printed.
void fill_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDONLY);
  }
}

void finish_output() {
  errno = 0;
  // NFS reports a failed write only when a descriptor of the file is closed.
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) {
    const int copy = ::dup(STDOUT_FILENO);
    if (copy < 0 || ::close(copy) == 0) return;
  }
  const std::string cause = errno != 0 ? ": " + std::generic_category().message(errno) : "";
  throw Error(ErrorCode::failed, "cannot write to standard output" + cause + '.');
}

}  // namespace
}  // namespace tuned::cli

int main(int argc, char** argv) {
  tuned::cli::fill_closed_streams();
  try {
    const int status = tuned::cli::run_command_line(argc, argv);
    tuned::cli::finish_output();
    return status;
  } catch (const std::exception& error) {
    std::cerr << "tuned: " << error.what() << '\n';
    const auto* own = dynamic_cast<const tuned::Error*>(&error);
    return own != nullptr ? tuned::cli::status_of(own->code()) : tuned::cli::status_failed;
  }
}
