// Lets others reach code in a job's program, the one that a person started.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "net/link.hpp"
#include "runtime/client/context.hpp"
#include "runtime/store/store_client.hpp"

namespace tuned::proto {
class Tunnel;
}

namespace tuned::runtime {

/// Takes a link that has not been started. Runs on the connection's thread, so it must not wait.
using Service = std::function<void(const detail::Context&, std::shared_ptr<net::Link>)>;

/// For a static initializer of this library, since any program may be asked for a service.
void register_service(const std::string& name, Service service);

/// Gives what people may see of the live experiment whose results are at `place`. It may wait and
/// throw.
using View = std::string (*)(const std::string& place);

/// Likewise for a static initializer.
void register_view(View view);
[[nodiscard]] std::string view_of(const std::string& place);

/// False in a job's own program, and in work that is detached from its job.
[[nodiscard]] bool has_job_program(const detail::Context& context);

/// A link, through the head, to that service of the job's program. Its handlers run on the
/// connection's thread. It is for control messages, and its users must bound what is in flight.
[[nodiscard]] std::shared_ptr<net::Link> dial_service(const detail::Context& context,
                                                      const std::string& name);

/// The program's side of dial_service().
void serve_tunnel(detail::Connection& connection, const proto::Tunnel& open);

/// The connection's client of the store at `endpoint`.
[[nodiscard]] std::shared_ptr<StoreClient> store_at(const detail::Context& context,
                                                    const net::Endpoint& endpoint);

}  // namespace tuned::runtime
