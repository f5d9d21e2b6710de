#include "runtime/head/state/scopes.hpp"

#include <algorithm>
#include <tuned/error.hpp>

#include "runtime/base/text.hpp"

namespace tuned::runtime {

void check_new_id(const std::string& id, bool in_use) {
  if (in_use || !is_id(id)) {
    throw Error(ErrorCode::invalid_argument, "an id is malformed, or in use.");
  }
}

ScopeRecord& Scopes::add(ScopeRecord record) {
  check_new_id(record.id, scopes_.contains(record.id) || stopped_.contains(record.id));
  outbox_.touch(Entry::scope, record.id);
  ScopeRecord& place = scopes_[record.id];
  return place = std::move(record);
}

ScopeRecord& Scopes::open_root(const std::string& id, const std::string& user, PeerId program,
                               bool detached) {
  return add(
      {.id = id, .user = user, .job = id, .names = id, .program = program, .detached = detached});
}

ScopeRecord& Scopes::open(const std::string& id, ScopeRecord& parent, bool holds_names,
                          const std::string& group) {
  ScopeRecord& scope = add({.id = id,
                            .parent = parent.id,
                            .user = parent.user,
                            .job = parent.job,
                            .names = holds_names ? id : parent.names,
                            .group = group,
                            .program = parent.program,
                            .detached = parent.detached});
  parent.children.insert(id);
  return scope;
}

std::vector<ScopeRecord> Scopes::close(const std::string& id) {
  stopped_.erase(id);
  std::vector<ScopeRecord> closed;
  const ScopeRecord* outermost = find(id);
  if (outermost == nullptr) return closed;
  if (ScopeRecord* parent = find(outermost->parent)) parent->children.erase(id);
  for (std::vector<std::string> open{id}; !open.empty();) {
    closed.push_back(std::move(scopes_.extract(open.back()).mapped()));
    outbox_.touch(Entry::scope, open.back());
    open.pop_back();
    open.insert(open.end(), closed.back().children.begin(), closed.back().children.end());
  }
  std::ranges::reverse(closed);
  return closed;
}

void Scopes::mark_stopped(const ScopeRecord& scope, const Error& error) {
  stopped_.emplace(scope.id, Stopped{scope.user, error});
}

bool Scopes::pass_on_stop(const std::string& parent, const std::string& child,
                          const std::string& user) {
  const auto stopped = stopped_.find(parent);
  if (stopped == stopped_.end() || stopped->second.user != user) return false;
  check_new_id(child, scopes_.contains(child) || stopped_.contains(child));
  stopped_.emplace(child, Stopped(stopped->second));
  return true;
}

ScopeRecord& Scopes::of_user(const std::string& id, const std::string& user) {
  ScopeRecord* scope = find(id);
  if (scope != nullptr && scope->user == user) return *scope;
  const auto stopped = stopped_.find(id);
  if (stopped != stopped_.end() && stopped->second.user == user) throw Error(stopped->second.error);
  throw Error(ErrorCode::not_found, "the job, experiment or trial that this is part of has ended.");
}

void Scopes::disown(const std::string& id, const Workload& workload) {
  if (ScopeRecord* scope = find(id)) scope->workloads.erase(workload);
}

}  // namespace tuned::runtime
