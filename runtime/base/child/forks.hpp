#pragma once

namespace tuned::runtime {

/// Records this process as the owner of its links. Not for a forked child of an owner.
void claim_links();

/// True in a child that was forked after claim_links(). It costs no system call.
[[nodiscard]] bool is_forked_child();

/// Ends a forked child that has come back from the user's code, or it would go on as the worker.
void end_if_forked(bool has_failed);

}  // namespace tuned::runtime
