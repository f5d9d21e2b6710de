#pragma once

#include "runtime/head/controllers/group_controller.hpp"
#include "runtime/head/references/references.hpp"

namespace tuned::runtime {

/// Feeds each user's References, and frees the objects, actors and groups that nobody holds.
class ReferenceTracker {
 public:
  ReferenceTracker(HeadState& state, GroupController& groups) : state_(state), groups_(groups) {}

  /// Made where the user has none. The next settle() looks at them.
  [[nodiscard]] References& of(const std::string& user);
  /// Null where nothing of the user's is counted.
  [[nodiscard]] const References* find(const std::string& user) const;
  [[nodiscard]] const std::map<std::string, References>& all() const { return by_user_; }

  void on_report(const PeerRecord& peer, const proto::ReferenceReport& report);
  void on_actor_placed(const std::string& id);
  void on_process_lost(const std::string& user, const std::string& process, const std::string& job);
  /// A process can have a link to a worker only where one of these has told it the way.
  void note_introductions(const std::vector<HeadAction>& actions);
  /// Carries out what References have decided. Gives whether an actor or a group has ended.
  [[nodiscard]] bool settle(bool is_tick = false);
  void on_tick();

  /// Before a journal is read: an answer to an earlier head's fence must not pass for one to ours.
  void renumber_fences();
  void on_recovered();
  /// `key` is USER/ID.
  [[nodiscard]] std::optional<proto::SavedReference> saved(const std::string& key) const;

 private:
  /// For References::Facts. From then on, an actor or a group no longer ends with its creator.
  [[nodiscard]] std::optional<proto::Stamp> origin_of(const std::string& user,
                                                      const proto::Reference& thing);
  /// Nothing unless it is an unnamed actor or group of that user's.
  [[nodiscard]] std::optional<PeerId> creator_of_unnamed(const std::string& user,
                                                         const proto::Reference& thing);
  /// Gives whether an actor or a group has ended.
  [[nodiscard]] bool free_things(const std::string& user,
                                 const std::vector<proto::Reference>& things);
  void send_news(References::Actions& actions);

  HeadState& state_;
  GroupController& groups_;
  std::map<std::string, References> by_user_;
  std::set<std::string> changed_users_;
  std::unordered_map<std::string, PeerId> reporting_workers_;
  std::set<std::string> unheld_groups_;  ///< Each goes with its last member.
  std::uint64_t first_fence_ = 1;
};

}  // namespace tuned::runtime
