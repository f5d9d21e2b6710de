#include "runtime/node/inventory.hpp"

namespace tuned::runtime {

void Inventory::on_order(const proto::FromHead& order) {
  if (order.has_drop_scope()) scopes_.erase(order.drop_scope());
  if (order.has_move_objects()) asks_where_to_move_ = false;
  if (!order.has_start_worker()) return;
  workers_[order.start_worker().identity().id()];
  scopes_.insert(order.start_worker().identity().scope());
}

void Inventory::on_report(const proto::ToHead& report) {
  // A worker whose exit is forgotten counts as lost with its node.
  constexpr std::size_t max_exits = 1024;
  is_draining_ = is_draining_ || report.has_drain();
  asks_where_to_move_ = asks_where_to_move_ || report.has_move_objects();
  if (report.has_scope_used()) scopes_.insert(report.scope_used());
  if (const auto worker = workers_.find(report.worker_ready().id()); worker != workers_.end()) {
    worker->second = report.worker_ready();
  }
  if (!report.has_worker_exited()) return;
  workers_.erase(report.worker_exited().id());
  exits_.push_back(report.worker_exited());
  if (exits_.size() > max_exits) exits_.pop_front();
}

proto::Rejoin Inventory::restate() const {
  proto::Rejoin rejoin;
  for (const auto& [id, place] : workers_) {
    rejoin.add_workers(id);
    if (place) *rejoin.add_ready() = *place;
  }
  rejoin.mutable_exited()->Assign(exits_.begin(), exits_.end());
  rejoin.mutable_scopes()->Assign(scopes_.begin(), scopes_.end());
  return rejoin;
}

std::vector<proto::ToHead> Inventory::open_requests() const {
  std::vector<proto::ToHead> requests;
  if (is_draining_) requests.emplace_back().mutable_drain();
  if (asks_where_to_move_) requests.emplace_back().mutable_move_objects();
  return requests;
}

}  // namespace tuned::runtime
