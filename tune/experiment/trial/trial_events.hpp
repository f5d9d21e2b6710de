// The events that a trial receives, and the news that it sends to its experiment.
#pragma once

#include <optional>
#include <string>
#include <tuned/tune/scheduler.hpp>
#include <variant>

#include "runtime/extension/session.hpp"
#include "tune/proto/tune.pb.h"

namespace tuned::tune::detail {

/// Why a run ends with work left.
enum class Halt {
  interrupted,  ///< Its trials are to go on in the next run.
  over_budget,  ///< Its trials are to count for what they have reached.
  failures,     ///< Too many trials have failed. The others are to go on in the next run.
};

namespace event {

/// Start, or go on after a pause.
struct Launch {
  int next_decision = 0;  ///< The iteration at which the worker waits for a decision, or 0.
};
struct Decided {
  int iteration = 0;  ///< 0 where it answers no report.
  Decision decision = Decision::proceed;
  int next_decision = 0;
  bool is_end = false;                 ///< With `stop`: it has reached a target or a plateau.
  std::optional<double> best_value{};  ///< Of the finished trials, for one that caps its runs.
};
struct Placed {
  int attempt = 0;
};
struct Ready {
  int attempt = 0;
  runtime::SessionPlace place;
};
struct Heard {
  int attempt = 0;
  proto::FromWorker message;
};
struct Ended {
  int attempt = 0;
  runtime::SessionEnd end;
};
struct TimedOut {
  int attempt = 0;
};
/// The trial is being preempted. It returns with a checkpoint, and is placed again.
struct AskedToLeave {
  int attempt = 0;
};
/// The run is ending. The trial answers with news::Halted, unless it finishes.
struct Halting {
  Halt why = Halt::interrupted;
  bool at_once = false;  ///< The grace period is over.
};

}  // namespace event

using TrialEvent = std::variant<event::Launch, event::Decided, event::Placed, event::Ready,
                                event::Heard, event::Ended, event::TimedOut, event::AskedToLeave,
                                event::Halting, proto::Receipt>;

namespace news {

struct Placed {};
struct Reported {
  proto::Iteration iteration;
  bool wants_decision = false;
};
/// The trial holds no resources now, and waits for storage.
struct Released {};
/// The trial is paused or finished, and storage has all its reports and files.
struct Settled {
  TrialResult result;
  std::optional<proto::Iteration> checkpoint{};  ///< If paused: its report at that checkpoint.
};
/// After event::Halting: the trial is idle and unfinished, and storage has all its data.
struct Halted {};
/// The run cannot go on: no trial can ever be placed, or infrastructure faults keep coming.
struct Refused {
  Error error;
};

}  // namespace news

/// An Entry is passed on to storage, in order with the other news.
using News = std::variant<news::Placed, news::Reported, news::Released, news::Settled, news::Halted,
                          news::Refused, proto::Entry>;

/// For std::visit.
template <class... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};
template <class... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

}  // namespace tuned::tune::detail
