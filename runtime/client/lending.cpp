#include "runtime/client/lending.hpp"

#include "runtime/client/connection.hpp"

namespace tuned::runtime {
namespace {

void tell_waits(detail::Connection& connection) {
  const std::multiset<std::string>& waits = connection.tables().waits;
  proto::ToHead message;
  message.mutable_waiting()->set_waiting(!waits.empty());
  message.mutable_waiting()->mutable_actors()->Assign(waits.begin(), waits.end());
  connection.head().tell(message);
}

}  // namespace

Lending::Lending(detail::Connection& connection, std::string actor)
    : connection_(connection), actor_(std::move(actor)) {
  if (connection_.worker() == nullptr) return;
  const detail::Connection::Lock lock = connection_.lock();
  auto& waits = connection_.tables().waits;
  waits.insert(actor_);
  if (waits.count(actor_) == 1) tell_waits(connection_);
}

Lending::~Lending() {
  if (connection_.worker() == nullptr) return;
  const detail::Connection::Lock lock = connection_.lock();
  auto& waits = connection_.tables().waits;
  waits.erase(waits.find(actor_));
  if (!waits.contains(actor_)) tell_waits(connection_);
}

}  // namespace tuned::runtime
