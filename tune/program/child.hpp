#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <bitset>
#include <chrono>
#include <deque>
#include <filesystem>
#include <functional>
#include <set>
#include <thread>

#include "net/awake_clock.hpp"
#include "net/fd.hpp"
#include "runtime/extension/children.hpp"
#include "tune/program/command_starter.hpp"
#include "tune/program/message_socket.hpp"
#include "tune/program/output/reader.hpp"
#include "tune/program/usage.hpp"

namespace tuned::program {

/// A user's program, with no input and with its output on a terminal, so that it writes each line
/// at once. It ends with this object, and so does all that it has started. One at a time.
class Child {
 public:
  using Clock = net::AwakeClock;
  using Take = std::function<void(Stream, std::string_view)>;

  /// The descriptor on which the program can read a line for each acknowledge().
  static constexpr int acknowledgements = 3;
  /// The descriptor on which it can speak the protocol.
  static constexpr int messages = 4;

  /// Its two output streams, and then its messages.
  using Sources = std::bitset<3>;

  struct Start {
    Words words;
    std::map<std::string, std::string> variables;  ///< On top of this process's.
    std::filesystem::path folder;
    std::string metrics_file{};  ///< Relative to `folder`.
    bool has_terminal = true;    ///< False: a pipe.
    bool may_speak = false;
  };

  struct Exit {
    int status = 0;  ///< As from wait().
    tune::Metrics measured;
    std::vector<std::filesystem::path> unflushed;  ///< Files that it seems not to have flushed.
  };

  /// Throws Error, with what to do about it, where the program cannot be started.
  explicit Child(const Start& start);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  /// Waits up to `patience` for output, for messages or for its end.
  Sources await(std::chrono::duration<double> patience);
  /// Passes some of the available output to `take`. False where there is none. Also takes in
  /// messages.
  bool read(const Take& take, Sources sources = Sources().set());
  [[nodiscard]] MessageSocket& socket() { return socket_; }
  [[nodiscard]] bool has_ended() const;
  /// How long it has run, less the time for which it was halted.
  [[nodiscard]] std::chrono::duration<double> run_time() const;
  /// What run_time() was `age` ago.
  [[nodiscard]] std::chrono::duration<double> run_time_ago(std::chrono::duration<double> age) const;
  /// The measured metrics, so far.
  [[nodiscard]] tune::Metrics measure();

  /// Suspends the program and its descendants. False where it is halted already.
  bool halt();
  void go_on();
  void acknowledge();
  [[nodiscard]] bool has_read_an_acknowledgement() const;
  /// From here on, the program does not wait for acknowledgements.
  void stop_acknowledging() { acknowledger_ = {}; }

  /// Kills those of its descendants whose parents have ended.
  void end_orphans() const;
  /// Asks the program to end, kills it if need be, and passes on its remaining output. Call once.
  [[nodiscard]] Exit finish(const Take& take);

 private:
  void execute(const Start& start, const CommandStarter::Streams& own_ends);
  void read_for(std::chrono::duration<double> limit, const Take& take,
                const std::function<bool()>& is_done);
  void reap();

  std::filesystem::path folder_;
  runtime::Children orphans_;
  std::array<net::Fd, 2> streams_;  ///< By Stream. Closed at their ends.
  MessageSocket socket_;
  net::Fd acknowledger_;
  net::Fd unread_acknowledgements_;  ///< The program's end of `acknowledger_`.
  int acknowledged_ = 0;
  net::Fd ended_;
  pid_t pid_ = -1;
  Clock::time_point started_at_;
  std::atomic<Clock::time_point> ended_at_{};  ///< Set by `watcher_`, so never late.
  std::optional<Clock::time_point> halted_at_;
  std::set<pid_t> halted_;
  Clock::duration halted_for_{};
  std::deque<std::pair<Clock::time_point, Clock::time_point>> halts_;  ///< The latest ones.
  std::thread watcher_;
  int status_ = 0;
  Usage usage_;
  Clock::time_point usage_read_at_;
};

}  // namespace tuned::program
