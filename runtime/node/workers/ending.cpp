#include "runtime/node/workers/ending.hpp"

#include <fmt/format.h>

#include <csignal>
#include <cstring>

#include "runtime/base/child/signal_name.hpp"
#include "runtime/base/text.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

std::string describe_signal(int signal, const std::string& cpu_level) {
  std::string text = fmt::format("was killed by {}.", signal_name(signal));
  if (signal == SIGILL) {
    text += fmt::format(
        " The program may use instructions that this CPU lacks{}: build without -march=native, or "
        "place it by the label cpu.level.",
        cpu_level.empty() ? "" : fmt::format(" (it is {})", cpu_level));
  }
  if (signal == SIGSTOP) return "was ended, since something kept stopping it with SIGSTOP.";
  if (signal == SIGKILL) text += " The node may have run out of memory.";
  return text;
}

std::string describe_cause(const Exit& exit, const std::string& cpu_level) {
  if (exit.excess) {
    // In whole numbers, since errors that differ only in digits are counted as the same.
    constexpr std::uint64_t mib = std::uint64_t{1} << 20U;
    return fmt::format(
        "was killed at its memory limit of {}: it used {} MiB, with the processes that it started. "
        "Ask for more memory in its resources.",
        describe_bytes(exit.excess->limit_bytes), (exit.excess->used_bytes + mib - 1) / mib);
  }
  if (exit.fork_server_died) return "was lost with the process that started it.";
  if (exit.signal != 0) return describe_signal(exit.signal, cpu_level);
  return fmt::format("exited with status {}.", exit.status);
}

}  // namespace

proto::Ending failed_start(const Error& error) {
  proto::Ending ending;
  *ending.mutable_failure() =
      failure(error.code(), fmt::format("could not start: {}", error.what()));
  ending.set_is_machinery_fault(true);
  return ending;
}

proto::Ending describe_exit(const Exit& exit, const std::string& error_tail,
                            const std::string& cpu_level, const Evidence& evidence) {
  if (exit.is_at_bound) {
    proto::Ending refusal = failed_start({ErrorCode::limit_exceeded, exit.start_error});
    refusal.set_is_machinery_fault(false);
    return refusal;
  }
  if (!exit.start_error.empty()) return failed_start({ErrorCode::unavailable, exit.start_error});
  std::string text = evidence.was_late ? "was killed, since it took too long to end."
                                       : describe_cause(exit, cpu_level);
  if (!evidence.was_late && !exit.excess) text += evidence.missing_folders;
  if (!evidence.backtrace.empty()) text += "\nBacktrace:\n" + evidence.backtrace;
  if (!error_tail.empty()) text += "\nThe end of its error output:\n" + error_tail;
  proto::Ending ending;
  *ending.mutable_failure() =
      failure(exit.excess ? ErrorCode::limit_exceeded : ErrorCode::unavailable, std::move(text));
  ending.set_crashed(true);
  ending.set_is_machinery_fault(exit.fork_server_died);
  return ending;
}

}  // namespace tuned::runtime
