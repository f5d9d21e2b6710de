#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/head/references/handovers.hpp"
#include "runtime/proto/journal.pb.h"

namespace tuned::runtime {

/// Who holds each of one user's objects, and each unnamed actor and group whose handle was sent. A
/// holder is a process, an object with the handle inside it, or an actor that may need its
/// constructor's arguments again. A thing without a holder is freed.
class References {
 public:
  struct Facts {
    std::function<bool(const std::string& process)> is_alive;
    /// The report in which the creator first mentions the thing. Nothing if it is not counted.
    std::function<std::optional<proto::Stamp>(const proto::Reference&)> origin_of;
  };

  struct Actions {
    std::vector<proto::Reference> freed;
    std::map<std::string, proto::ReferenceNews> news;  ///< By process.
    std::vector<proto::Fence> fences;                  ///< For workers, by way of their nodes.
    std::set<std::string> touched;                     ///< Things whose saved() may have changed.
  };

  using Handles = google::protobuf::RepeatedPtrField<proto::Reference>;

  /// `first_fence` is as for Handovers.
  References(Facts facts, std::uint64_t first_fence)
      : origin_of_(std::move(facts.origin_of)),
        handovers_(std::move(facts.is_alive), first_fence) {}

  void on_report(const std::string& process, const proto::ReferenceReport& report);
  void on_introduced(const std::string& caller, const std::string& worker) {
    handovers_.on_introduced(caller, worker);
  }
  void on_fence_passed(const proto::Fence& fence) { handovers_.on_fence_passed(fence); }
  void on_lost(const std::string& process) { handovers_.on_lost(process); }

  /// The actor holds the handles in its constructor's arguments, until drop_arguments().
  void on_spawned(const std::string& actor, const Handles& arguments);
  /// The actor's worker also holds the constructor's handles, until it reports otherwise.
  void on_placed(const std::string& actor, const std::string& worker);
  void drop_arguments(const std::string& actor);

  // Call in this order after a head restart. Nothing saved is freed until all holders report.
  void recover(const proto::SavedReference& saved);
  void on_recovered(const std::set<std::string>& actors, const std::set<std::string>& peers);

  /// Call after each event. A tick also resends fences, and sends those that were put off.
  [[nodiscard]] Actions take_actions(bool is_tick = false);

  [[nodiscard]] bool is_counted(const std::string& id) const;
  [[nodiscard]] bool holds_objects_of(const std::string& scope) const {
    return objects_by_scope_.contains(scope);
  }
  /// The objects that `things` refer to, directly or through other objects.
  [[nodiscard]] Handles objects_inside(const Handles& things) const;
  /// Whether `process` is tracked. A lost one is, until all that it sent is read and reported.
  [[nodiscard]] bool knows(const std::string& process) const { return handovers_.knows(process); }
  [[nodiscard]] bool is_recovering() const { return handovers_.is_recovering(); }
  [[nodiscard]] bool is_empty() const { return things_.empty() && handovers_.is_empty(); }
  [[nodiscard]] std::size_t size() const { return things_.size(); }
  /// Counts each thing once for each process that holds or follows it, and each that contains it.
  [[nodiscard]] std::size_t count_holds() const;
  /// The journal entry for `id`, with `user` left unset.
  [[nodiscard]] std::optional<proto::SavedReference> saved(const std::string& id) const;
  [[nodiscard]] std::vector<std::string> ids() const;

 private:
  struct Thing {
    proto::Reference reference;
    bool is_counted = false;  ///< False for an actor listed only for its constructor's handles.
    std::size_t holders = 0;
    std::vector<std::string> contents;
    std::set<std::string> followers;
  };
  struct Holder {
    std::set<std::string> holds;
    std::set<std::string> follows;
  };

  /// Returns the record of `reference`, and starts to count it if new. Null if it is not counted.
  Thing* mention(const proto::Reference& reference, bool may_be_forgotten = false);
  void apply(const std::string& process, const proto::ReferenceReport::Change& change,
             bool may_be_forgotten);
  void fill(const std::string& id, const Handles& contents);
  void hold(const std::string& process, const std::string& id);
  void release(const std::string& id);
  void release_all(const std::string& process);
  void free_unheld();

  std::function<std::optional<proto::Stamp>(const proto::Reference&)> origin_of_;
  Handovers handovers_;
  std::unordered_map<std::string, Thing> things_;
  std::unordered_map<std::string, Holder> holders_;
  std::unordered_map<std::string, std::size_t> objects_by_scope_;
  std::vector<std::string> maybe_unheld_;
  Actions actions_;
};

}  // namespace tuned::runtime
