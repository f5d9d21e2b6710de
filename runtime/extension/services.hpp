// Lets others reach code in a job's program, the one that a person started.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "net/link.hpp"
#include "runtime/extension/context.hpp"

namespace tuned::runtime {

/// Serves `link`, which has not been started. Runs on the connection's thread, so it must not wait.
using Service = void(const detail::Context& context, const std::shared_ptr<net::Link>& link);

/// False in a job's own program, and in work that is detached from its job.
[[nodiscard]] bool has_job_program(const detail::Context& context);

/// A link, through the head, to the `extern "C"` Service `tuned_service_NAME` in the job's program.
/// That is found by its symbol, since the program's own code may never have used it. The link's
/// handlers run on the connection's thread, and its users must bound what is in flight.
[[nodiscard]] std::shared_ptr<net::Link> dial_service(const detail::Context& context,
                                                      const std::string& name);

/// What people may see of the live scope whose results are at `place`. It may wait and throw.
using ViewOf = std::string (*)(const std::string& place);
/// Has this process answer the head's requests for snapshots. Call it before Scope::describe().
void offer_snapshots(const detail::Context& context, ViewOf view_of);
/// Asks, through the head, for the view of `scope`. Waits, and throws Error.
[[nodiscard]] std::string take_snapshot(const detail::Context& context, const std::string& scope);

/// The user whom a ticket names. Throws Error.
[[nodiscard]] std::string holder_of(const std::filesystem::path& ticket);

}  // namespace tuned::runtime
