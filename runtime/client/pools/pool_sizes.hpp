#pragma once

#include <optional>
#include <set>
#include <string>
#include <tuned/pool.hpp>
#include <vector>

#include "runtime/proto/amounts.hpp"

namespace tuned::runtime {

/// What a pool is told of a live node.
struct NodeOffer {
  std::string id, name, address;
  Amounts total;
  Variables labels;
  Variables variables;                 ///< Those of PoolSizes::variables() that it has.
  std::set<std::string> undeclared{};  ///< Those that it has, and gives only the admin.
};

/// What a pool runs on one node.
struct NodeShare {
  std::string id, name;
  int actors = 0;
  int max_concurrency = 0;
  std::string problem;  ///< A mistake in the node's settings. It quotes no variable's value.
};

class PoolSizes {
 public:
  /// Throws `invalid_argument` where `options` make no sense.
  explicit PoolSizes(PoolOptions options);

  /// The names to ask the nodes for.
  [[nodiscard]] std::vector<std::string> variables() const;
  [[nodiscard]] NodeShare share_of(const NodeOffer& node) const;
  /// What a node needs to get an actor, such as "has the variable DETECTORS".
  [[nodiscard]] std::string describe_needs() const;

 private:
  [[nodiscard]] bool allows(const NodeOffer& node) const;
  /// How many actors fit on `node`. Unset where they ask for no resources.
  [[nodiscard]] std::optional<int> room_on(const NodeOffer& node) const;

  PoolOptions options_;
  Amounts each_;
};

}  // namespace tuned::runtime
