#pragma once

namespace tuned::runtime {

/// In a worker: whether a task or a call that it has started has yet to end.
[[nodiscard]] bool has_open_work();

}  // namespace tuned::runtime
