#pragma once

#include "runtime/head/controllers/group_controller.hpp"
#include "runtime/head/references/references.hpp"
#include "runtime/head/state/look_up.hpp"

namespace tuned::runtime {

/// Feeds each user's References, and frees the objects, actors and groups that nobody holds.
class ReferenceController {
 public:
  ReferenceController(HeadState& state, GroupController& groups) : state_(state), groups_(groups) {}

  /// Returns the user's References, made if missing, and marks them for the next settle().
  [[nodiscard]] References& of(const std::string& user);
  /// Null where nothing of the user's is counted.
  [[nodiscard]] const References* find(const std::string& user) const {
    return look_up(by_user_, user);
  }
  [[nodiscard]] const std::map<std::string, References>& all() const { return by_user_; }

  void on_report(const PeerRecord& peer, const proto::ReferenceReport& report);
  void on_actor_placed(const std::string& id);
  void on_process_lost(const std::string& user, const std::string& process, const std::string& job);
  /// Notes each worker address that `actions` send to a process, which may then dial that worker.
  void note_introductions(const std::vector<HeadAction>& actions);
  /// Sends References' news, and frees what is unheld. Returns whether an actor or a group ended.
  [[nodiscard]] bool settle(bool is_tick = false);
  void on_tick();

  /// Call before recovery, so that an answer to a fence from before the restart matches no new one.
  void renumber_fences();
  void on_recovered();
  /// `key` is USER/ID.
  [[nodiscard]] std::optional<proto::SavedReference> saved(const std::string& key) const;

 private:
  /// Implements Facts::origin_of. An actor or a group then no longer ends with its creator.
  [[nodiscard]] std::optional<proto::Stamp> origin_of(const std::string& user,
                                                      const proto::Reference& thing);
  /// Returns the creator of `thing`, if that is an unnamed actor or group of `user`.
  [[nodiscard]] std::optional<PeerId> creator_of_unnamed(const std::string& user,
                                                         const proto::Reference& thing);
  /// Drops objects, and ends actors and groups. Returns whether there was an actor or a group.
  [[nodiscard]] bool free_things(const std::string& user,
                                 const std::vector<proto::Reference>& things);
  void send_news(References::Actions& actions);

  HeadState& state_;
  GroupController& groups_;
  std::map<std::string, References> by_user_;
  std::set<std::string> changed_users_;
  std::unordered_map<std::string, PeerId> reporting_workers_;
  std::set<std::string> unheld_groups_;  ///< Each is removed when its last member ends.
  std::uint64_t first_fence_ = 1;
};

}  // namespace tuned::runtime
