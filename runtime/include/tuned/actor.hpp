#pragma once

#include <memory>
#include <string>
#include <tuned/detail/actors.hpp>
#include <tuned/detail/bridge.hpp>
#include <tuned/detail/handles.hpp>
#include <tuned/env.hpp>
#include <tuned/future.hpp>
#include <tuned/placement.hpp>
#include <tuned/resources.hpp>
#include <utility>

namespace tuned {

struct ActorOptions {
  std::string name{};     ///< Unique in its namespace.
  Resources resources{};  ///< Held for the actor's whole life.
  Placement placement{};
  Env env{};
  int max_restarts = 0;     ///< How often it is constructed anew after its process is lost.
  int max_concurrency = 1;  ///< Above 1, methods run on that many threads, in no fixed order.
  bool detached = false;    ///< Outlives the program that made it. Needs a name.
  /// The state that an answered call left outlives the actor's process, its node and the head. The
  /// class needs `serialize`. With `max_restarts` at 0, it restarts without limit.
  bool durable = false;
};

/// The methods that others may call. A class becomes an actor by listing them:
///
///     struct Counter {
///       int add(int amount) { return total += amount; }
///       int total = 0;
///       using Methods = tuned::Methods<&Counter::add>;
///     };
template <auto... Members>
struct Methods {};

/// A handle to an object of class `T` in a process of its own, from Cluster::spawn() or find().
/// Cheap to copy, and safe to use from any thread. It can be an argument, a result or part of one.
///
/// An actor ends with kill() or with the scope that made it. One that has no name also ends once
/// its last handle, in any process, is gone and its calls are done.
template <class T>
class Actor {
 public:
  /// An empty handle. It can travel, but using it throws `invalid_argument`.
  Actor() = default;
  explicit Actor(std::shared_ptr<detail::ActorHandle> actor) : handle_(std::move(actor)) {}
  /// False for an empty handle.
  explicit operator bool() const noexcept { return handle_ != nullptr; }

  /// Starts a call, as in `counter.call<&Counter::add>(5)`. Calls from one thread run in order.
  /// Arguments are converted to the parameters' types and copied before this returns. An unlisted
  /// method or a wrong argument does not compile. If the method throws, the future ends with
  /// `failed`, and the actor lives on. Pass nothing for a std::stop_token: Future::cancel() sets
  /// it.
  template <auto Method, class... Args>
  Future<detail::MethodResult<Method>> call(Args&&... args) const {
    if constexpr (detail::check_call<T, Method, Args...>()) {
      detail::ActorHandle& actor = detail::use(handle_, "Actor");
      return Future<detail::MethodResult<Method>>(detail::call_actor(
          actor, detail::id_of<Method>(),
          detail::encode_arguments(detail::MethodParameters<Method>{}, std::forward<Args>(args)...),
          detail::this_build(), &detail::method_shape<Method>));
    } else {
      detail::refused();
    }
  }

  /// Ends the actor's process at once, with no restart. Unfinished calls end with an Error.
  void kill() const { detail::kill_actor(detail::use(handle_, "Actor")); }

 private:
  friend detail::Access;

  std::shared_ptr<detail::ActorHandle> handle_;
};

}  // namespace tuned
