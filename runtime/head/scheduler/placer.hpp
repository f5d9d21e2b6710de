#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/head/scheduler/preemption.hpp"
#include "runtime/head/scheduler/recalls.hpp"
#include "runtime/head/state/actions.hpp"
#include "runtime/head/state/groups.hpp"
#include "runtime/head/state/scopes.hpp"

namespace tuned::runtime {

/// Decides who gets resources next: of those that fit, the one that is furthest below its share.
class Placer {
 public:
  struct Placed {
    Tenant tenant;
    Seat seat;  ///< Not for a group.
  };

  struct Standing {
    Amounts holds;
    std::uint32_t waiting = 0;  ///< How many requests.
  };

  /// Where `may_grow`, nodes may yet join, so what fits nowhere waits with a warning.
  Placer(Ledger& ledger, const Nodes& nodes, Groups& groups, Outbox& outbox, bool may_grow)
      : ledger_(ledger), nodes_(nodes), groups_(groups), outbox_(outbox), may_grow_(may_grow) {}

  /// Checks a demand made in `scope`, and throws where it can never be met.
  [[nodiscard]] Want vet(Tenant tenant, const proto::Demand& demand, const ScopeRecord& scope,
                         Claimant claimant);
  /// Likewise. The group joins the queue when its GroupLife says so.
  void vet(const GroupRecord& group);

  void enqueue(Want want);
  void enqueue(const GroupRecord& group) { enqueue(want_of(group)); }
  /// Takes it out of the queue, if it is there, and out of `group`.
  void withdraw(const Tenant& tenant, const std::string& group);

  /// To be called when resources were freed or lent.
  void reconsider();
  void on_nodes_changed();
  /// To be called until it gives nothing.
  [[nodiscard]] std::vector<Placed> place();
  /// Those that have been found to need a node that is lost for good, since the last call.
  [[nodiscard]] std::vector<Tenant> take_stranded() { return std::exchange(stranded_, {}); }

  /// From now on this lease for tasks may be recalled.
  void on_lease_in_use(GrantId grant) { recalls_.on_in_use(grant); }
  /// After place(): the ids of the leases to ask back.
  [[nodiscard]] std::vector<std::string> take_recalls() { return recalls_.take(queue_); }

  /// `grant` is that of `want`, by an earlier head.
  void recover(GrantId grant, Want want);
  /// It is in its group, whether it runs or is yet to join the queue.
  void enrol(const Want& want);
  void on_can_leave(const std::string& group, const std::string& lease);
  /// Every second: the ids of the trials' leases to ask back. None where `patience_s` is 0.
  [[nodiscard]] std::vector<std::string> preempt(int patience_s) {
    return preemption_.on_second(queue_, patience_s);
  }

  void set_weight(const std::string& user, double weight) { shares_.set_weight(user, weight); }
  /// Every few seconds.
  void on_tick();

  [[nodiscard]] const Amounts& held_by(const std::string& user) const {
    return ledger_.accounts().of_user(user);
  }
  /// Of an experiment, or of a job apart from its experiments.
  [[nodiscard]] Standing standing_of_owner(const std::string& scope) const;
  /// Adds a row for each thing that waits and that `viewer` sees: all of them, or else those that
  /// have, or are inside a scope that has, an id that starts with `start`. A row without a reason
  /// has the reason and the holders of the row before it.
  void explain(const std::string& start, const Viewer& viewer, const Scopes& scopes,
               proto::Reply& reply) const;
  /// Adds all that waits and that a new node could serve.
  void list_wishes(proto::Reply& reply) const;

  [[nodiscard]] const WaitQueue& queue() const { return queue_; }
  [[nodiscard]] const Seating& seating() const { return seating_; }
  [[nodiscard]] const Holders& holders() const { return holders_; }

 private:
  [[nodiscard]] Work work_of(const Want& want) const;
  Line& join_line(Want want);
  Want leave_line(const Tenant& tenant);
  void report_never(const Want& want, const std::string& why, bool is_news);
  void review(Line& line);

  [[nodiscard]] Shares::Rank rank(const Line& line) const;
  [[nodiscard]] Claimant claimant_of(const Line& line) const;
  [[nodiscard]] std::set<PoolId> take_gained();
  [[nodiscard]] bool may_fit(const Line& line, const std::set<PoolId>& gained);
  [[nodiscard]] std::optional<std::vector<Seat>> seat(Line& line, const std::set<PoolId>& gained);
  Placed admit(Line& line, const std::vector<Seat>& seats);

  // explanation.cpp
  [[nodiscard]] std::string reason_for(const Line& line, const std::set<PoolId>& pools) const;
  void add_holders(const Want& want, const std::set<PoolId>& pools, const Viewer& viewer,
                   const Scopes& scopes, proto::WaitRow& row) const;

  Ledger& ledger_;
  const Nodes& nodes_;
  Groups& groups_;
  Outbox& outbox_;
  bool may_grow_;
  WaitQueue queue_;
  Seating seating_{ledger_, nodes_, groups_};
  Shares shares_{ledger_.accounts(), nodes_.total()};
  Holders holders_{ledger_};
  Holdbacks holdbacks_{ledger_, seating_, holders_, shares_};
  Recalls recalls_{ledger_, seating_, holders_, shares_, holdbacks_};
  Preemption preemption_{ledger_, nodes_, groups_, seating_, shares_, holders_};
  std::vector<Tenant> stranded_;
  std::uint64_t last_arrival_ = 0;

  // What has happened since the last pass.
  std::set<PoolId> gained_;
  std::set<std::string> changed_groups_;
  bool has_untried_ = false;
};

}  // namespace tuned::runtime
