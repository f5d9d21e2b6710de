#include "runtime/cluster/autoscaler/scaling.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <set>

#include "runtime/head/state/nodes.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::cluster {
namespace {

using runtime::Amounts;
using Part = proto::PendingDemand::Part;

constexpr double first_pause_s = 10;
constexpr double longest_pause_s = 600;

std::string pool_of(const std::string& node) { return node.substr(0, node.rfind('-')); }

/// The nodes that are or were jobs, by the job's id.
std::map<std::string, const proto::NodeRow*> nodes_of_jobs(const proto::Reply& head) {
  std::map<std::string, const proto::NodeRow*> nodes;
  for (const proto::NodeRow& node : head.nodes()) {
    for (const proto::Variable& label : node.labels()) {
      if (label.name() == job_label) nodes[label.value()] = &node;
    }
  }
  return nodes;
}

/// A node's free resources and labels, as the plan fills it.
struct Room {
  Amounts left;
  Variables labels;

  [[nodiscard]] static Room of(const proto::NodeRow& node) {
    return {runtime::from_proto(node.total()), runtime::from_proto(node.labels())};
  }

  [[nodiscard]] bool holds(const Part& part) const {
    return runtime::could_hold(left, runtime::from_proto(part.amounts())) &&
           std::ranges::all_of(part.labels(), [this](const proto::Variable& label) {
             const auto own = labels.find(label.name());
             return own != labels.end() && own->second == label.value();
           });
  }
};

/// What a new node would offer. Memory that the file leaves to Slurm is known once one has joined.
Room room_of(const SlurmPool& pool, const proto::Reply& head) {
  Room room{runtime::to_amounts(pool.settings.resources, 0), pool.settings.labels};
  if (room.left.memory_bytes > 0) return room;
  for (const proto::NodeRow& node : head.nodes()) {
    if (pool_of(node.name()) != pool.name) continue;
    room.left.memory_bytes = std::max(room.left.memory_bytes, node.total().memory_bytes());
  }
  if (room.left.memory_bytes == 0)
    room.left.memory_bytes = std::numeric_limits<std::int64_t>::max();
  return room;
}

/// An idle node, a job that has yet to join, or one that is yet to be submitted.
struct Place {
  Room room;
  const Job* job = nullptr;
  const proto::NodeRow* node = nullptr;
  bool is_needed = false;
};

struct PoolPlan {
  const SlurmPool* pool = nullptr;
  Room fresh;
  std::vector<Place> places{};
  int working = 0;
  int leaving = 0;
  bool has_more = false;  ///< It serves demand of which the head has seen only a part.

  [[nodiscard]] bool can_grow() const {
    return working + leaving + std::ssize(places) < pool->max_nodes;
  }
  Place& grow() { return places.emplace_back(Place{fresh}); }

  void need_at_least(std::ptrdiff_t count) {
    count -= std::ranges::count_if(places, &Place::is_needed);
    for (std::size_t i = 0; count > 0 && (i < places.size() || can_grow()); ++i) {
      if (i == places.size()) grow();
      if (!std::exchange(places[i].is_needed, true)) --count;
    }
  }
};

/// Fills places first-fit, in the order of the pools.
class Packing {
 public:
  Packing(std::vector<PoolPlan>& plans, const proto::Reply& head) : plans_(plans), head_(head) {}

  void add(const proto::PendingDemand& demand) {
    const auto is_possible = [this](const Part& part) { return has_a_home(part); };
    if (!std::ranges::all_of(demand.parts(), is_possible)) return;
    for (std::uint32_t copy = 0; copy < demand.count(); ++copy) {
      taken_.clear();
      bool has_placed = false;
      for (const Part& part : demand.parts()) has_placed = place(part, demand) || has_placed;
      if (!has_placed) return;
    }
  }

 private:
  [[nodiscard]] bool has_a_home(const Part& part) const {
    return std::ranges::any_of(plans_, [&](const auto& plan) { return plan.fresh.holds(part); }) ||
           std::ranges::any_of(head_.nodes(), [&](const proto::NodeRow& node) {
             return node.alive() && Room::of(node).holds(part);
           });
  }

  bool place(const Part& part, const proto::PendingDemand& demand) {
    for (PoolPlan& plan : plans_) {
      for (std::size_t i = 0; i < plan.places.size(); ++i) {
        const bool is_barred = demand.apart() && taken_.contains({&plan, i});
        if (!is_barred && plan.places[i].room.holds(part)) return take(plan, i, part, demand);
      }
    }
    for (PoolPlan& plan : plans_) {
      if (!plan.can_grow() || !plan.fresh.holds(part)) continue;
      plan.grow();
      return take(plan, plan.places.size() - 1, part, demand);
    }
    return false;
  }

  bool take(PoolPlan& plan, std::size_t index, const Part& part,
            const proto::PendingDemand& demand) {
    plan.places[index].room.left -= runtime::from_proto(part.amounts());
    plan.places[index].is_needed = true;
    plan.has_more = plan.has_more || demand.has_more();
    taken_.emplace(&plan, index);
    return true;
  }

  std::vector<PoolPlan>& plans_;
  const proto::Reply& head_;
  std::set<std::pair<const PoolPlan*, std::size_t>> taken_;  ///< By the parts of one request.
};

/// The lowest number that is free, so that lost nodes do not pile up in the head's list.
std::string take_name(const std::string& pool, std::set<std::string>& taken) {
  for (int number = 1;; ++number) {
    std::string name = fmt::format("{}-{}", pool, number);
    if (taken.insert(name).second) return name;
  }
}

std::set<std::string> names_in_use(const proto::Reply& head, const std::vector<Job>& jobs) {
  std::set<std::string> names;
  for (const Job& job : jobs) names.insert(job.node);
  for (const proto::NodeRow& node : head.nodes()) {
    if (node.alive()) names.insert(node.name());
  }
  return names;
}

/// Adds each job to its pool's plan. Returns the idle jobs whose pool is gone, to be released.
std::vector<Scaling::Release> sort_jobs(const std::vector<Job>& jobs, const proto::Reply& head,
                                        std::vector<PoolPlan>& plans) {
  const auto nodes = nodes_of_jobs(head);
  std::vector<Scaling::Release> strays;
  for (const Job& job : jobs) {
    const proto::NodeRow* node = nodes.contains(job.id) ? nodes.at(job.id) : nullptr;
    const auto plan = std::ranges::find(plans, pool_of(job.node),
                                        [](const PoolPlan& each) { return each.pool->name; });
    if (plan == plans.end()) {
      if (node == nullptr || node->is_idle()) {
        strays.push_back({job, node != nullptr ? node->id() : ""});
      }
    } else if (node == nullptr) {
      plan->places.push_back({plan->fresh, &job});
    } else if (!node->alive() || node->is_draining()) {
      ++plan->leaving;
    } else if (node->is_idle()) {
      plan->places.insert(plan->places.begin(), {Room::of(*node), &job, node});
    } else {
      ++plan->working;
    }
  }
  return strays;
}

}  // namespace

void Scaling::on_failure(const std::string& pool) {
  Pause& pause = pauses_[pool];
  if (pause.until_s > now_s_) return;
  pause.length_s = std::clamp(2 * pause.length_s, first_pause_s, longest_pause_s);
  pause.until_s = now_s_ + pause.length_s;
}

std::vector<Job> Scaling::follow(const proto::Reply& head, const std::vector<Job>& jobs) {
  std::map<std::string, Known> earlier = std::exchange(known_, {});
  for (const Job& job : jobs) {
    known_.insert(earlier.extract(job.id));
    known_.try_emplace(job.id, Known{job, now_s_});
  }
  const auto nodes = nodes_of_jobs(head);
  for (auto& [id, known] : known_) {
    if (!nodes.contains(id)) continue;
    const bool is_new = !std::exchange(known.has_joined, true);
    if (is_new) pauses_.erase(pool_of(known.job.node));
    if (is_new || !nodes.at(id)->is_idle()) known.needed_at_s = now_s_;
  }
  std::vector<Job> failed;
  for (const auto& [id, gone] : earlier) {
    if (gone.has_joined || nodes.contains(id)) continue;
    failed.push_back(gone.job);
    on_failure(pool_of(gone.job.node));
  }
  return failed;
}

Scaling::Orders Scaling::plan(const std::vector<SlurmPool>& pools, const proto::Reply& head,
                              const std::vector<Job>& jobs, double now_s) {
  now_s_ = now_s;
  Orders orders{.failed = follow(head, jobs)};
  std::vector<PoolPlan> plans;
  plans.reserve(pools.size());
  for (const SlurmPool& pool : pools) plans.push_back({&pool, room_of(pool, head)});
  orders.release = sort_jobs(jobs, head, plans);
  Packing packing(plans, head);
  for (const proto::PendingDemand& demand : head.pending_demand()) packing.add(demand);

  std::set<std::string> names = names_in_use(head, jobs);
  for (PoolPlan& plan : plans) {
    const SlurmPool& pool = *plan.pool;
    // Doubles the pool, or each new node would wait in Slurm's queue only after the one before.
    plan.need_at_least(std::max(plan.has_more ? plan.working : 0, pool.min_nodes - plan.working));
    for (const Place& place : plan.places) {
      if (place.job == nullptr) {
        if (pauses_[pool.name].until_s > now_s) continue;
        orders.submit.push_back({&pool, take_name(pool.name, names)});
      } else if (place.is_needed) {
        known_.at(place.job->id).needed_at_s = now_s;
      } else if (now_s - known_.at(place.job->id).needed_at_s >= pool.idle_timeout_s) {
        orders.release.push_back({*place.job, place.node != nullptr ? place.node->id() : ""});
      }
    }
  }
  return orders;
}

}  // namespace tuned::cluster
