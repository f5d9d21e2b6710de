#include "runtime/node/ending.hpp"

#include <fmt/core.h>

#include <csignal>
#include <cstring>

#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

std::string describe_signal(int signal, const std::string& cpu_level) {
  const char* name = ::sigabbrev_np(signal);
  std::string text = name == nullptr ? fmt::format("was killed by signal {}.", signal)
                                     : fmt::format("was killed by SIG{}.", name);
  if (signal == SIGILL) {
    text += fmt::format(
        " The program may use instructions that this CPU lacks{}: build without -march=native, or "
        "place it by the label cpu.level.",
        cpu_level.empty() ? "" : fmt::format(" (it is {})", cpu_level));
  }
  if (signal == SIGKILL) text += " The node may have run out of memory.";
  return text;
}

}  // namespace

proto::Ending failed_start(const Error& error) {
  proto::Ending ending;
  *ending.mutable_failure() =
      failure(error.code(), fmt::format("could not start: {}", error.what()));
  return ending;
}

proto::Ending describe_exit(const Exit& exit, const std::string& error_tail,
                            const std::string& cpu_level) {
  if (!exit.start_error.empty()) return failed_start({ErrorCode::unavailable, exit.start_error});
  std::string text = exit.fork_server_died ? "was lost with the process that started it."
                     : exit.signal != 0    ? describe_signal(exit.signal, cpu_level)
                                           : fmt::format("exited with status {}.", exit.status);
  if (!error_tail.empty()) text += "\nThe end of its error output:\n" + error_tail;
  proto::Ending ending;
  *ending.mutable_failure() = failure(ErrorCode::unavailable, std::move(text));
  ending.set_crashed(true);
  return ending;
}

}  // namespace tuned::runtime
