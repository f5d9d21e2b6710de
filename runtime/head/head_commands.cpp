// The members of Head that look at work, stop it, and add and remove users.
#include <fmt/core.h>

#include "runtime/head/head.hpp"
#include "runtime/proto/convert.hpp"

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

/// A trial's number, or a short name, may be the start of an id by chance.
void check_is_meant(const std::string& start, const Subject& subject) {
  constexpr std::size_t min_digits = 4;
  if (start.size() >= min_digits) return;
  throw Error(ErrorCode::invalid_argument,
              fmt::format("\"{}\" starts the id of the {}, but stopping takes at least {} digits. "
                          "`tuned jobs --trials`, `actors` and `groups` show the ids.",
                          start, subject.text(), min_digits));
}

}  // namespace

bool Head::on_command(Peer& peer, const ToHead& message) {
  const Request request{peer.id, message.request()};
  const Viewer viewer{peer.identity.user, is_admin(peer.identity)};
  const auto viewer_for = [&viewer](const proto::Listing& listing) {
    return Viewer{viewer.user, viewer.sees_all && listing.all_users()};
  };
  proto::Reply reply;
  switch (message.kind_case()) {
    case ToHead::kListNodes:
      nodes_.list(message.list_nodes(), viewer.user, reply);
      break;
    case ToHead::kListActors:
      actors_.list(viewer_for(message.list_actors()), reply);
      break;
    case ToHead::kListGroups:
      groups_.list(viewer_for(message.list_groups()), reply);
      break;
    case ToHead::kListJobs:
      directory_.list_jobs(message.list_jobs(), viewer_for(message.list_jobs()), peer.id, reply);
      break;
    case ToHead::kWhy:
      placer_.explain(message.why(), viewer, scopes_, reply);
      if (reply.waits().empty() && !message.why().empty()) {
        static_cast<void>(directory_.find(message.why(), viewer));  // Says where there is none.
      }
      break;
    case ToHead::kReadLogs:
      directory_.read_logs(message.read_logs(), viewer, *reply.mutable_logs());
      break;
    case ToHead::kListLayers:
      if (message.list_layers().empty()) {
        directory_.list_layers(workers_.find(peer.identity.worker), reply);
      } else {
        directory_.list_layers(directory_.find(message.list_layers(), viewer), reply);
      }
      break;
    case ToHead::kListUsers:
      check_admin(peer.identity);
      directory_.list_users(reply);
      break;
    case ToHead::kListWishes:
      check_admin(peer.identity, "see what all users wait for");
      list_wishes(reply);
      deadlocks_.on_wishes_listed();
      break;
    case ToHead::kRetireNode:
      check_admin(peer.identity, "retire a node");
      retire(message.retire_node());
      break;
    case ToHead::kGlance:
      glance(directory_.find(message.glance().scope(), viewer), request);
      return true;
    case ToHead::kStop: {
      const Subject subject = directory_.find(message.stop(), viewer);
      check_is_meant(message.stop(), subject);
      stop(subject, peer, request);
      return true;
    }
    case ToHead::kAddUser: {
      check_admin(peer.identity);
      const UserRecord& user = users_.add(message.add_user(), request);
      placer_.set_weight(user.name, user.weight);
      return true;
    }
    case ToHead::kRemoveUser:
      check_admin(peer.identity);
      remove_user(message.remove_user(), request);
      return true;
    default:
      return false;
  }
  outbox_.reply(request) = std::move(reply);
  return true;
}

void Head::stop(const Subject& subject, const Peer& asker, const Request& request) {
  const Cause cause{"was stopped by " + asker.identity.user, ErrorCode::cancelled};
  outbox_.reply(request).set_stopped(subject.text());
  switch (subject.kind) {
    case Subject::Kind::job:
      return dismiss(scopes_.find(subject.id)->program,
                     {cause.code, fmt::format("this job {}.", cause.why)});
    case Subject::Kind::experiment:
      return close_scope(subject.id, {}, cause);
    case Subject::Kind::trial:
      if (const Leases::Record* lease = directory_.session_of(*scopes_.find(subject.id))) {
        leases_.fail(std::string(lease->request.id()), cause.why);
      }
      return;
    case Subject::Kind::actor:
      return actors_.end(subject.id, cause.why, false);
    case Subject::Kind::group:
      return remove_group(subject.id);
  }
}

void Head::glance(const Subject& subject, const Request& request) {
  const ScopeRecord* scope = scopes_.find(subject.id);
  if (subject.kind != Subject::Kind::experiment || scope->about.place().empty()) {
    throw Error(ErrorCode::not_found, fmt::format("the {} has no results.", subject.text()));
  }
  const PeerId keeper = scope->detached ? scope->opener : scope->program;
  if (!peers_.contains(keeper)) throw Error(ErrorCode::not_found, "its program has ended.");
  proto::Glance glance;
  glance.set_scope(scope->id);
  glance.set_place(scope->about.place());
  forwarding_.glance(std::move(glance), request, keeper);
}

void Head::remove_user(const std::string& name, std::optional<Request> request) {
  // The programs hear why before their keys go. Nobody is dismissed for a name that is refused.
  std::vector<PeerId> theirs;
  for (const auto& [id, peer] : peers_) {
    if (peer.identity.user == name && name != admin_name && !name.empty()) theirs.push_back(id);
  }
  for (const PeerId peer : theirs) {
    dismiss(peer, {ErrorCode::permission_denied,
                   fmt::format("the user {} was removed from the cluster.", name)});
  }
  users_.remove(name, request);

  std::vector<std::string> roots;
  for (const auto& [id, scope] : scopes_.all()) {
    if (scope.user == name && scope.parent.empty()) roots.push_back(id);
  }
  for (const std::string& root : roots) close_scope(root);
  // Its workers are nobody's from now on, so their ends would not reach its references.
  for (const auto& [id, worker] : workers_.all()) {
    if (worker.user == name) on_process_lost(name, id, worker.claimant.job);
  }
  workers_.kill_all_of(name);
  output_.forget(name);
  memory_estimates_.erase(name);
}

Head::Actions Head::on_users_saved(std::uint64_t version, const std::optional<Error>& error) {
  const std::optional<std::string> name = users_.on_saved(version, error);
  if (name && users_.all().contains(*name)) remove_user(*name, {});
  return settle();
}

}  // namespace tuned::runtime
