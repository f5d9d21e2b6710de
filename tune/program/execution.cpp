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
#include "runtime/base/text.hpp"

namespace tuned::program {
namespace {

/// More than the kernel can have held when the program was halted.
constexpr int max_reads_after_a_halt = 64;
constexpr std::size_t max_tail_bytes = 2000;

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
      child_(start),
      speaks_(spec.speaks) {
  if (is_measured(spec.reading.metric)) child_.stop_acknowledging();
}

Child::Take Execution::taker(bool reads) {
  return [this, reads](Stream stream, std::string_view bytes) {
    std::FILE* const log = stream == Stream::out ? stdout : stderr;
    std::fwrite(bytes.data(), 1, bytes.size(), log);
    std::fflush(log);
    if (reads && !speaks_) reader_.add(stream, bytes, now_s_);
    if (!speaks_ || stream != Stream::err) return;
    last_errors_ += bytes;
    last_errors_.erase(0, last_errors_.size() - std::min(last_errors_.size(), max_tail_bytes));
  };
}

void Execution::read(double patience_s) {
  if (ending_) return;
  const double before_s = child_.run_time().count();
  const double left_s = time_limit_s_.value_or(INFINITY) - before_s;
  if (file_) patience_s = std::min(patience_s, next_file_read_s_ - before_s);
  Child::Sources ready;
  if (!child_.has_ended())
    ready = child_.await(std::chrono::duration<double>(std::min(patience_s, left_s)));
  const bool has_ended = child_.has_ended();
  now_s_ = child_.run_time().count();
  if (has_ended || left_s <= 0) return end(Ending::Kind::out_of_time);
  child_.read(taker(true), ready);
  notice_messages();
  if (file_ && now_s_ >= next_file_read_s_) read_file(false);
}

void Execution::drain() {
  for (int reads = 0; reads < max_reads_after_a_halt && child_.read(taker(true)); ++reads) {
  }
}

void Execution::notice_messages() {
  if (speaks_ || !child_.socket().has_input()) return;
  drain();
  speaks_ = true;
  if (reader_.lines_with_the_metric() == 0) return;
  throw Ambiguity(fmt::format(
      "\"{}\" can be read in two ways: the command printed it, and then began to speak the "
      "protocol, as by importing tuned_cluster.tune.\n  To take only its reports, write in the "
      "search file:\n    protocol: {}\n  To take only its output, give a pattern under `parse`.",
      printable(spec_.reading.metric), protocol_version));
}

std::string Execution::tail() const {
  if (!speaks_) return reader_.tail();
  const std::size_t end = last_errors_.find_last_not_of('\n');
  if (end == std::string::npos) return {};
  return "\nThe end of its error output:\n" + last_errors_.substr(0, end + 1);
}

void Execution::fail(const std::string& fault) {
  if (!ending_ || (ending_->kind != Ending::Kind::succeeded && ending_->fault.empty())) return;
  ending_->kind = Ending::Kind::failed;
  ending_->fault = fault;
  last_errors_.clear();
}

void Execution::set_aside() {
  child_.end_orphans();
  drain();
  last_errors_.clear();
}

bool Execution::renew(std::optional<double> time_limit_s) {
  now_s_ = child_.run_time().count();
  time_limit_s_ = now_s_ + time_limit_s.value_or(INFINITY);
  return !child_.has_ended();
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
  drain();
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
  notice_messages();
  if (!is_its_own) return reader_.cut_short();
  if (is_from_sigterm(exit.status)) {
    std::this_thread::sleep_for(runtime::time_for_a_signal_to_spread);
  }
  ending.fault = fault_of(exit.status, spec_.success_exit_codes);
  ending.kind = ending.fault.empty() ? Ending::Kind::succeeded : Ending::Kind::failed;
  if (speaks_) return;
  if (!WIFSIGNALED(exit.status)) reader_.finish();
  if (file_) read_file(ending.fault.empty());
  if (ending.fault.empty()) reader_.conclude();
  ending.metrics.insert(reader_.trailing().begin(), reader_.trailing().end());
}

}  // namespace tuned::program
