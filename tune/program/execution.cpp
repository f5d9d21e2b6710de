#include "tune/program/execution.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/wait.h>

#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <thread>
#include <utility>

#include "runtime/base/child/signal_name.hpp"
#include "runtime/base/child/signal_spread.hpp"

namespace tuned::program {
namespace {

/// More than the kernel can have held when the program was halted.
constexpr int max_reads_after_a_halt = 64;

/// A shell passes on its child's death as a status.
bool is_from_sigterm(int status) {
  return WIFSIGNALED(status) ? WTERMSIG(status) == SIGTERM : WEXITSTATUS(status) == 128 + SIGTERM;
}

std::string fault_of(int status, const std::vector<int>& success_exit_codes) {
  if (WIFSIGNALED(status)) {
    return fmt::format("the command was killed by {}.", runtime::signal_name(WTERMSIG(status)));
  }
  const int code = WEXITSTATUS(status);
  if (std::ranges::count(success_exit_codes, code) > 0) return {};
  if (success_exit_codes == std::vector{0})
    return fmt::format("the command exited with status {}.", code);
  return fmt::format("the command exited with status {}, and success_exit_codes has only {}.", code,
                     fmt::join(success_exit_codes, ", "));
}

}  // namespace

double polling_period_s(double elapsed_s, double look_s) {
  return std::max(std::clamp(0.02 * elapsed_s, 0.005, 0.25), 20 * look_s);
}

Execution::Execution(const Spec& spec, const Child::Start& start,
                     std::optional<double> time_limit_s, Reader::FirstUnit first_unit,
                     std::optional<double> restored)
    : spec_(spec),
      reader_(spec.reading, std::move(first_unit), restored),
      file_(spec.reading.metrics_file.empty()
                ? std::nullopt
                : std::optional(MetricsFile(start.folder, start.metrics_file, spec.reading,
                                            restored.has_value()))),
      time_limit_s_(time_limit_s),
      child_(start) {
  if (is_measured(spec.reading.metric)) child_.stop_acknowledging();
}

Child::Take Execution::taker(bool reads) {
  return [this, reads](Stream stream, std::string_view bytes) {
    std::FILE* const log = stream == Stream::out ? stdout : stderr;
    std::fwrite(bytes.data(), 1, bytes.size(), log);
    std::fflush(log);
    if (reads) reader_.add(stream, bytes, now_s_);
  };
}

void Execution::read(double patience_s) {
  if (ending_) return;
  const double before_s = child_.run_time().count();
  const double left_s = time_limit_s_.value_or(INFINITY) - before_s;
  if (file_) patience_s = std::min(patience_s, next_file_read_s_ - before_s);
  if (!child_.has_ended())
    child_.await(std::chrono::duration<double>(std::min(patience_s, left_s)));
  const bool has_ended = child_.has_ended();
  now_s_ = child_.run_time().count();
  if (has_ended || left_s <= 0) return end(Ending::Kind::out_of_time);
  child_.read(taker(true));
  if (file_ && now_s_ >= next_file_read_s_) read_file(false);
}

void Execution::read_file(bool is_final) {
  const auto began = std::chrono::steady_clock::now();
  const std::vector<Entry> entries = file_->new_entries(is_final);
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;
  const double written_s = std::clamp(now_s_ - file_->age_s(), file_read_at_s_, now_s_);
  for (const Entry& entry : entries) reader_.add(entry, written_s);
  if (!entries.empty()) file_written_at_s_ = written_s;
  file_read_at_s_ = now_s_;
  next_file_read_s_ = now_s_ + polling_period_s(now_s_ - file_written_at_s_, took.count());
}

void Execution::hold() {
  if (child_.has_ended()) return;
  if (!halted_at_) halted_at_ = Child::Clock::now();
  child_.halt();
}

void Execution::halt() {
  if (ending_) return;
  if (!halted_at_) halted_at_ = Child::Clock::now();
  child_.halt();
  for (int reads = 0; reads < max_reads_after_a_halt && child_.read(taker(true)); ++reads) {
  }
}

double Execution::go_on() {
  child_.go_on();
  const auto since = std::exchange(halted_at_, std::nullopt);
  return since ? std::chrono::duration<double>(Child::Clock::now() - *since).count() : 0;
}

void Execution::acknowledge() {
  for (; owes_acknowledgements(); ++acknowledged_) child_.acknowledge();
}

const Execution::Ending& Execution::finish() {
  if (!ending_) end(Ending::Kind::dismissed);
  return *ending_;
}

void Execution::end(Ending::Kind if_running) {
  // What a program prints as it is being ended may be cut short, and is only logged.
  const bool is_its_own = child_.has_ended() && if_running != Ending::Kind::dismissed;
  Child::Exit exit = child_.finish(taker(is_its_own));
  Ending& ending = ending_.emplace(Ending{.kind = if_running,
                                          .metrics = std::move(exit.measured),
                                          .unflushed = std::move(exit.unflushed)});
  if (!is_its_own) return reader_.cut_short();
  if (is_from_sigterm(exit.status)) {
    std::this_thread::sleep_for(runtime::time_for_a_signal_to_spread);
  }
  ending.fault = fault_of(exit.status, spec_.success_exit_codes);
  ending.kind = ending.fault.empty() ? Ending::Kind::succeeded : Ending::Kind::failed;
  if (!WIFSIGNALED(exit.status)) reader_.finish();
  if (file_) read_file(ending.fault.empty());
  if (ending.fault.empty()) reader_.conclude();
  ending.metrics.insert(reader_.trailing().begin(), reader_.trailing().end());
}

}  // namespace tuned::program
