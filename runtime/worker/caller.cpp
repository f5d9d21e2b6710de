#include "runtime/worker/caller.hpp"

#include <chrono>

#include "runtime/client/connection/this_worker.hpp"
#include "runtime/process/entry/crash_handler.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

// The next call may run for hours or crash, so an answer goes out first. A caller that does not
// read holds up the others for no longer than this.
constexpr std::chrono::seconds patience_with_a_reader{5};

// Over TCP another thread writes, and waiting for it would cost more than the call. A small answer
// that a later crash overtakes leaves its call's outcome unknown; a session's messages must arrive.
constexpr std::size_t small_answer_bytes = std::size_t{64} << 10U;

}  // namespace

void Caller::answer(const proto::Answer& message) {
  halt_if_crashing();
  if (message.loan() != 0) ThisWorker::get()->handles().on_sending(*link, message);
  send(*link, message);
  if (link->is_local() || message.more() || message.value().size() > small_answer_bytes) {
    // Waits for a stalled caller only once. A session always waits: it has no other caller.
    const bool waits = message.more() || !is_behind;
    is_behind = !link->drain(waits ? patience_with_a_reader : std::chrono::seconds(0));
  }
}

void Caller::cancel(const proto::Call& request, bool was_queued) {
  const Cancellations::Verdict verdict = cancellations.cancel(request.target(), was_queued);
  proto::Answer message;
  if (verdict.never_runs || verdict.to_stop) {
    *message.mutable_failure() = failure(ErrorCode::cancelled, "the call was cancelled.");
  }
  if (verdict.never_runs) {
    message.set_id(request.target());
    send(*link, message);
  }
  // Before the stop, or the caller might take what the method then returns for its result.
  message.set_id(request.id());
  send(*link, message);
  if (verdict.to_stop) verdict.to_stop->request_stop();
}

}  // namespace tuned::runtime
