#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <tuned/actor.hpp>
#include <tuned/channel.hpp>
#include <tuned/detail/bridge.hpp>
#include <tuned/detail/handles.hpp>
#include <tuned/detail/tasks.hpp>
#include <tuned/env.hpp>
#include <tuned/future.hpp>
#include <tuned/placement.hpp>
#include <tuned/pool.hpp>
#include <tuned/ref.hpp>
#include <tuned/resources.hpp>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

namespace tuned {

struct TaskOptions {
  Resources resources{};
  Placement placement{};
  Env env{};
  int max_retries = 0;  ///< How often it runs again after its process is lost.
};

struct NodeInfo {
  std::string id, name, address;
  bool alive = false;
  Resources total, available;
  Variables labels;
  std::string fault{};  ///< Why a live node gets no work for now, such as a full disk. Or empty.
  std::string admin_only{};  ///< Why it runs only the admin's work. Empty where it runs anyone's.
};

struct ActorInfo {
  std::string id, name, type, node_id;
  bool alive = false;
  int restarts = 0;  ///< So far.
  bool detached = false;
  std::string user{};
  int pid = 0;  ///< Of its process on its node, while it is alive.
};

struct GroupInfo {
  std::string id, name, scope;
  bool ready = false;                   ///< Whether every bundle is reserved.
  std::vector<std::string> node_ids{};  ///< One for each bundle, once they are placed.
  std::string user{};
};

/// A connection, from connect(). Cheap to copy, and safe to use from any thread.
class Cluster {
 public:
  /// An empty connection, to be assigned to. Using it throws `invalid_argument`.
  Cluster() = default;
  explicit Cluster(std::shared_ptr<const detail::Context> context) : context_(std::move(context)) {}

  /// Constructs a `T` from `args` in a new process. The actor can be called at once: calls wait
  /// until it has started. The value of a Ref among `args` lives as long as the actor.
  template <class T, class... Args>
  [[gnu::visibility("hidden")]] Actor<T> spawn(const ActorOptions& options, Args&&... args) const;

  /// Keeps actors that are constructed from `args` on every node, as many as `options` say. All get
  /// the environment as it is now, even on a node that joins later.
  template <class T, class... Args>
  [[nodiscard, gnu::visibility("hidden")]] Pool<T> spawn_pool(const PoolOptions& options,
                                                              Args&&... args) const;

  /// Throws `not_found`, or `invalid_argument` where that actor lacks one of `T`'s methods.
  template <class T>
  [[nodiscard]] Actor<T> find(std::string_view name) const;

  /// Runs a function, or a lambda without captures, in another process. Arguments are converted to
  /// the parameters' types and copied before this returns. A parameter that is a pointer or a
  /// non-const reference does not compile, nor does a result that is a pointer or a view.
  template <class F, class... Args>
  [[gnu::visibility("hidden")]] Future<detail::Result<F, Args...>> submit(
      const TaskOptions& options, F function, Args&&... args) const;

  /// Stores a copy of `value`, so that it is sent once to each node and not with every call.
  template <class T>
  [[nodiscard]] Ref<std::decay_t<const T>> put(const T& value) const;

  /// Makes a queue that holds up to `capacity` values, in a process of its own that takes no CPU.
  template <class T>
  [[nodiscard]] Channel<T> channel(std::ptrdiff_t capacity) const;

  /// Asks for the bundles; PlacementGroup::ready() says when they are reserved.
  [[nodiscard]] PlacementGroup reserve(const GroupOptions& options) const;

  /// The same connection, with names resolved in `name`. `defaults` apply to all that the returned
  /// value starts, and to what that starts in turn.
  [[nodiscard]] Cluster in_namespace(std::string name, Env defaults = {}) const;

  [[nodiscard]] std::vector<NodeInfo> nodes() const;
  /// For each live node's id, those of `names` that it declares or that describe its host. The
  /// admin also gets any other that it has and does not hide.
  [[nodiscard]] std::map<std::string, Variables> node_env(
      const std::vector<std::string>& names) const;
  /// In an actor, a task or a trial: which layer gave each variable that its process started with.
  /// Elsewhere it throws `invalid_argument`.
  [[nodiscard]] std::map<std::string, EnvLayer> env_layers() const;
  [[nodiscard]] std::vector<ActorInfo> actors() const;  ///< The caller's user's only.
  [[nodiscard]] std::vector<GroupInfo> groups() const;  ///< Those not yet removed; likewise.

 private:
  friend detail::Access;

  [[nodiscard]] const detail::Context& context() const { return detail::use(context_, "Cluster"); }

  std::shared_ptr<const detail::Context> context_;
};

/// The cluster that this process already belongs to; else the one whose ticket TUNED_CLUSTER
/// names; else a private one on this machine, which ends with the program.
[[nodiscard]] Cluster connect();
/// The cluster of that ticket file.
[[nodiscard]] Cluster connect(const std::filesystem::path& ticket);

// The rest of this file defines the templates above.

template <class T, class... Args>
Actor<T> Cluster::spawn(const ActorOptions& options, Args&&... args) const {
  if constexpr (detail::check_spawn<T, Args...>()) {
    if (options.durable && !detail::Savable<T>) detail::throw_unsavable(typeid(T).name());
    using Parameters = detail::ConstructorParameters<T, Args...>;
    return Actor<T>(detail::spawn_actor(
        context(), options, typeid(T).name(), detail::names_of(typename T::Methods{}),
        &detail::actor_entry<T, Parameters>,
        detail::encode_arguments(Parameters{}, std::forward<Args>(args)...)));
  } else {
    detail::refused();
  }
}

template <class T, class... Args>
Pool<T> Cluster::spawn_pool(const PoolOptions& options, Args&&... args) const {
  if constexpr (detail::check_spawn<T, Args...>()) {
    using Parameters = detail::ConstructorParameters<T, Args...>;
    return Pool<T>(detail::spawn_pool(
        context(), options, typeid(T).name(), detail::names_of(typename T::Methods{}),
        &detail::actor_entry<T, Parameters>,
        detail::encode_arguments(Parameters{}, std::forward<Args>(args)...)));
  } else {
    detail::refused();
  }
}

template <class T>
Actor<T> Cluster::find(std::string_view name) const {
  if constexpr (detail::check_actor<T>()) {
    return Actor<T>(detail::find_actor(context(), name, typeid(T).name(),
                                       detail::names_of(typename T::Methods{})));
  } else {
    detail::refused();
  }
}

template <class F, class... Args>
Future<detail::Result<F, Args...>> Cluster::submit(const TaskOptions& options, F function,
                                                   Args&&... args) const {
  if constexpr (detail::check_task<F, Args...>()) {
    using Parameters = typename decltype(detail::plan_task<F, Args...>())::Parameters;
    return Future<detail::Result<F, Args...>>(detail::submit_task(
        context(), options, &detail::task_entry<F, Parameters>, detail::target_of(function),
        detail::encode_arguments(Parameters{}, std::forward<Args>(args)...)));
  } else {
    detail::refused();
  }
}

template <class T>
Channel<T> Cluster::channel(std::ptrdiff_t capacity) const {
  if constexpr (detail::check_travels<T>()) {
    return Channel<T>(detail::make_channel(context(), typeid(Channel<T>).name(), capacity));
  } else {
    detail::refused();
  }
}

template <class T>
Ref<std::decay_t<const T>> Cluster::put(const T& value) const {
  if constexpr (detail::check_travels<std::decay_t<const T>>()) {
    return Ref<T>(detail::put_object(context(), detail::Encoder<T>{value}));
  } else {
    detail::refused();
  }
}

}  // namespace tuned
