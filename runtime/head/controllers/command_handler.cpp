#include "runtime/head/controllers/command_handler.hpp"

#include <fmt/format.h>

namespace tuned::runtime {
namespace {

using proto::ToHead;

bool is_admin(const Identity& identity) {
  return identity.role == Identity::Role::user && identity.user == admin_name;
}

void check_admin(const Identity& identity, const char* deed = "add, remove and list users") {
  if (is_admin(identity)) return;
  throw Error(ErrorCode::permission_denied,
              fmt::format("only the admin can {}. Use the head's admin.ticket.", deed));
}

/// Refuses a short id prefix, since a trial's number or a name could match one by chance.
void check_is_meant(const std::string& start, const Subject& subject) {
  constexpr std::size_t min_digits = 4;
  if (start.size() >= min_digits) return;
  throw Error(ErrorCode::invalid_argument,
              fmt::format("\"{}\" starts the id of the {}, but stopping takes at least {} digits. "
                          "`tuned jobs --trials`, `actors` and `groups` show the ids.",
                          start, subject.text(), min_digits));
}

}  // namespace

bool CommandHandler::on_command(PeerRecord& peer, const ToHead& message) {
  const Request request{peer.id, message.request()};
  const Viewer viewer{peer.identity.user, is_admin(peer.identity)};
  const auto viewer_for = [&viewer](const proto::Listing& listing) {
    return Viewer{viewer.user, viewer.sees_all && listing.all_users()};
  };
  proto::Reply reply;
  switch (message.kind_case()) {
    case ToHead::kListNodes:
      state_.nodes.list(message.list_nodes(), viewer.user, reply);
      break;
    case ToHead::kListActors:
      state_.actors.list(viewer_for(message.list_actors()), reply);
      break;
    case ToHead::kListGroups:
      state_.groups.list(viewer_for(message.list_groups()), reply);
      break;
    case ToHead::kListJobs:
      state_.directory.list_jobs(message.list_jobs(), viewer_for(message.list_jobs()), peer.id,
                                 reply);
      break;
    case ToHead::kWhy:
      state_.scheduler.explain(message.why(), viewer, state_.scopes, reply);
      if (reply.waits().empty() && !message.why().empty()) {
        static_cast<void>(
            state_.directory.find(message.why(), viewer));  // Throws if nothing matches.
      }
      break;
    case ToHead::kReadLogs:
      state_.directory.read_logs(message.read_logs(), viewer, *reply.mutable_logs());
      break;
    case ToHead::kListLayers:
      if (message.list_layers().empty()) {
        state_.directory.list_layers(state_.workers.find(peer.identity.worker), reply);
      } else {
        state_.directory.list_layers(state_.directory.find(message.list_layers(), viewer), reply);
      }
      break;
    case ToHead::kListUsers:
      check_admin(peer.identity);
      state_.directory.list_users(reply);
      break;
    case ToHead::kListPendingDemand:
      check_admin(peer.identity, "see what all users wait for");
      nodes_.list_pending_demand(reply);
      state_.deadlocks.on_demand_listed();
      break;
    case ToHead::kRetireNode:
      check_admin(peer.identity, "retire a node");
      nodes_.retire(message.retire_node());
      break;
    case ToHead::kSnapshot:
      snapshot(state_.directory.find(message.snapshot().scope(), viewer), request);
      return true;
    case ToHead::kStop: {
      const Subject subject = state_.directory.find(message.stop(), viewer);
      check_is_meant(message.stop(), subject);
      stop(subject, peer, request);
      return true;
    }
    case ToHead::kAddUser: {
      check_admin(peer.identity);
      const UserRecord& user = state_.users.add(message.add_user(), request);
      state_.scheduler.set_weight(user.name, user.weight);
      return true;
    }
    case ToHead::kRemoveUser:
      check_admin(peer.identity);
      remove_user(message.remove_user(), request);
      return true;
    default:
      return false;
  }
  state_.outbox.reply(request) = std::move(reply);
  return true;
}

void CommandHandler::stop(const Subject& subject, const PeerRecord& asker, const Request& request) {
  const Teardown::Cause cause{"was stopped by " + asker.identity.user, ErrorCode::cancelled};
  state_.outbox.reply(request).set_stopped(subject.text());
  switch (subject.kind) {
    case Subject::Kind::job:
      return teardown_.dismiss(state_.scopes.find(subject.id)->program,
                               {cause.code, fmt::format("this job {}.", cause.why)});
    case Subject::Kind::experiment:
      return teardown_.close_scope(subject.id, {}, cause);
    case Subject::Kind::trial:
      if (const Leases::Record* lease =
              state_.directory.session_of(*state_.scopes.find(subject.id))) {
        state_.leases.fail(std::string(lease->asked.id()), cause.why);
      }
      return;
    case Subject::Kind::actor:
      return state_.actors.end(subject.id, cause.why, false);
    case Subject::Kind::group:
      return groups_.remove(subject.id);
  }
}

void CommandHandler::snapshot(const Subject& subject, const Request& request) {
  const ScopeRecord* scope = state_.scopes.find(subject.id);
  if (subject.kind != Subject::Kind::experiment || scope->about.place().empty()) {
    throw Error(ErrorCode::not_found, fmt::format("the {} has no results.", subject.text()));
  }
  const PeerId keeper = scope->detached ? scope->opener : scope->program;
  if (!state_.peers.contains(keeper)) throw Error(ErrorCode::not_found, "its program has ended.");
  proto::Snapshot snapshot;
  snapshot.set_scope(scope->id);
  snapshot.set_place(scope->about.place());
  state_.forwarding.snapshot(std::move(snapshot), request, keeper);
}

void CommandHandler::remove_user(const std::string& name, std::optional<Request> request) {
  // Tell the user's programs why before revoking their keys, unless remove() will refuse the name.
  std::vector<PeerId> theirs;
  for (const auto& [id, peer] : state_.peers) {
    if (peer.identity.user == name && name != admin_name && !name.empty()) theirs.push_back(id);
  }
  for (const PeerId peer : theirs) {
    teardown_.dismiss(peer, {ErrorCode::permission_denied,
                             fmt::format("the user {} was removed from the cluster.", name)});
  }
  state_.users.remove(name, request);

  std::vector<std::string> roots;
  for (const auto& [id, scope] : state_.scopes.all()) {
    if (scope.user == name && scope.parent.empty()) roots.push_back(id);
  }
  for (const std::string& root : roots) teardown_.close_scope(root);
  // kill_all_of() clears each worker's user, so its exit could no longer release its references.
  for (const auto& [id, worker] : state_.workers.all()) {
    if (worker.user == name) references_.on_process_lost(name, id, worker.claimant.job);
  }
  state_.workers.kill_all_of(name);
  state_.output.forget(name);
  memory_.forget(name);
}

}  // namespace tuned::runtime
