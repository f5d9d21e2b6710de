#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuned/detail/actors.hpp>
#include <tuned/detail/bridge.hpp>
#include <tuned/detail/handles.hpp>
#include <tuned/env.hpp>
#include <tuned/future.hpp>
#include <tuned/placement.hpp>
#include <tuned/resources.hpp>
#include <utility>
#include <variant>
#include <vector>

namespace tuned {

/// The whole number in a node's variable, as Cluster::node_env() reads it.
struct NodeVariable {
  std::string name;
  std::optional<int> otherwise{};  ///< For a node without it, which is else passed over.
};

/// A node's total of "cpus", "gpus" or a custom resource, rounded down.
struct NodeResource {
  std::string name;
};

/// A number that is the same on every node, or that each node gives.
using PerNode = std::variant<int, NodeVariable, NodeResource>;

struct PoolOptions {
  /// Unset: as many as the node has `resources` for, or one where they are empty.
  std::optional<PerNode> actors{};
  PerNode max_concurrency = 1;  ///< Calls at once in each actor, each on a thread of its own.
  Resources resources{};        ///< Of each actor.
  Placement placement{};        ///< Which nodes to use. It cannot name a group.
  Env env{};
  int max_restarts = 3;  ///< Of one actor after crashes in a row, with no call answered between.
  std::size_t max_waiting_calls = 1'000'000;  ///< Beyond it, Pool::call() waits.
};

/// What a pool has on one node.
struct PoolNode {
  std::string id, name;
  int actors = 0;           ///< Running, or waiting to start.
  int ready = 0;            ///< Those of them that take calls.
  int max_concurrency = 0;  ///< Of each.
  int running_calls = 0;
  std::string problem{};  ///< Why it has fewer actors than it should, if it has.
};

namespace detail {

class PoolHandle;  ///< What a Pool is.

[[nodiscard]] std::shared_ptr<PoolHandle> spawn_pool(const Context& context,
                                                     const PoolOptions& options, const char* type,
                                                     std::span<const MethodName> methods,
                                                     ActorEntry entry, Encoded arguments);
[[nodiscard]] std::shared_ptr<Outcome> call_pool(PoolHandle& pool, std::uint64_t method,
                                                 Encoded arguments);
[[nodiscard]] std::shared_ptr<PoolHandle> with_key(const std::shared_ptr<PoolHandle>& pool,
                                                   std::string_view key);
[[nodiscard]] std::vector<PoolNode> nodes_of(PoolHandle& pool);
void kill_pool(PoolHandle& pool);

}  // namespace detail

/// Actors of class `T` on every node that has room for them, from Cluster::spawn_pool(). It follows
/// nodes as they come and go. Cheap to copy, and safe to use from any thread. It cannot travel.
///
/// A pool ends with kill(), with the scope that made it, or once its last handle is gone and its
/// calls are done.
template <class T>
class Pool {
 public:
  /// An empty handle. Using it throws `invalid_argument`.
  Pool() = default;
  explicit Pool(std::shared_ptr<detail::PoolHandle> pool) : handle_(std::move(pool)) {}
  /// False for an empty handle.
  explicit operator bool() const noexcept { return handle_ != nullptr; }

  /// As Actor::call(), on the least busy actor. While none is free, calls wait in order, and can be
  /// cancelled. None runs twice: one whose actor is lost ends with `outcome_unknown`.
  template <auto Method, class... Args>
  Future<detail::MethodResult<Method>> call(Args&&... args) const {
    if constexpr (detail::check_call<T, Method, Args...>()) {
      detail::PoolHandle& pool = detail::use(handle_, "Pool");
      return Future<detail::MethodResult<Method>>(
          detail::call_pool(pool, detail::id_of<Method>(),
                            detail::encode_arguments(detail::MethodParameters<Method>{},
                                                     std::forward<Args>(args)...)));
    } else {
      detail::refused();
    }
  }

  /// The same pool, for calls that carry `key`, as in `pool.for_key(camera).call<&T::see>(frame)`.
  /// A key's calls reach one actor, for as long as that lasts, and run one at a time and in order.
  [[nodiscard]] Pool for_key(std::string_view key) const {
    detail::use(handle_, "Pool");
    return Pool(detail::with_key(handle_, key));
  }
  /// A number stands for its digits.
  [[nodiscard]] Pool for_key(std::integral auto key) const { return for_key(std::to_string(key)); }

  /// The live nodes on which it has actors or a problem, by name.
  [[nodiscard]] std::vector<PoolNode> nodes() const {
    return detail::nodes_of(detail::use(handle_, "Pool"));
  }

  /// Ends its actors at once. Unfinished calls end with an Error.
  void kill() const { detail::kill_pool(detail::use(handle_, "Pool")); }

 private:
  std::shared_ptr<detail::PoolHandle> handle_;
};

}  // namespace tuned
