#include "runtime/head/scheduler/preemption.hpp"
#include "runtime/head/scheduler/preemption_planner.hpp"

#include <algorithm>

namespace tuned::runtime {
namespace {

/// Bounds the requests examined in each RequestQueue each second. The rest follow later.
constexpr std::size_t max_requests_of_a_queue = 32;

bool counts_as_share(const RequestQueue& queue) {
  const ResourceRequest& request = queue.first();
  return !queue.why_never && (request.is_group() || request.placement.group().empty());
}

}  // namespace

void Preemption::on_can_leave(const std::string& group, const std::string& lease) {
  trials_[group].lease = lease;
}

Amounts Preemption::taken_by(const GroupRecord& group) const {
  Amounts sum;
  for (const GrantId grant : group.grants()) sum += ledger_.taken_by(grant);
  return sum;
}

std::vector<const ResourceRequest*> Preemption::overdue(const WaitQueue& wait_queue,
                                                        int patience_s) {
  const Accounts& accounts = ledger_.accounts();
  double highest = 0;
  for (const auto& [user, held] : accounts.users()) {
    highest = std::max(highest, shares_.level(user, held));
  }
  std::map<std::string, int> below_for_s;
  std::vector<const ResourceRequest*> requests;
  for (const auto& [id, queue] : wait_queue.queues()) {
    if (!counts_as_share(queue)) continue;
    const std::string& user = queue.first().claimant.user;
    Amounts with_it = accounts.of_user(user);
    with_it += node_selector_.asked(queue.first());
    if (shares_.level(user, with_it) >= highest) continue;
    below_for_s[user] = below_for_s_[user] + 1;
    if (below_for_s[user] <= patience_s) continue;
    const std::size_t last = requests.size() + max_requests_of_a_queue;
    for (auto request = queue.requests.begin();
         request != queue.requests.end() && requests.size() < last; ++request) {
      requests.push_back(&request->second);
    }
  }
  below_for_s_ = std::move(below_for_s);
  std::ranges::sort(requests, {}, [this](const ResourceRequest* request) {
    return shares_.rank(request->claimant, request->arrival);
  });
  return requests;
}

/// The trials that `request` may preempt: those of the user with the largest share first, and of
/// those the youngest first.
std::vector<const GroupRecord*> Preemption::victims(const ResourceRequest& request,
                                                    Holdings held) const {
  const std::string& user = request.claimant.user;
  const double floor = shares_.level(user, held[user] += node_selector_.asked(request));
  const auto is_of_use = [&](PoolId node) { return node_selector_.may_use(request, node); };
  std::map<std::string, std::vector<const GroupRecord*>> left;
  for (const auto& [id, trial] : trials_) {
    const GroupRecord& group = groups_.all().at(id);
    if (!trial.is_leaving && group.user != user &&
        std::ranges::any_of(group.held_nodes(), is_of_use)) {
      left[group.user].push_back(&group);
    }
  }
  for (auto& [owner, groups] : left) std::ranges::sort(groups, {}, &GroupRecord::serial);
  std::vector<const GroupRecord*> order;
  while (!left.empty()) {
    const auto richest = std::ranges::max_element(
        left, {}, [&](const auto& entry) { return shares_.level(entry.first, held[entry.first]); });
    auto& [owner, groups] = *richest;
    Amounts without = held[owner];
    without -= taken_by(*groups.back());
    if (shares_.level(owner, without) >= floor) {
      held[owner] = std::move(without);
      order.push_back(groups.back());
    }
    groups.pop_back();
    if (groups.empty()) left.erase(richest);
  }
  return order;
}

std::vector<std::string> Preemption::on_second(const WaitQueue& wait_queue, int patience_s) {
  std::erase_if(trials_,
                [this](const auto& trial) { return !groups_.all().contains(trial.first); });
  std::vector<std::string> recalled;
  if (patience_s == 0) return recalled;
  const std::vector<const ResourceRequest*> requests = overdue(wait_queue, patience_s);
  if (requests.empty() || trials_.empty()) return recalled;

  PreemptionPlanner planner(ledger_, nodes_);
  Holdings held(ledger_.accounts().users().begin(), ledger_.accounts().users().end());
  for (const auto& [id, trial] : trials_) {
    if (!trial.is_leaving) continue;
    const GroupRecord& group = groups_.all().at(id);
    planner.release(group.grants());
    held[group.user] -= taken_by(group);
  }
  std::set<std::string> hopeless;
  for (const ResourceRequest* request : requests) {
    const std::string likeness = node_selector_.likeness(*request);
    if (hopeless.contains(likeness)) continue;
    const std::vector<const GroupRecord*> groups = victims(*request, held);
    std::vector<PreemptionPlanner::Lot> lots(groups.size());
    std::ranges::transform(groups, lots.begin(), &GroupRecord::grants);
    PreemptionPlanner::Need need{node_selector_.parts(*request)};
    if (const GroupRecord* group = node_selector_.group_of(*request)) {
      need.strategy = group->strategy;
      need.held = group->held_nodes();
    }
    const auto chosen = planner.make_room(need, lots);
    if (!chosen) {
      hopeless.insert(likeness);
      continue;
    }
    held[request->claimant.user] += node_selector_.asked(*request);
    for (const std::size_t i : *chosen) {
      Trial& trial = trials_.at(groups[i]->id);
      trial.is_leaving = true;
      recalled.push_back(trial.lease);
      held[groups[i]->user] -= taken_by(*groups[i]);
      for (const GrantId grant : lots[i]) allocation_tracker_.on_leaving(grant);
    }
  }
  return recalled;
}

}  // namespace tuned::runtime
