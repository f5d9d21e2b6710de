#include "runtime/client/connection/kills.hpp"

#include "runtime/client/connection/connection.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {

std::shared_ptr<detail::Outcome> request_kill(detail::Connection& connection,
                                              proto::ToHead message) {
  auto kill = std::make_shared<detail::Outcome>(connection, std::weak_ptr<Source>());
  connection.head().request(std::move(message), [weak = std::weak_ptr(kill)](proto::Reply& reply) {
    const std::shared_ptr<detail::Outcome> awaited = weak.lock();
    if (!awaited) return;
    reply.has_failure() ? awaited->fail(from_proto(reply.failure())) : awaited->succeed({});
  });
  return kill;
}

bool await_kills(std::span<const std::shared_ptr<detail::Outcome>> kills) {
  constexpr std::chrono::seconds patience{5};
  std::vector<detail::Outcome*> outcomes;
  outcomes.reserve(kills.size());
  for (const auto& kill : kills) outcomes.push_back(kill.get());
  try {
    detail::await_all(outcomes, patience);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace tuned::runtime
