#pragma once

#include <string>

#include "runtime/head/workloads/actors.hpp"
#include "runtime/head/workloads/leases.hpp"
#include "runtime/head/workloads/recent_output.hpp"

namespace tuned::runtime {

/// Something that a person has named by its id.
struct Subject {
  enum class Kind { job, experiment, trial, actor, group };

  Kind kind = Kind::job;
  std::string id;
  std::string name;

  /// Such as "experiment svm".
  [[nodiscard]] std::string text() const;
};

/// Answers questions about work, and changes nothing. What a viewer may not see does not exist.
class Directory {
 public:
  struct Sources {
    const Users& users;
    const Nodes& nodes;
    const Scopes& scopes;
    const Groups& groups;
    const Scheduler& scheduler;
    const Workers& workers;
    const Actors& actors;
    const Leases& leases;
    const RecentOutput& output;
  };

  explicit Directory(const Sources& sources) : in_(sources) {}

  /// Finds the one subject whose id starts with `start`. Throws if none does, or several.
  [[nodiscard]] Subject find(const std::string& start, const Viewer& viewer) const;
  /// The lease of a trial's own worker. Null once it has been returned.
  [[nodiscard]] const Leases::Record* session_of(const ScopeRecord& trial) const;

  /// Leaves out the job of `asker`.
  void list_jobs(const proto::Listing& listing, const Viewer& viewer, PeerId asker,
                 proto::Reply& reply) const;
  void list_users(proto::Reply& reply) const;
  void read_logs(const proto::ReadLogs& question, const Viewer& viewer, proto::Logs& logs) const;
  /// Lists which environment layer sets each variable of an actor's or a trial's worker.
  void list_layers(const Subject& subject, proto::Reply& reply) const;
  void list_layers(const WorkerRecord* worker, proto::Reply& reply) const;

 private:
  [[nodiscard]] std::map<std::string, Subject> matches(const std::string& start,
                                                       const Viewer& viewer) const;
  void add_trial_logs(const ScopeRecord& scope, proto::Logs& logs) const;

  Sources in_;
};

}  // namespace tuned::runtime
