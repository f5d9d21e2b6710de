#include "runtime/client/groups/group_handle.hpp"

#include <tuned/cluster.hpp>

#include "runtime/client/connection/connection.hpp"
#include "runtime/client/connection/outcome.hpp"
#include "runtime/code/own_code.hpp"
#include "runtime/proto/amounts.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned {
namespace {

class GroupWait final : public runtime::Source {
 public:
  explicit GroupWait(std::string group) : group_(std::move(group)) {}

  bool withdraw(const detail::Outcome& /*outcome*/) override { return false; }
  [[nodiscard]] bool add_awaited(proto::Blocked& blocked) const override {
    blocked.add_groups(group_);
    return true;
  }

 private:
  std::string group_;
};

}  // namespace

namespace detail {

GroupHandle::~GroupHandle() {
  if (owned_ && !connection_.is_inherited()) remove();
}

std::shared_ptr<const Hold> GroupHandle::share() {
  const Connection::Lock lock = connection_.lock();
  if (hold_) return hold_;
  proto::Reference group;
  group.set_id(id_);
  group.set_kind(proto::Reference::GROUP);
  hold_ = connection_.references().hold(std::move(group));
  if (owned_.exchange(false)) connection_.references().announce(*hold_);
  return hold_;
}

std::shared_ptr<Outcome> GroupHandle::ready() {
  const auto source = std::make_shared<GroupWait>(id_);
  auto outcome = std::make_shared<Outcome>(connection_, source);
  proto::ToHead message;
  message.set_await_group(id_);
  connection_.head().request(std::move(message), [outcome, source](const proto::Reply& reply) {
    if (reply.has_failure()) return outcome->fail(runtime::from_proto(reply.failure()));
    outcome->succeed({});
  });
  return outcome;
}

void GroupHandle::remove() {
  owned_ = false;
  proto::ToHead message;
  message.set_remove_group(id_);
  connection_.head().tell(message);
}

void hold_handle(GroupHandle& group, Holds& holds) { holds.push_back(group.share()); }

std::string export_handle(GroupHandle& group) { return group.id(); }

std::shared_ptr<GroupHandle> import_group(Connection* connection, std::string_view bytes) {
  auto group = std::make_shared<GroupHandle>(or_own(connection), std::string(bytes), false);
  static_cast<void>(group->share());
  return group;
}

}  // namespace detail

Future<void> PlacementGroup::ready() const {
  return Future<void>(detail::use(handle_, "PlacementGroup").ready());
}

void PlacementGroup::remove() const { detail::use(handle_, "PlacementGroup").remove(); }

PlacementGroup Cluster::reserve(const GroupOptions& options) const {
  detail::Connection& connection = *context().connection;
  std::string id = net::random_id();
  proto::ToHead message;
  proto::Reserve& reserve = *message.mutable_reserve();
  reserve.set_id(id);
  reserve.set_scope(connection.scope_of(context()));
  reserve.set_name(options.name);
  reserve.set_strategy(static_cast<int>(options.strategy));
  *reserve.mutable_first()->mutable_needs() = runtime::locate({}).shipment->code.needs();
  for (const Resources& bundle : options.bundles) {
    *reserve.add_bundles() = runtime::to_proto(runtime::to_amounts(bundle, 0));
  }
  connection.head().ask(std::move(message));
  return PlacementGroup(
      std::make_shared<detail::GroupHandle>(connection, std::move(id), options.name.empty()));
}

}  // namespace tuned
