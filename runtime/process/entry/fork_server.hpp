#pragma once

namespace tuned::runtime {

/// Forks a worker whenever the node asks, until the node hangs up. Returns only in those workers,
/// as does the function below. Runs before any initializer.
void serve_forks(char** argv, char** envp);

/// The last steps of a worker's start, after it was forked or executed afresh.
void settle_worker(const char* folder, const char* loader_variable_count, char** envp);

}  // namespace tuned::runtime
