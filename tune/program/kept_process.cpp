#include <fmt/format.h>

#include <cmath>
#include <cstdlib>
#include <memory>

#include "tune/program/conversation.hpp"
#include "tune/trainable/disk_watch.hpp"

namespace tuned::program {
namespace {

/// The process that has asked for its next trial. A worker serves only one experiment.
std::unique_ptr<Execution>& idle_process() {
  static auto* const process = new std::unique_ptr<Execution>();
  return *process;
}

/// Lets that process tidy up. The node bounds the time of a worker's exit handlers.
void dismiss_idle_process() try {
  const std::unique_ptr<Execution> execution = std::move(idle_process());
  if (!execution || !execution->renew(std::nullopt)) return;
  execution->socket().end_sending();
  while (!execution->has_ended()) execution->read(HUGE_VAL);
} catch (const std::exception& error) {
  fmt::print(stderr, "tuned: cannot end the command in order: {}\n", error.what());
}

}  // namespace

void follow_kept_process(CommandTrial& self) {
  std::unique_ptr<Execution> execution = std::move(idle_process());
  const bool is_kept = execution && execution->renew(self.time_limit_s());
  if (!is_kept) {
    execution.reset();
    Child::Start start = self.prepare({}, 0);
    // These would be wrong for each later trial.
    std::erase_if(start.variables, [](const auto& entry) {
      return entry.first.starts_with("TUNED_") && entry.first != shared_dir_variable;
    });
    execution = std::make_unique<Execution>(self.spec, start, self.time_limit_s(), nullptr);
  }
  Conversation conversation(self, *execution, Conversation::Mode::kept_process);
  if (is_kept) conversation.assign();
  conversation.follow();

  std::string fault = conversation.error();
  if (execution->has_ended()) {
    const Execution::Ending& ending = execution->finish();
    if (!conversation.has_said_stop() && self.times_out(ending)) return;
    fault = ending.fault.empty() ? "" : ending.fault + execution->tail();
  } else {
    [[maybe_unused]] static const int registered = std::atexit(dismiss_idle_process);
    execution->set_aside();
    idle_process() = std::move(execution);
  }
  if (fault.empty() && self.attempt.iteration() == 0) fault = unreported(self.spec);
  if (fault.empty()) return;
  tune::detail::require_sound_disk();
  throw Error(ErrorCode::failed, fault);
}

}  // namespace tuned::program
