#include "runtime/client/connection/connection.hpp"
#include "runtime/client/connection/cpu_loan.hpp"
#include "runtime/client/objects/object_copies.hpp"
#include "runtime/extension/context.hpp"

namespace tuned::runtime {
namespace {

constexpr std::chrono::seconds patience_at_closing{10};

}  // namespace

Scope::Scope(const detail::Context& parent) : context_(parent) {
  context_.scope = net::random_id();
  proto::ToHead message;
  message.mutable_open_scope()->set_id(context_.scope);
  message.mutable_open_scope()->set_parent(parent.connection->scope_of(parent));
  message.mutable_open_scope()->set_holds_names(true);
  // Waits, since a store that hears of a scope before the head does is told to drop its objects.
  parent.connection->head().ask(std::move(message));
}

Scope::~Scope() {
  if (ObjectCopies* copies = context_.connection->copies()) copies->drop_scope(context_.scope);
  proto::ToHead message;
  message.set_close_scope(context_.scope);
  static_cast<void>(context_.connection->head().exchange(std::move(message), patience_at_closing));
}

void Scope::describe(const std::string& name, const std::string& place) const {
  proto::ToHead message;
  message.mutable_describe_scope()->set_id(context_.scope);
  *message.mutable_describe_scope()->mutable_about() = about(name, place);
  context_.connection->head().tell(message, net::Flush::soon);
}

std::shared_ptr<const void> Scope::block() const {
  const auto loan = std::make_shared<const CpuLoan>(*context_.connection);
  proto::Blocked awaited;
  awaited.add_searches(context_.scope);
  loan->block(std::move(awaited));
  return loan;
}

}  // namespace tuned::runtime
