#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "runtime/proto/control.pb.h"

namespace tuned::runtime {

/// Whether `fence` makes a worker read that caller's link to its end. `caller` is empty until it is
/// known. A fence that lists the empty name applies to all callers but those that it lists.
[[nodiscard]] bool is_fenced(const proto::Fence& fence, const std::string& caller);

/// One process's reference counts, and the changes not yet reported to the head. A reference that
/// comes and goes between two reports is in neither.
class ReferenceCounts {
 public:
  using Await = proto::ReferenceReport::Await;

  /// As in a proto::Stamp.
  explicit ReferenceCounts(std::string process) : process_(std::move(process)) {}

  void add(const proto::Reference& thing);
  void remove(const std::string& id);
  /// add() for a new object, with the handles inside it. Sets its stamp.
  void add_made(proto::Reference& object, std::vector<proto::Reference> contents);
  /// Forces a held `id` into the next report, however brief the hold: the head may already count
  /// this process as a holder. False where it has been reported already.
  bool insist(const std::string& id);
  /// Subscribes to the freeing of `thing`, without holding it.
  void follow(const proto::Reference& thing);
  void unfollow(const std::string& id);

  /// The number of the report that tells the head of all that is held now, for the sender of a
  /// handle to await. 0 where the head knows already.
  [[nodiscard]] std::uint64_t stamp();
  /// Holds `thing` until `process` has made that report, or has passed a fence of that kind.
  void hand_over(const proto::Reference& thing, const std::string& process, Await::Kind kind,
                 std::uint64_t report);

  void on_news(const proto::ReferenceNews& news);
  void pass_fence(std::uint64_t number);

  [[nodiscard]] bool has_changes() const { return is_owed_ || !changed_.empty(); }
  /// Whether stamp() would give 0.
  [[nodiscard]] bool is_known() const { return untold_ == 0 && last_hold_ <= taken_; }
  /// Nothing where nothing has changed.
  [[nodiscard]] std::optional<proto::ReferenceReport> report();
  /// A full report, for a new link. Nothing where there has never been anything to report.
  [[nodiscard]] std::optional<proto::ReferenceReport> restate();
  /// The report at exit. `callees` are the workers that have unanswered calls with handles.
  [[nodiscard]] std::optional<proto::ReferenceReport> last_report(std::set<std::string> callees);

  [[nodiscard]] const std::string& process() const { return process_; }
  [[nodiscard]] bool is_empty() const { return entries_.empty() && handovers_.empty(); }

 private:
  struct Entry {
    proto::Reference thing;
    std::vector<proto::Reference> contents;
    std::size_t holds = 0;
    bool is_followed = false;
    bool is_told_held = false;
    bool is_told_followed = false;
    bool is_insisted = false;
  };
  struct Batch {
    std::set<std::string> things;
    std::uint64_t report = 0;
  };
  /// One await at a time for each process and kind. `next` gathers the handovers made meanwhile.
  struct Handover {
    std::uint64_t await = 0;
    Batch awaited;
    Batch next;
  };

  Entry& entry_for(const proto::Reference& thing);
  void note_change(const std::string& id);
  [[nodiscard]] proto::ReferenceReport make_report(bool is_whole);

  std::string process_;
  std::unordered_map<std::string, Entry> entries_;
  std::unordered_set<std::string> changed_;
  std::map<std::pair<std::string, Await::Kind>, Handover> handovers_;
  std::size_t untold_ = 0;  ///< How many things are held but not yet reported.
  bool is_owed_ = false;    ///< The next report is needed, even with no change in it.
  std::uint64_t last_report_ = 0;
  std::uint64_t last_hold_ = 0;  ///< The last report with a new hold.
  std::uint64_t taken_ = 0;
  std::uint64_t last_await_ = 0;
  std::uint64_t fence_ = 0;
};

}  // namespace tuned::runtime
