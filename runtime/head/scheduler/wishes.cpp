// The member of Placer that says what new nodes could serve.
#include "runtime/head/scheduler/placer.hpp"

namespace tuned::runtime {
namespace {

/// False where it is bound to a node that has joined already.
bool add_part(proto::Wish& wish, const Amounts& amounts, const proto::Placement& placement) {
  proto::Wish::Part& part = *wish.add_parts();
  *part.mutable_amounts() = to_proto(amounts);
  *part.mutable_labels() = placement.labels();
  return placement.node().empty();
}

bool add_parts(proto::Wish& wish, const GroupRecord& group) {
  wish.set_apart(group.strategy == Strategy::strict_spread);
  if (group.strategy == Strategy::strict_pack) {
    Amounts sum;
    for (const GroupRecord::Bundle& bundle : group.bundles) sum += bundle.amounts;
    return add_part(wish, sum, group.first);
  }
  for (std::size_t i = 0; i < group.bundles.size(); ++i) {
    const GroupRecord::Bundle& bundle = group.bundles[i];
    if (!bundle.pool && !add_part(wish, bundle.amounts, group.placement_of(i))) return false;
  }
  return true;
}

}  // namespace

void Placer::list_wishes(proto::Reply& reply) const {
  for (const auto& [id, line] : queue_.lines()) {
    const Want& want = line.first();
    proto::Wish wish;
    const bool is_open = want.is_group() ? add_parts(wish, *seating_.group_of(want))
                                         : seating_.may_go_to_nodes(want) &&
                                               add_part(wish, want.amounts, want.placement);
    if (!is_open) continue;
    wish.set_count(static_cast<std::uint32_t>(line.wants.size()));
    wish.set_has_more(want.work == Work::trial || want.work == Work::task);
    *reply.add_wishes() = std::move(wish);
  }
}

}  // namespace tuned::runtime
