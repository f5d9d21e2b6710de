#pragma once

#include "tune/program/child.hpp"
#include "tune/program/output/metrics_file.hpp"

namespace tuned::program {

/// One run of the command: its output goes to this process's own streams, and is read for metrics.
/// Members throw what a Reader throws. Times are the program's own, from its start.
class Execution {
 public:
  struct Ending {
    enum class Kind { succeeded, failed, out_of_time, dismissed };

    Kind kind = Kind::succeeded;
    std::string fault{};      ///< Where it has failed, such as "the command exited with status 3."
    tune::Metrics metrics{};  ///< Those that were measured, or printed after the last iteration.
    std::vector<std::filesystem::path> unflushed{};  ///< As in Child::Exit.
  };

  /// `spec` must outlive it. The last two are as for a Reader.
  Execution(const Spec& spec, const Child::Start& start, std::optional<double> time_limit_s,
            Reader::FirstUnit first_unit, std::optional<double> restored = {});

  /// Waits up to `patience_s` for output, for the program's end or for its time to be up.
  void read(double patience_s);
  /// The program's time when read() last returned.
  [[nodiscard]] double now_s() const { return now_s_; }
  /// The program's time `age_s` ago.
  [[nodiscard]] double time_ago_s(double age_s) const {
    return child_.run_time_ago(std::chrono::duration<double>(age_s)).count();
  }
  [[nodiscard]] tune::Metrics measure() { return child_.measure(); }
  [[nodiscard]] std::vector<Row> take_rows() { return reader_.take_rows(); }
  [[nodiscard]] bool has_ended() const { return ending_.has_value(); }

  /// Halts the program until go_on(), and reads what it has printed meanwhile.
  void halt();
  /// Like halt(), but reads nothing: for a wait in the middle of reading.
  void hold();
  /// Gives for how long it was halted.
  double go_on();

  [[nodiscard]] bool owes_acknowledgements() const {
    return acknowledged_ < reader_.lines_with_the_metric();
  }
  /// Sends one acknowledgement for each line that has held the metric.
  void acknowledge();
  /// Whether the program has read an acknowledgement.
  [[nodiscard]] bool waits_for_them() const { return child_.has_read_an_acknowledgement(); }

  /// Ends the program, if it still runs.
  [[nodiscard]] const Ending& finish();

  [[nodiscard]] const Reader& reader() const { return reader_; }
  /// The end of its output under a heading, to follow the fault of a run that has failed.
  [[nodiscard]] std::string tail() const;

  /// Whether the program speaks the protocol. Its output is then only logged.
  [[nodiscard]] bool speaks() const { return speaks_; }
  [[nodiscard]] MessageSocket& socket() { return child_.socket(); }
  /// Once it has ended by itself: it has said that it failed, whatever its status.
  void fail(const std::string& fault);
  /// Between two trials of one process: logs the rest of its output, and ends what it has left.
  void set_aside();
  /// Gives the process that time for its next trial. False where it has ended meanwhile.
  [[nodiscard]] bool renew(std::optional<double> time_limit_s);

 private:
  void read_file(bool is_final);
  void drain();
  void notice_messages();
  void end(Ending::Kind if_running);
  [[nodiscard]] Child::Take taker(bool reads);

  const Spec& spec_;
  Reader reader_;
  std::optional<MetricsFile> file_;
  std::optional<double> time_limit_s_;
  Child child_;
  double now_s_ = 0;
  double file_read_at_s_ = 0;
  double file_written_at_s_ = 0;
  double next_file_read_s_ = 0;
  std::size_t acknowledged_ = 0;
  std::optional<Ending> ending_;
  std::optional<Child::Clock::time_point> halted_at_;
  bool speaks_;
  std::string last_errors_;  ///< The end of its error output, where it speaks.
};

/// How soon to look at files again: often enough to tell when they changed within an iteration that
/// has lasted `elapsed_s`, and seldom enough that looks, which take `look_s`, cost little.
[[nodiscard]] double polling_period_s(double elapsed_s, double look_s);

}  // namespace tuned::program
