#pragma once

#include <memory>
#include <optional>
#include <string>
#include <tuned/detail/bridge.hpp>
#include <tuned/detail/handles.hpp>
#include <tuned/env.hpp>
#include <tuned/future.hpp>
#include <tuned/resources.hpp>
#include <utility>
#include <vector>

namespace tuned {

/// How a placement group's bundles are laid over the nodes.
enum class Strategy {
  pack,           ///< On as few nodes as will hold them.
  spread,         ///< On as many nodes as can take one.
  strict_pack,    ///< All on one node.
  strict_spread,  ///< Each on a node of its own.
};

struct GroupOptions {
  std::string name{};
  std::vector<Resources> bundles{};
  Strategy strategy = Strategy::pack;
};

/// Bundles of resources, reserved all together or not at all, by Cluster::reserve(). Work uses them
/// by naming the group in its Placement. Cheap to copy, and safe to use from any thread.
///
/// A group ends with remove() or with the scope that made it. One that has no name also ends once
/// its last handle, in any process, is gone and nothing runs in it.
class PlacementGroup {
 public:
  /// An empty handle. It can travel, but using it throws `invalid_argument`.
  PlacementGroup() = default;
  explicit PlacementGroup(std::shared_ptr<detail::GroupHandle> group) : handle_(std::move(group)) {}
  /// False for an empty handle.
  explicit operator bool() const noexcept { return handle_ != nullptr; }

  /// Ends once every bundle is reserved.
  [[nodiscard]] Future<void> ready() const;
  /// Gives the resources back.
  void remove() const;

 private:
  friend detail::Access;

  std::shared_ptr<detail::GroupHandle> handle_;
};

/// Where work may run. Every condition that is set must hold; by default, anywhere.
struct Placement {
  std::string node{};                     ///< A node's id, name or IP address.
  Variables labels{};                     ///< Labels that the node must have, with these values.
  std::optional<PlacementGroup> group{};  ///< Takes its resources from this group.
  std::optional<int> bundle{};            ///< An index into the group's bundles. Unset: any.
};

}  // namespace tuned
