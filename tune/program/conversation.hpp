#pragma once

#include "tune/program/messages.hpp"
#include "tune/program/trials.hpp"

namespace tuned::program {

/// Answers a command that speaks the protocol, for one trial or one of its runs. Members throw
/// `failed` where the command breaks the protocol.
class Conversation {
 public:
  enum class Mode {
    own_process,   ///< Each report is an iteration.
    kept_process,  ///< The same, and the process may go on to the worker's next trial.
    one_of_runs,   ///< Reports only become rows.
  };

  /// `trial` and `execution` must outlive it.
  Conversation(CommandTrial& trial, Execution& execution, Mode mode, Run run = {});

  /// Sends the trial to a process that has asked for its next one.
  void assign();
  /// Answers the messages that `execution` has read.
  void answer();
  /// Reads and answers until the process has ended, or is a kept one and asks for its next trial.
  void follow();

  [[nodiscard]] std::vector<Row> take_rows() { return std::exchange(rows_, {}); }
  [[nodiscard]] bool has_said_stop() const { return stopped_at_s_.has_value(); }
  [[nodiscard]] bool wants_the_next() const { return wants_the_next_; }
  /// What the command has sent as an error, if anything.
  [[nodiscard]] const std::string& error() const { return error_; }

 private:
  [[nodiscard]] std::optional<Message> next_message();
  void hear(Message message);
  void hear_report(Message report);
  /// Whether the trial goes on.
  [[nodiscard]] bool record(Message report);
  void await_save(const std::filesystem::path& folder);
  [[nodiscard]] bool is_done() const;
  [[nodiscard]] int may_skip() const;

  CommandTrial& trial_;
  tune::detail::Attempt& attempt_;
  Execution& execution_;
  MessageSocket& socket_;
  Mode mode_;
  Run run_;
  std::vector<Row> rows_;
  std::string error_;
  std::optional<double> stopped_at_s_;
  bool has_reported_ = false;
  bool wants_the_next_ = false;
};

}  // namespace tuned::program
