#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "runtime/client/pools/pool_sizes.hpp"

namespace tuned::runtime {

/// Decides which actors a pool has, and which of them gets the next call. Events for a member that
/// it has released are ignored.
class PoolLife {
 public:
  enum class MemberId : std::uint64_t {};

  struct Start {
    MemberId member{};
    std::string node;
    int max_concurrency = 0;
  };
  struct Release {
    MemberId member{};
  };
  /// Asks for on_nodes().
  struct ListNodes {};
  struct Warn {
    std::string text;
  };
  using Action = std::variant<Start, Release, ListNodes, Warn>;
  using Actions = std::vector<Action>;

  PoolLife(PoolSizes sizes, int max_restarts)
      : sizes_(std::move(sizes)), max_restarts_(max_restarts) {}

  /// `offers` lists every live node.
  [[nodiscard]] Actions on_nodes(const std::vector<NodeOffer>& offers);
  /// Whether it can be sent a call right now.
  void set_ready(MemberId id, bool ready);
  void on_call_sent(MemberId id);
  void on_call_ended(MemberId id, bool answered);
  /// Its process was lost, and the head starts it again.
  [[nodiscard]] Actions on_crash(MemberId id, const Error& why);
  [[nodiscard]] Actions on_dead(MemberId id, const Error& why);
  /// Its node drains, which is no fault. It finishes its calls, and gets no more.
  [[nodiscard]] Actions on_leaving(MemberId id);

  /// The member with the fewest calls, of those that can take one more.
  [[nodiscard]] std::optional<MemberId> least_busy() const;
  [[nodiscard]] bool is_free(MemberId id) const;
  /// Set while the pool has no actor because of a fault, and not merely because no node fits.
  [[nodiscard]] const std::optional<Error>& fault() const { return fault_; }
  [[nodiscard]] bool is_empty() const { return members_.empty(); }
  [[nodiscard]] bool knows(const std::string& node) const { return nodes_.contains(node); }
  [[nodiscard]] std::vector<PoolNode> nodes() const;
  [[nodiscard]] const PoolSizes& sizes() const { return sizes_; }

 private:
  struct Member {
    std::string node;
    int rank = 0;  ///< On its node.
    int max_calls = 0;
    int calls = 0;
    int crashes = 0;  ///< Since it last answered.
    bool ready = false;
  };
  struct Node {
    NodeShare share;
    std::optional<Error> fault;
    bool is_reported = false;
  };
  /// Calls, rank and id. Ordering by rank spreads a few calls over several nodes.
  using Turn = std::tuple<int, int, MemberId>;

  template <class Change>
  void change(MemberId id, const Change& apply);
  void release(MemberId id, Actions& actions);
  void add_node(const NodeOffer& offer, Actions& actions);

  PoolSizes sizes_;
  int max_restarts_;
  std::map<std::string, Node> nodes_;
  std::map<MemberId, Member> members_;
  std::set<Turn> free_;
  std::optional<Error> fault_;
  bool is_waiting_ = false;
  std::uint64_t last_member_ = 0;
};

}  // namespace tuned::runtime
