#pragma once

namespace tuned::runtime {

/// In a worker: whether a task or a call that it has started has yet to end.
[[nodiscard]] bool has_open_work();

/// In a worker: gives back the workers that it has leased and has no task for.
void return_idle_workers();

/// As deliver_calls(), for this worker, which is ending.
void deliver_open_calls();

}  // namespace tuned::runtime
