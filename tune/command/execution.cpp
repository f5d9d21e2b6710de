#include "tune/command/execution.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <thread>

#include "runtime/process/signal_spread.hpp"

namespace tuned::command {
namespace {

/// More than the kernel can have held when the program was halted.
constexpr int max_reads_after_a_halt = 64;

/// A shell passes on its child's death as a status.
bool is_from_sigterm(int status) {
  return WIFSIGNALED(status) ? WTERMSIG(status) == SIGTERM : WEXITSTATUS(status) == 128 + SIGTERM;
}

std::string fault_of(int status, const std::vector<int>& success_exit_codes) {
  if (WIFSIGNALED(status)) {
    const char* const name = ::sigabbrev_np(WTERMSIG(status));
    return name != nullptr ? fmt::format("the command was killed by SIG{}.", name)
                           : fmt::format("the command was killed by signal {}.", WTERMSIG(status));
  }
  const int code = WEXITSTATUS(status);
  if (std::ranges::count(success_exit_codes, code) > 0) return {};
  if (success_exit_codes == std::vector{0})
    return fmt::format("the command exited with status {}.", code);
  return fmt::format("the command exited with status {}, and success_exit_codes has only {}.", code,
                     fmt::join(success_exit_codes, ", "));
}

}  // namespace

Child::Take Execution::taker(bool reads) {
  return [this, reads](Stream stream, std::string_view bytes) {
    std::FILE* const log = stream == Stream::out ? stdout : stderr;
    std::fwrite(bytes.data(), 1, bytes.size(), log);
    std::fflush(log);
    if (reads) reader_.add(stream, bytes);
  };
}

std::vector<tune::Metrics> Execution::next_rows() {
  while (!reader_.has_rows() && !ending_) {
    const double left_s = time_limit_s_.value_or(INFINITY) - child_.run_time().count();
    if (child_.has_ended() || left_s <= 0) {
      end(Ending::Kind::out_of_time);
    } else {
      child_.read(std::chrono::duration<double>(left_s), taker(true));
    }
  }
  return reader_.take_rows();
}

void Execution::halt(std::vector<tune::Metrics>& rows) {
  if (ending_) return;
  child_.halt();
  for (int reads = 0; reads < max_reads_after_a_halt && child_.read({}, taker(true)); ++reads) {
  }
  std::ranges::move(reader_.take_rows(), std::back_inserter(rows));
}

void Execution::go_on(std::size_t rows) {
  if (ending_) return;
  for (; rows > 0; --rows) child_.acknowledge();
  child_.go_on();
}

void Execution::hurry(double seconds) {
  time_limit_s_ = std::min(time_limit_s_.value_or(INFINITY), child_.run_time().count() + seconds);
}

const Execution::Ending& Execution::finish() {
  if (!ending_) end(Ending::Kind::dismissed);
  return *ending_;
}

void Execution::end(Ending::Kind if_running) {
  // What a program prints as it is being ended may be cut short, and is only logged.
  const bool is_its_own = child_.has_ended() && if_running != Ending::Kind::dismissed;
  Child::Exit exit = child_.finish(taker(is_its_own));
  Ending& ending = ending_.emplace(Ending{.kind = if_running, .metrics = std::move(exit.measured)});
  if (!is_its_own) return;
  if (is_from_sigterm(exit.status)) {
    std::this_thread::sleep_for(runtime::time_for_a_signal_to_spread);
  }
  if (!WIFSIGNALED(exit.status)) reader_.finish();
  if (reader_.has_rows_in_both_streams()) {
    fmt::print(stderr,
               "[tuned: the metric came on both streams, whose lines may be read out of order]\n");
  }
  ending.metrics.insert(reader_.trailing().begin(), reader_.trailing().end());
  ending.fault = fault_of(exit.status, spec_.success_exit_codes);
  ending.kind = ending.fault.empty() ? Ending::Kind::succeeded : Ending::Kind::failed;
}

}  // namespace tuned::command
