#include "runtime/head/workloads/workers.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "runtime/base/files/hash.hpp"
#include "runtime/node/workers/ending.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {

proto::Ending lost(std::string phrase) {
  proto::Ending ending;
  ending.set_node_lost(true);
  *ending.mutable_failure() = failure(ErrorCode::unavailable, std::move(phrase));
  return ending;
}

WorkerRecord& Workers::hire(const ResourceRequest& request, const Allocation& allocation,
                            const proto::Demand& demand, const std::string& owner,
                            const proto::ActorBody* actor) {
  std::vector<std::uint32_t> gpus;
  for (const auto& [device, amount] : ledger_.devices_of(allocation.grant)) gpus.push_back(device);
  // The CPUs and GPUs are part of a worker's environment.
  const std::string program_key = fmt::format(
      "{} {} {}", demand.launch_id(),
      std::max<std::int64_t>(1, request.amounts.cpus / Amounts::one), fmt::join(gpus, ","));
  std::string kind = fmt::format("{} {} {}", owner, request.amounts.memory_bytes, program_key);
  std::list<std::string>& idle = idle_[allocation.node];
  const auto same_kind = [&](const std::string& id) { return workers_.at(id).kind == kind; };
  const bool may_reuse = actor == nullptr && !demand.needs_new_worker();
  const auto reusable = may_reuse ? std::ranges::find_if(idle, same_kind) : idle.end();

  WorkerRecord* worker = nullptr;
  if (reusable != idle.end()) {
    worker = &workers_.at(*reusable);
    idle.erase(reusable);
  } else {
    worker =
        &start({.owner = owner, .node = allocation.node, .kind = std::move(kind), .gpus = gpus},
               request, demand, actor, program_key);
  }
  worker->workload = request.workload;
  worker->label = demand.label();
  worker->grant = allocation.grant;
  worker->claimant = request.claimant;
  worker->bundle.reset();
  if (const PoolId pool = ledger_.pool_of(allocation.grant); !ledger_.is_node(pool)) {
    const auto& bundles = groups_.all().at(request.placement.group()).bundles;
    const auto bundle = std::ranges::find(bundles, pool, &GroupRecord::Bundle::pool);
    worker->bundle = {request.placement.group(), bundle - bundles.begin()};
  }
  outbox_.touch(Entry::worker, worker->id);
  return *worker;
}

WorkerRecord& Workers::start(WorkerRecord worker, const ResourceRequest& request,
                             const proto::Demand& demand, const proto::ActorBody* actor,
                             const std::string& program_key) {
  if (!worker.gpus.empty()) {
    // Retire the idle workers on these GPUs, since an idle process keeps its device memory.
    for (const std::string& id : std::list(idle_[worker.node])) {
      const std::vector<std::uint32_t>& held = workers_.at(id).gpus;
      if (std::ranges::find_first_of(held, worker.gpus) != held.end())
        stop(id, proto::StopWorker::RETIRE);
    }
  }
  ScopeRecord& owner = *scopes_.find(worker.owner);
  const net::KeyPair keys = random_.keys();
  worker.id = random_.id();
  worker.key = keys.public_key;
  worker.user = owner.user;
  worker.program = owner.program;
  ids_by_key_[worker.key] = worker.id;
  owner.workers.insert(worker.id);
  owner.nodes.insert(worker.node);
  outbox_.add(Admit{worker.key, {Identity::Role::worker, owner.user, worker.id}});

  const UserRecord& user = users_.at(owner.user);
  proto::StartWorker order;
  proto::WorkerIdentity& identity = *order.mutable_identity();
  identity.set_id(worker.id);
  identity.set_user(user.name_on_nodes());
  identity.set_user_number(user.number);
  identity.set_scope(owner.id);
  identity.set_secret_key(keys.secret_key);
  identity.set_user_secret_key(user.direct_keys.secret_key);
  identity.set_has_job_program(!owner.detached);
  order.set_program_key(identity.user() + ' ' + program_key);
  order.set_launch(demand.launch());
  order.set_cpus(request.amounts.cpus);
  order.set_memory_bytes(request.amounts.memory_bytes);
  order.mutable_gpus()->Assign(worker.gpus.begin(), worker.gpus.end());
  if (actor != nullptr) *order.mutable_actor() = *actor;
  if (has_hook_) {
    ask_hook(worker, std::move(order));
  } else {
    *outbox_.to(nodes_.at(worker.node).peer).mutable_start_worker() = std::move(order);
  }

  WorkerRecord& place = workers_[worker.id];
  return place = std::move(worker);
}

void Workers::ask_hook(const WorkerRecord& worker, proto::StartWorker order) {
  const NodeRecord& node = nodes_.at(worker.node);
  proto::Launch launch;
  static_cast<void>(parse(order.launch(), launch));  // The node refuses one that cannot be read.
  outbox_.add(RunHook{worker.id,
                      {.user = worker.user,
                       .name_space = launch.name_space().empty() ? "default" : launch.name_space(),
                       .node = node.name,
                       .variables = compose(layers_of(node.environment_of(worker.user),
                                                      launch.environment(), order))}});
  awaiting_hook_[worker.id] = std::move(order);
}

void Workers::on_hook_result(const std::string& id, const HookResult& result) {
  const auto waiting = awaiting_hook_.extract(id);
  if (!waiting) return;
  if (const auto* error = std::get_if<Error>(&result)) {
    unstarted_[id] = failed_start(*error);
    return;
  }
  WorkerRecord& worker = workers_.at(id);
  proto::StartWorker& order = *outbox_.to(nodes_.at(worker.node).peer).mutable_start_worker() =
      std::move(waiting.mapped());
  outbox_.touch(Entry::worker, id);
  Hasher hasher;
  for (const auto& [name, value] : std::get<Variables>(result)) {
    worker.hook_names.push_back(name);
    hasher.add(fmt::format("{}={}{}", name, value, '\0'));
  }
  *order.mutable_hook_variables() = to_proto(std::get<Variables>(result));
  order.mutable_program_key()->append(" ").append(hasher.finish());
}

void Workers::free_resources(WorkerRecord& worker) {
  if (worker.grant) ledger_.release(*worker.grant);
  worker.grant.reset();
  outbox_.touch(Entry::worker, worker.id);
  scheduler_.reconsider();
}

void Workers::rest(const std::string& id) {
  constexpr std::int64_t idle_workers_beyond_cpus = 32;
  WorkerRecord& worker = workers_.at(id);
  free_resources(worker);
  worker.workload.reset();
  worker.idle_ticks = 0;
  if (worker.stopping) return;
  std::list<std::string>& idle = idle_[worker.node];
  idle.push_front(id);
  const std::int64_t cpus = nodes_.at(worker.node).total.cpus / Amounts::one;
  if (std::ssize(idle) > cpus + idle_workers_beyond_cpus) {
    stop(std::string(idle.back()), proto::StopWorker::RETIRE);
  }
}

void Workers::stop(const std::string& id, proto::StopWorker::Manner manner) {
  WorkerRecord* worker = find(id);
  if (worker == nullptr) return;
  if (!worker->workload) idle_[worker->node].remove(id);
  worker->workload.reset();
  outbox_.touch(Entry::worker, id);
  if (worker->stopping >= manner) return;
  worker->stopping = manner;
  if (awaiting_hook_.erase(id) > 0) {
    unstarted_[id] = failed_start({ErrorCode::cancelled, "it is no longer wanted."});
    return;
  }
  repeat_stop(id, nodes_.at(worker->node).peer);
}

void Workers::repeat_stop(const std::string& id, PeerId node) {
  const WorkerRecord* worker = find(id);
  if (worker != nullptr && !worker->stopping) return;
  proto::StopWorker& order = *outbox_.to(node).mutable_stop_worker();
  order.set_id(id);
  order.set_manner(worker != nullptr ? worker->stopping.value_or(proto::StopWorker::KILL)
                                     : proto::StopWorker::KILL);
}

void Workers::recover(WorkerRecord worker) {
  // Retire idle workers: after a loss of power, the journal may lack their latest work.
  if (!worker.workload && !worker.stopping) worker.stopping = proto::StopWorker::RETIRE;
  ids_by_key_[worker.key] = worker.id;
  if (ScopeRecord* owner = scopes_.find(worker.owner)) owner->workers.insert(worker.id);
  if (!worker.user.empty()) {
    outbox_.add(Admit{worker.key, {Identity::Role::worker, worker.user, worker.id}});
  }
  outbox_.touch(Entry::worker, worker.id);
  WorkerRecord& place = workers_[worker.id];
  place = std::move(worker);
}

void Workers::kill_all_of(const std::string& user) {
  for (auto& [id, worker] : workers_) {
    if (worker.user != user) continue;
    worker.user.clear();
    outbox_.add(Revoke{worker.key});
    stop(id, proto::StopWorker::KILL);
  }
}

WorkerRecord Workers::remove(const std::string& id) {
  WorkerRecord worker = std::move(workers_.extract(id).mapped());
  free_resources(worker);
  if (!worker.workload) idle_[worker.node].remove(worker.id);
  if (ScopeRecord* owner = scopes_.find(worker.owner)) owner->workers.erase(worker.id);
  ids_by_key_.erase(worker.key);
  awaiting_hook_.erase(worker.id);
  unstarted_.erase(worker.id);
  outbox_.add(Revoke{worker.key});
  return worker;
}

void Workers::on_tick() {
  constexpr int max_idle_ticks = 3;
  std::erase_if(idle_, [](const auto& entry) { return entry.second.empty(); });
  for (const auto& [node, idle] : idle_) {
    for (const std::string& id : std::list(idle)) {
      if (++workers_.at(id).idle_ticks >= max_idle_ticks) stop(id, proto::StopWorker::RETIRE);
    }
  }
}

const WorkerRecord* Workers::find_by_key(const net::Key& key) const {
  const auto id = ids_by_key_.find(key);
  return id == ids_by_key_.end() ? nullptr : find(id->second);
}

std::vector<std::string> Workers::ordered_on(PoolId node) const {
  std::vector<std::string> ids = on_node(node);
  std::erase_if(ids, [this](const std::string& id) { return awaiting_hook_.contains(id); });
  return ids;
}

std::vector<std::string> Workers::on_node(PoolId node) const {
  std::vector<std::string> ids;
  for (const auto& [id, worker] : workers_) {
    if (worker.node == node) ids.push_back(id);
  }
  return ids;
}

}  // namespace tuned::runtime
