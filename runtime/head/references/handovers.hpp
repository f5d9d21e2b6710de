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

#include "runtime/proto/control.pb.h"

namespace tuned::runtime {

/// Decides when the handles that one of a user's processes has sent are safe with their receivers.
///
/// Handles travel on direct links and reports on links to the head, so a sender's release could
/// overtake its receiver's hold. A live sender therefore awaits the receiver's report. A process
/// that is lost keeps its holds until each one that it had a link to has passed a fence: it has
/// read what was left in that link, and has reported.
class Handovers {
 public:
  using Kind = proto::ReferenceReport::Await::Kind;
  /// Stands for all that a head forgets when it restarts. It counts as a lost process.
  static constexpr const char* earlier_head = "";

  struct Fence {
    std::string process;
    Kind kind{};
    std::uint64_t number = 0;
    /// With `earlier_head` among them, it is for all callers but these. A repeat may spare more.
    std::set<std::string> callers;
  };
  struct Results {
    std::vector<std::pair<std::string, std::uint64_t>> passed;  ///< Processes, and their awaits.
    std::vector<std::string> settled;  ///< Lost processes whose holds may go.
  };

  /// Fences are numbered from `first_fence`, which an earlier head must not have used.
  Handovers(std::function<bool(const std::string&)> is_alive, std::uint64_t first_fence)
      : is_alive_(std::move(is_alive)), first_fence_(first_fence) {}

  /// `caller` has been told where `worker` listens.
  void on_introduced(const std::string& caller, const std::string& worker);
  /// False, and nothing is done, where the report is an old one or its process is lost.
  [[nodiscard]] bool on_report(const std::string& name, const proto::ReferenceReport& report);
  void on_fence_passed(const proto::Fence& fence);
  void on_lost(const std::string& name);
  /// With the workers that host actors, and the processes that had a link to the head.
  void on_recovered(const std::set<std::string>& actors, const std::set<std::string>& peers);

  /// Whether that report has yet to come, and its process to be settled. If so, it will be.
  [[nodiscard]] bool expects(const proto::Stamp& stamp);
  /// Whether some process has not yet said again what it holds, after a restart of the head.
  [[nodiscard]] bool is_recovering() const;
  [[nodiscard]] bool knows(const std::string& name) const { return processes_.contains(name); }
  [[nodiscard]] bool is_empty() const { return processes_.empty(); }

  [[nodiscard]] Results take_results() { return std::exchange(results_, {}); }
  /// Those that are due. With `again`, also those without an answer, which may have been lost.
  [[nodiscard]] std::vector<Fence> take_fences(bool again);

 private:
  using WaitId = std::uint64_t;
  using Condition = std::pair<std::string, Kind>;

  /// A process has one fence of a kind at a time. The next serves all who have come to want one.
  struct Fences {
    std::uint64_t passed = 0;
    std::uint64_t sent = 0;
    bool is_next_wanted = false;
    std::set<std::string> callers{};
    std::set<std::string> next_callers{};
    std::optional<std::uint64_t> report{};  ///< That completes the answer to the one sent.
  };

  struct Process {
    std::uint64_t report = 0;
    std::set<std::string> callers{};
    std::set<std::string> callees{};
    Fences calls{};
    Fences answers{};
    std::map<std::uint64_t, WaitId> awaits{};  ///< Its own, by their ids.
    std::set<WaitId> waiters{};
    std::optional<WaitId> loss{};
    bool was_recovered = false;
  };

  /// A live process's await, or that of lost processes which may have passed handles among them.
  struct Wait {
    std::map<Condition, std::uint64_t> conditions{};  ///< Each with a report's or a fence's number.
    std::string asker{};
    std::uint64_t await = 0;
    std::vector<std::string> lost{};
  };

  [[nodiscard]] Process* find(const std::string& name);
  /// Null where it is neither known nor alive.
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
  std::set<Condition> due_;  ///< Fences that are wanted, with none before them unanswered.
  std::set<Condition> unanswered_;
  Results results_;
};

}  // namespace tuned::runtime
