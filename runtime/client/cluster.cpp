// The members of Cluster that are not templates, and start nothing.
#include <tuned/cluster.hpp>

#include "runtime/client/connection/connection.hpp"
#include "runtime/client/listings.hpp"
#include "runtime/extension/environment.hpp"
#include "runtime/proto/amounts.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned {

using runtime::from_proto;

Cluster Cluster::in_namespace(std::string name, Env defaults) const {
  if (name.empty()) throw Error(ErrorCode::invalid_argument, "a namespace needs a name.");
  runtime::check(defaults);
  detail::Context inner = context();
  inner.name_space = std::move(name);
  if (inner.defaults) {
    defaults.vars.merge(inner.defaults->vars);
    defaults.files.insert(defaults.files.begin(), inner.defaults->files.begin(),
                          inner.defaults->files.end());
    if (defaults.inherit == Env().inherit) defaults.inherit = inner.defaults->inherit;
  }
  inner.defaults = std::move(defaults);
  return Cluster(std::make_shared<const detail::Context>(std::move(inner)));
}

std::vector<NodeInfo> Cluster::nodes() const {
  proto::ToHead question;
  question.mutable_list_nodes();
  const proto::Reply reply = context().connection->head().ask(std::move(question));
  std::vector<NodeInfo> nodes;
  for (const proto::NodeRow& row : reply.nodes()) {
    NodeInfo& node =
        nodes.emplace_back(NodeInfo{.id = row.id(),
                                    .name = row.name(),
                                    .address = row.address(),
                                    .alive = row.alive(),
                                    .total = runtime::to_resources(from_proto(row.total())),
                                    .available = runtime::to_resources(from_proto(row.available())),
                                    .labels = from_proto(row.labels()),
                                    .fault = row.fault(),
                                    .admin_only = row.admin_only()});
    for (const auto& [name, amount] : node.total.custom) node.available.custom.emplace(name, 0);
  }
  return nodes;
}

std::map<std::string, Variables> Cluster::node_env(const std::vector<std::string>& names) const {
  proto::ToHead question;
  question.mutable_list_nodes()->mutable_variables()->Assign(names.begin(), names.end());
  const proto::Reply reply = context().connection->head().ask(std::move(question));
  std::map<std::string, Variables> variables;
  for (const proto::NodeRow& row : reply.nodes()) {
    if (row.alive()) variables[row.id()] = from_proto(row.variables());
  }
  return variables;
}

std::map<std::string, EnvLayer> Cluster::env_layers() const {
  proto::ToHead question;
  question.set_list_layers("");
  const proto::Reply reply = context().connection->head().ask(std::move(question));
  std::map<std::string, EnvLayer> layers;
  for (const proto::LayerRow& row : reply.layers()) {
    layers[row.name()] = static_cast<EnvLayer>(row.layer());
  }
  return layers;
}

std::vector<ActorInfo> Cluster::actors() const {
  return runtime::list_actors(context(), runtime::Whose::own);
}

std::vector<GroupInfo> Cluster::groups() const {
  return runtime::list_groups(context(), runtime::Whose::own);
}

std::vector<ActorInfo> runtime::list_actors(const detail::Context& context, Whose whose) {
  proto::ToHead question;
  question.mutable_list_actors()->set_all_users(whose == Whose::all_users);
  const proto::Reply reply = context.connection->head().ask(std::move(question));
  std::vector<ActorInfo> actors;
  for (const proto::ActorRow& row : reply.actors()) {
    actors.push_back({.id = row.id(),
                      .name = row.name(),
                      .type = row.type(),
                      .node_id = row.node_id(),
                      .alive = row.alive(),
                      .restarts = row.restarts(),
                      .detached = row.detached(),
                      .user = row.user(),
                      .pid = row.pid()});
  }
  return actors;
}

std::vector<GroupInfo> runtime::list_groups(const detail::Context& context, Whose whose) {
  proto::ToHead question;
  question.mutable_list_groups()->set_all_users(whose == Whose::all_users);
  const proto::Reply reply = context.connection->head().ask(std::move(question));
  std::vector<GroupInfo> groups;
  for (const proto::GroupRow& row : reply.groups()) {
    groups.push_back({.id = row.id(),
                      .name = row.name(),
                      .scope = row.scope(),
                      .ready = row.ready(),
                      .node_ids = {row.node_ids().begin(), row.node_ids().end()},
                      .user = row.user()});
  }
  return groups;
}

}  // namespace tuned
