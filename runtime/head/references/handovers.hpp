#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "runtime/head/state/look_up.hpp"
#include "runtime/proto/control.pb.h"

namespace tuned::runtime {

/// Decides when a process may release the handles that it has sent to another. One for each user.
///
/// Handles travel on direct links and reports on links to the head, so a sender's release could
/// overtake its receiver's hold. A live sender therefore awaits the receiver's report. A lost
/// process keeps its holds until each process that it was linked to has passed a fence: it has read
/// what was left in that link, and has reported.
class Handovers {
 public:
  using Kind = proto::ReferenceReport::Await::Kind;
  /// A lost pseudo-process that stands for the holders that the head forgot when it restarted.
  static constexpr const char* earlier_head = "";

  struct Fence {
    std::string process;
    Kind kind{};
    std::uint64_t number = 0;
    /// The callers to fence or, if it has `earlier_head`, to exempt. A repeat may exempt more.
    std::set<std::string> callers;
  };
  struct Results {
    std::vector<std::pair<std::string, std::uint64_t>> passed;  ///< Finished awaits: process, id.
    std::vector<std::string> settled;  ///< Lost processes whose holds may go.
  };

  /// Fences are numbered from `first_fence`, which an earlier head must not have used.
  Handovers(std::function<bool(const std::string&)> is_alive, std::uint64_t first_fence)
      : is_alive_(std::move(is_alive)), first_fence_(first_fence) {}

  /// `caller` has been told where `worker` listens.
  void on_introduced(const std::string& caller, const std::string& worker);
  /// Returns false, and does nothing, if the report is stale or its process is lost.
  [[nodiscard]] bool on_report(const std::string& name, const proto::ReferenceReport& report);
  void on_fence_passed(const proto::Fence& fence);
  void on_lost(const std::string& name);
  /// After a restart: `actors` are the workers that host actors, `peers` the connected processes.
  void on_recovered(const std::set<std::string>& actors, const std::set<std::string>& peers);

  /// Whether the report `stamp` is still to come. If so, it arrives or its process gets settled.
  [[nodiscard]] bool expects(const proto::Stamp& stamp);
  /// Whether some process has not yet said again what it holds, after a restart of the head.
  [[nodiscard]] bool is_recovering() const;
  [[nodiscard]] bool knows(const std::string& name) const { return processes_.contains(name); }
  [[nodiscard]] bool is_empty() const { return processes_.empty(); }

  [[nodiscard]] Results take_results() { return std::exchange(results_, {}); }
  /// Returns the fences to send. With `again`, also unanswered ones, which may have been lost.
  [[nodiscard]] std::vector<Fence> take_fences(bool again);

 private:
  using WaitId = std::uint64_t;
  using Condition = std::pair<std::string, Kind>;

  /// A process has one fence of each kind in flight. Later requests for one share the next fence.
  struct Fences {
    std::uint64_t passed = 0;
    std::uint64_t sent = 0;
    bool is_next_wanted = false;
    std::set<std::string> callers{};
    std::set<std::string> next_callers{};
    std::optional<std::uint64_t> report{};  ///< The report that completes fence `sent`.
  };

  struct Process {
    std::uint64_t report = 0;
    std::set<std::string> callers{};
    std::set<std::string> callees{};
    Fences calls{};
    Fences answers{};
    std::map<std::uint64_t, WaitId> awaits{};  ///< This process's awaits, by id.
    std::set<WaitId> waiters{};
    std::optional<WaitId> loss{};
    bool was_recovered = false;
  };

  /// One await of a live process, or the joint wait of lost processes that may have shared handles.
  struct Wait {
    std::map<Condition, std::uint64_t> conditions{};  ///< Each with a report's or a fence's number.
    std::string asker{};
    std::uint64_t await = 0;
    std::vector<std::string> lost{};
  };

  [[nodiscard]] Process* find(const std::string& name) { return look_up(processes_, name); }
  /// Returns the process's record, made if missing. Null if it is unknown and not alive.
  Process* enrol(const std::string& name);
  void await(const std::string& asker, const proto::ReferenceReport::Await& await);
  void keep_callees(const std::string& name, const std::set<std::string>& kept);
  [[nodiscard]] std::uint64_t want_fence(const std::string& name, Kind kind,
                                         const std::string& caller);
  [[nodiscard]] std::set<std::string> callers_to_name(const Process& worker,
                                                      const std::set<std::string>& fenced) const;
  void require(WaitId id, const Condition& condition, std::uint64_t number);
  void require_for_loss(const std::string& lost, const Condition& condition,
                        std::optional<std::uint64_t> number);
  void fence_partners(const std::string& lost, const Process& of);
  void merge(WaitId first, WaitId second);
  Wait remove(WaitId id);
  void on_progress(const std::string& name);
  void finish_if_met(WaitId id);
  void settle(const std::string& name);

  std::function<bool(const std::string&)> is_alive_;
  std::uint64_t first_fence_;
  std::unordered_map<std::string, Process> processes_;
  std::map<WaitId, Wait> waits_;
  WaitId last_wait_ = 0;
  std::set<Condition> due_;  ///< Fences to send: requested, with no earlier one in flight.
  std::set<Condition> unanswered_;
  Results results_;
};

}  // namespace tuned::runtime
