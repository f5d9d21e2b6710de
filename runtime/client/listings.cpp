#include "runtime/client/listings.hpp"

#include "runtime/client/connection/connection.hpp"

namespace tuned::runtime {

std::vector<ActorInfo> list_actors(const detail::Context& context, Whose whose) {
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

std::vector<GroupInfo> list_groups(const detail::Context& context, Whose whose) {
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

}  // namespace tuned::runtime
