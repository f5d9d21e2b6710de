#include "runtime/head/workloads/directory.hpp"

#include <fmt/format.h>

#include <array>

#include "runtime/head/state/look_up.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

using Kind = Subject::Kind;

Kind kind_of(const ScopeRecord& scope) {
  if (scope.parent.empty()) return scope.detached ? Kind::actor : Kind::job;
  return scope.names == scope.id ? Kind::experiment : Kind::trial;
}

const char* word_for(Kind kind) {
  constexpr std::array words{"job", "experiment", "trial", "actor", "placement group"};
  return words.at(static_cast<std::size_t>(kind));
}

void check_one(std::size_t count, const std::string& start) {
  if (count == 0 || start.empty()) {
    throw Error(ErrorCode::not_found,
                fmt::format("nothing of yours has an id that starts with \"{}\". `tuned jobs`, "
                            "`actors` and `groups` show the ids.",
                            start));
  }
  if (count > 1) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("{} ids start with \"{}\". Give more digits.", count, start));
  }
}

template <class Records>
const auto* find_visible(const Records& records, const std::string& id, const Viewer& viewer) {
  const auto* record = look_up(records, id);
  return record != nullptr && viewer.sees(record->user) ? record : nullptr;
}

void add_results(const ScopeRecord& scope, proto::Logs& logs) {
  if (kind_of(scope) == Kind::experiment && !scope.about.place().empty()) {
    logs.add_results(scope.about.place());
  }
}

}  // namespace

std::string Subject::text() const {
  return fmt::format("{} {}", word_for(kind), name.empty() ? id : name);
}

std::map<std::string, Subject> Directory::matches(const std::string& start,
                                                  const Viewer& viewer) const {
  std::map<std::string, Subject> found;
  const auto add_scope = [&found](const ScopeRecord& scope) {
    found[scope.id] = {kind_of(scope), scope.id, scope.about.name()};
  };
  for (const auto& [id, scope] : in_.scopes.all()) {
    if (id.starts_with(start) && viewer.sees(scope.user)) add_scope(scope);
  }
  for (const auto& [id, actor] : in_.actors.all()) {
    if (id.starts_with(start) && viewer.sees(actor.user)) {
      found[id] = {Kind::actor, id, actor.spawn.demand().label()};
    }
  }
  for (const auto& [id, group] : in_.groups.all()) {
    if (!id.starts_with(start) || !viewer.sees(group.user)) continue;
    // A trial's own group stands for the trial.
    if (const ScopeRecord& owner = in_.scopes.all().at(group.scope); owner.group == id) {
      add_scope(owner);
    } else {
      found[id] = {Kind::group, id, group.name};
    }
  }
  return found;
}

Subject Directory::find(const std::string& start, const Viewer& viewer) const {
  const std::map<std::string, Subject> found = matches(start, viewer);
  check_one(found.size(), start);
  return found.begin()->second;
}

const Leases::Record* Directory::session_of(const ScopeRecord& trial) const {
  for (const Workload& workload : trial.workloads) {
    if (workload.kind != Workload::Kind::lease) continue;
    const Leases::Record& lease = in_.leases.at(workload.id);
    if (lease.asked.owner() != trial.id) return &lease;
  }
  return nullptr;
}

void Directory::list_jobs(const proto::Listing& listing, const Viewer& viewer, PeerId asker,
                          proto::Reply& reply) const {
  for (const auto& [id, scope] : in_.scopes.all()) {
    const Kind kind = kind_of(scope);
    // A trial that runs an experiment is listed, so that each row has its parent.
    if (!viewer.sees(scope.user) ||
        (kind == Kind::trial && !listing.trials() && scope.children.empty()) ||
        (kind == Kind::job && scope.program == asker && scope.children.empty())) {
      continue;
    }
    proto::JobRow& row = *reply.add_jobs();
    row.set_id(id);
    row.set_kind(kind == Kind::actor ? "detached actor" : word_for(kind));
    row.set_user(scope.user);
    row.set_parent(scope.parent);
    *row.mutable_about() = scope.about;
    if (kind == Kind::trial) continue;
    *row.mutable_holds() = to_proto(in_.scheduler.accounts().of_owner(id));
    row.set_waiting(in_.scheduler.wait_queue().count_of_owner(id));
  }
}

void Directory::list_users(proto::Reply& reply) const {
  for (const auto& [name, user] : in_.users.all()) {
    proto::UserRow& row = *reply.add_users();
    row.set_name(name);
    row.set_weight(user.weight);
    *row.mutable_holds() = to_proto(in_.scheduler.accounts().of_user(name));
  }
}

void Directory::read_logs(const proto::ReadLogs& question, const Viewer& viewer,
                          proto::Logs& logs) const {
  const std::map<std::string, Subject> live = matches(question.id(), viewer);
  std::set<std::string> ids = in_.output.ids(question.id(), viewer);
  for (const auto& [id, subject] : live) ids.insert(id);
  // What is being followed may end without ever having printed.
  if (ids.empty() && question.is_following()) ids.insert(question.id());
  check_one(ids.size(), question.id());
  logs.set_id(*ids.begin());
  if (!live.empty() && live.begin()->second.kind == Kind::group) {
    throw Error(ErrorCode::invalid_argument,
                "a placement group prints nothing. Give the id of its job, or of an actor in it.");
  }
  const auto* actor = find_visible(in_.actors.all(), logs.id(), viewer);
  logs.set_has_ended(live.empty() || (actor != nullptr && actor->state.has_dead()));
  in_.output.read(question.after(), viewer, logs);
  const ScopeRecord* scope = find_visible(in_.scopes.all(), logs.id(), viewer);
  if (scope == nullptr) return;
  logs.set_user_secret_key(in_.users.at(scope->user).direct_keys.secret_key);
  // A trial's last lines may move to the results folder before they are read from its node.
  if (kind_of(*scope) == Kind::trial) add_results(in_.scopes.all().at(scope->names), logs);
  for (std::vector open{scope}; !open.empty();) {
    const ScopeRecord& next = *open.back();
    open.pop_back();
    for (const std::string& child : next.children) open.push_back(&in_.scopes.all().at(child));
    add_results(next, logs);
    add_trial_logs(next, logs);
  }
}

void Directory::add_trial_logs(const ScopeRecord& scope, proto::Logs& logs) const {
  const Leases::Record* lease = session_of(scope);
  const WorkerRecord* worker = lease == nullptr ? nullptr : in_.workers.find(lease->worker);
  if (worker == nullptr || !worker->place) return;
  for (std::size_t i = 0; i < scope.logs.size(); ++i) {
    proto::LogFile& file = *logs.add_files();
    file.set_origin(worker->label + " on " + worker->place->node_name());
    file.set_is_error(i > 0);
    *file.mutable_store() = worker->place->store();
    file.set_scope(worker->owner);
    file.set_path(scope.logs[i]);
  }
}

void Directory::list_layers(const Subject& subject, proto::Reply& reply) const {
  std::string worker;
  if (subject.kind == Kind::actor) {
    worker = in_.actors.all().at(subject.id).worker;
  } else if (subject.kind != Kind::trial) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("the {} is not one worker. Give the id of an actor or a trial.",
                            subject.text()));
  } else if (const Leases::Record* lease = session_of(in_.scopes.all().at(subject.id))) {
    worker = lease->worker;
  }
  if (worker.empty()) {
    throw Error(ErrorCode::unavailable,
                fmt::format("the {} has no worker at the moment.", subject.text()));
  }
  list_layers(in_.workers.find(worker), reply);
}

void Directory::list_layers(const WorkerRecord* worker, proto::Reply& reply) const {
  if (worker == nullptr || !worker->workload) {
    throw Error(
        ErrorCode::invalid_argument,
        "only a running actor, task or trial has layers of variables. Ask from inside one.");
  }
  const std::string& id = worker->workload->id;
  const proto::Demand& demand = worker->workload->kind == Workload::Kind::actor
                                    ? in_.actors.all().at(id).spawn.demand()
                                    : in_.leases.at(id).asked.demand();
  proto::Launch launch;
  if (demand.launch().empty() || !parse(demand.launch(), launch)) {
    throw Error(ErrorCode::unavailable,
                "the head has restarted since this worker got its work, and has not kept the "
                "layers of its variables.");
  }
  EnvironmentLayers layers =
      layers_of(in_.nodes.at(worker->node).environment_of(worker->user), launch.environment(), {});
  for (const std::string& name : worker->hook_names) layers.hook[name];
  for (const auto& [name, layer] : origins(layers)) {
    proto::LayerRow& row = *reply.add_layers();
    row.set_name(name);
    row.set_layer(static_cast<int>(layer));
  }
}

}  // namespace tuned::runtime
