#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "runtime/client/pools/pool_life.hpp"

namespace tuned::runtime {

/// Decides which of a pool's actors has each key, and holds the calls that wait for their key's
/// turn. A key runs one call at a time, and the keys of one actor take turns. `Call` has an
/// `outcome`, which points to something with has_ended().
template <class Call>
class KeyedCalls {
 public:
  using MemberId = PoolLife::MemberId;

  /// Keys are hashed to so many slots, and a slot has one actor. So a pool need remember no key.
  static constexpr std::size_t slots = std::size_t{1} << 18U;

  /// It gets its share of keys even before it is ready, or the first to start would get them all.
  void on_started(MemberId id) {
    members_[id];
    assign_homeless();
  }
  /// It has had the time to start. Unless it has, its keys go to others: it has run none of them.
  void on_start_overdue(MemberId id) {
    const auto member = members_.find(id);
    if (member != members_.end() && !member->second.was_ready) evict(id, member->second);
  }
  void on_ready(MemberId id) {
    const auto member = members_.find(id);
    if (member == members_.end() || member->second.is_gone) return;
    member->second.was_ready = member->second.takes_keys = true;
    assign_homeless();
  }
  void on_gone(MemberId id) {
    Member& member = members_.at(id);
    member.is_gone = true;
    evict(id, member);
    on_calls_ended(id);
  }
  /// Some of the calls that the member was sent may have ended.
  void on_calls_ended(MemberId id) {
    const auto member = members_.find(id);
    if (member == members_.end()) return;
    std::vector<Running>& running = member->second.running;
    const auto ended = std::ranges::partition(
        running, [](const Running& call) { return !call.outcome->has_ended(); });
    for (const Running& call : ended) line_up(call.key);
    running.erase(ended.begin(), ended.end());
    if (member->second.is_gone && running.empty()) members_.erase(member);
  }

  /// A call that was sent did not run, and will be added again. It keeps its key busy no longer.
  void on_call_returned(const decltype(Call::outcome)& outcome) {
    for (auto& [id, member] : members_) {
      const auto call = std::ranges::find(member.running, outcome, &Running::outcome);
      if (call == member.running.end()) continue;
      line_up(call->key);
      member.running.erase(call);
    }
  }

  void add(const std::string& key, Call call) {
    const auto [line, is_new] = lines_.try_emplace(key);
    line->second.push_back(std::move(call));
    ++size_;
    if (is_new) line_up(key);
  }

  /// A member that `is_free` accepts, and one of whose keys has a call to run. With `others_wait`,
  /// calls without a key get every other turn.
  template <class IsFree>
  [[nodiscard]] std::optional<MemberId> next_member(const IsFree& is_free, bool others_wait) const {
    if (size_ == 0) return std::nullopt;
    for (const auto& [id, member] : members_) {
      if (!member.due.empty() && !(others_wait && member.had_turn) && is_free(id)) return id;
    }
    return std::nullopt;
  }
  /// The call to send to that member now.
  [[nodiscard]] Call take_next(MemberId id) {
    Member& member = members_.at(id);
    std::deque<Call>& line = lines_.at(member.due.front());
    Call call = std::move(line.front());
    line.pop_front();
    --size_;
    member.running.push_back({std::move(member.due.front()), call.outcome});
    member.due.pop_front();
    member.had_turn = true;
    return call;
  }
  void on_call_without_key(MemberId id) { members_.at(id).had_turn = false; }

  /// Takes out the first waiting call that `is_it` accepts.
  template <class IsIt>
  [[nodiscard]] std::optional<Call> withdraw(const IsIt& is_it) {
    for (auto& [key, line] : lines_) {
      const auto found = std::ranges::find_if(line, is_it);
      if (found == line.end()) continue;
      std::optional<Call> call = std::move(*found);
      line.erase(found);
      --size_;
      if (line.empty() && std::erase(queue_of(key), key) > 0) lines_.erase(std::string(key));
      return call;
    }
    return std::nullopt;
  }
  [[nodiscard]] std::vector<Call> withdraw_all() {
    std::vector<Call> calls;
    for (auto& [key, line] : lines_) {
      for (; !line.empty(); line.pop_front()) calls.push_back(std::move(line.front()));
    }
    for (auto& [id, member] : members_) {
      for (const std::string& key : std::exchange(member.due, {})) lines_.erase(key);
    }
    for (const std::string& key : std::exchange(homeless_, {})) lines_.erase(key);
    size_ = 0;
    return calls;
  }

  /// How many calls wait.
  [[nodiscard]] std::size_t size() const { return size_; }
  /// How many entries it has for keys.
  [[nodiscard]] std::size_t remembered() const { return homes_.size() + lines_.size(); }

 private:
  struct Running {
    std::string key;
    decltype(Call::outcome) outcome;
  };
  struct Member {
    std::size_t keys = 0;         ///< Those of one slot count as one.
    std::deque<std::string> due;  ///< Its keys that have a waiting call, and no running one.
    std::vector<Running> running;
    bool takes_keys = true;
    bool was_ready = false;
    bool is_gone = false;
    bool had_turn = false;  ///< Its last call had a key.
  };

  static std::size_t slot_of(const std::string& key) {
    return std::hash<std::string>()(key) % slots;
  }

  std::deque<std::string>& queue_of(const std::string& key) {
    const auto home = homes_.find(slot_of(key));
    return home == homes_.end() ? homeless_ : members_.at(home->second).due;
  }

  /// For a key that has no running call. One without a home goes where there are the fewest.
  void line_up(const std::string& key) {
    if (lines_.at(key).empty()) return static_cast<void>(lines_.erase(key));
    const std::size_t slot = slot_of(key);
    auto home = homes_.find(slot);
    if (home == homes_.end()) {
      const auto best = std::ranges::min_element(members_, {}, [](const auto& entry) {
        return std::pair(!entry.second.takes_keys, entry.second.keys);
      });
      if (best == members_.end() || !best->second.takes_keys) return homeless_.push_back(key);
      home = homes_.emplace(slot, best->first).first;
      ++best->second.keys;
    }
    members_.at(home->second).due.push_back(key);
  }

  void assign_homeless() {
    for (const std::string& key : std::exchange(homeless_, {})) line_up(key);
  }

  void evict(MemberId id, Member& member) {
    member.takes_keys = false;
    if (std::exchange(member.keys, 0) == 0) return;
    std::erase_if(homes_, [id](const auto& home) { return home.second == id; });
    for (const std::string& key : std::exchange(member.due, {})) line_up(key);
  }

  std::map<MemberId, Member> members_;
  std::unordered_map<std::size_t, MemberId> homes_;          ///< By slot.
  std::unordered_map<std::string, std::deque<Call>> lines_;  ///< Of the keys with an open call.
  std::deque<std::string> homeless_;
  std::size_t size_ = 0;
};

}  // namespace tuned::runtime
