// What the public templates need from the library. Nothing here is for users.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

namespace tuned {
struct ActorOptions;
struct TaskOptions;
}  // namespace tuned

namespace tuned::detail {

class Connection;    ///< This process's membership of one cluster.
struct Context;      ///< What a Cluster is: a connection, a scope and a namespace.
class Outcome;       ///< What a Future waits for.
class ActorHandle;   ///< What an Actor is.
class ObjectHandle;  ///< What a Ref is.
class GroupHandle;   ///< What a PlacementGroup is.
class Hold;          ///< Keeps an object, an actor or a group from being freed.
struct Inputs;       ///< The futures and the large objects among a call's arguments.

using Holds = std::vector<std::shared_ptr<const Hold>>;

/// Values as bytes, with what keeps the handles in those bytes good.
struct Encoded {
  operator std::string_view() const { return bytes; }  // NOLINT(*-explicit-*)

  std::string bytes;
  Holds holds{};
  std::shared_ptr<Inputs> inputs{};  ///< Null where there are none.
};

/// Takes the bytes of values as they are encoded.
class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;
  virtual void write(const void* data, std::size_t size) = 0;
  /// For the handles among those bytes.
  [[nodiscard]] Holds& holds() { return holds_; }
  [[nodiscard]] std::shared_ptr<Inputs>& inputs() { return inputs_; }

 private:
  Holds holds_;
  std::shared_ptr<Inputs> inputs_;
};

class StringSink final : public Sink {
 public:
  void write(const void* data, std::size_t size) override {
    bytes_.append(static_cast<const char*>(data), size);
  }
  [[nodiscard]] std::string take() { return std::move(bytes_); }
  [[nodiscard]] Encoded take_all() { return {take(), std::move(holds()), std::move(inputs())}; }

 private:
  std::string bytes_;
};

// Code that a worker runs. A caller names it by its address, so nothing is registered.

using AnyFunction = void (*)();
/// `target` is the user's function, or null for a lambda, whose type is enough.
using TaskEntry = void (*)(AnyFunction target, std::string_view arguments, Sink& result);
using MethodEntry = void (*)(void* self, std::string_view arguments, Sink& result);

struct MethodName {
  const char* member;  ///< typeid(Methods<M>).name(): the class, the name and the parameters.
  const char* type;    ///< typeid(M).name(), which adds the result.
};

/// Equal in two builds where a method's arguments and result are encoded alike. Never 0.
using ShapeFunction = std::uint64_t (*)();

struct Method {
  MethodName name;
  MethodEntry entry;
  ShapeFunction shape;
  bool is_const = false;
  bool takes_stop_token = false;
};

/// For a durable actor. Null where its class cannot be saved.
struct StateEntries {
  void (*save)(void* self, Sink& state) = nullptr;
  void (*load)(void* self, std::string_view state) = nullptr;
};

struct ActorInstance {
  std::shared_ptr<void> self;
  std::vector<Method> methods;
  StateEntries state{};
};
using ActorEntry = ActorInstance (*)(std::string_view arguments);

/// The same in every program with the same declaration.
[[nodiscard]] std::uint64_t method_id(const MethodName& name);
[[nodiscard]] std::uint64_t shape_id(std::string_view shape);
/// Stands for the build of the program or library that holds `address`. 0 where that is unknown.
[[nodiscard]] std::uint64_t build_id(const void* address);
/// That of the call which this thread is running.
[[nodiscard]] std::stop_token stop_token_of_call();
/// Says that a durable actor cannot save the type with that typeid name.
[[noreturn]] void throw_unsavable(const char* type);

// Starting work. `type` is typeid(T).name().

[[nodiscard]] std::shared_ptr<Outcome> submit_task(const Context& context,
                                                   const TaskOptions& options, TaskEntry entry,
                                                   AnyFunction target, Encoded arguments);
[[nodiscard]] std::shared_ptr<ActorHandle> spawn_actor(const Context& context,
                                                       const ActorOptions& options,
                                                       const char* type,
                                                       std::span<const MethodName> methods,
                                                       ActorEntry entry, Encoded arguments);
[[nodiscard]] std::shared_ptr<ActorHandle> find_actor(const Context& context, std::string_view name,
                                                      const char* type,
                                                      std::span<const MethodName> methods);
/// Where `build` is not the actor's, the actor compares `shape` with its own.
[[nodiscard]] std::shared_ptr<Outcome> call_actor(ActorHandle& actor, std::uint64_t method,
                                                  Encoded arguments, std::uint64_t build,
                                                  ShapeFunction shape);
void kill_actor(ActorHandle& actor);

// Outcomes.

using Limit = std::optional<std::chrono::nanoseconds>;
/// The encoded result, which lives as long as `outcome`. Throws its Error, or `timed_out`.
std::string_view await(Outcome& outcome, Limit limit);
/// The index of the first that has ended, with a value or an error. Throws `timed_out`.
[[nodiscard]] std::size_t await_any(std::span<Outcome* const> outcomes, Limit limit);
/// Returns once all have ended, with values or errors. Throws `timed_out`.
void await_all(std::span<Outcome* const> outcomes, Limit limit);
[[nodiscard]] bool has_ended(const Outcome& outcome);
/// As Future::cancel().
bool cancel(Outcome& outcome);
/// The connection that handles inside the result belong to.
[[nodiscard]] Connection* connection_of(const Outcome& outcome);

// Work that follows other work.

/// Writes a continuation's result, or returns the outcome that stands for it.
using Step = std::function<std::shared_ptr<Outcome>(Sink& result)>;
/// Runs `step` on a thread of the library once `input` has ended, with a value or an error.
[[nodiscard]] std::shared_ptr<Outcome> continue_after(std::shared_ptr<Outcome> input, Step step);
/// The same for a coroutine, whose calls to actors stay behind those that it has made so far.
void resume_after(std::shared_ptr<Outcome> input, std::function<void()> resume);

/// A future among a call's arguments.
struct Input {
  enum class Form {
    value,   ///< The parameter gets the result.
    handle,  ///< The parameter gets a Ref to the result.
    target,  ///< The result is a Ref, and the parameter gets its value.
  };

  std::size_t offset = 0;  ///< Where it belongs among the bytes of the other arguments.
  std::shared_ptr<Outcome> outcome;
  Form form = Form::value;
  /// For a number: gives its bytes as the parameter's type. It runs none of the user's code.
  std::string (*convert)(std::string_view result) = nullptr;
};
void add_input(Sink& arguments, Input input);
/// Notes where the object is, so that a task can run near it.
void add_input(Sink& arguments, ObjectHandle& object);
/// In the worker, before the function runs, so that the caller learns if the object is lost.
void fetch_argument(ObjectHandle& object);

// Objects.

[[nodiscard]] std::shared_ptr<ObjectHandle> put_object(const Context& context,
                                                       const std::function<void(Sink&)>& encode);
/// The encoded value, 16-byte aligned and mapped where possible. It lives as long as `object`.
[[nodiscard]] std::string_view object_bytes(ObjectHandle& object);
/// The decoded value. `decode` runs once for all threads, and again only after it threw.
[[nodiscard]] const void* object_value(ObjectHandle& object,
                                       std::shared_ptr<const void> (*decode)(std::string_view,
                                                                             Connection*));

// Handles inside values. The bytes of one stay good while it lives, or what hold_handle() has
// added. A null connection stands for the cluster that this process belongs to.

[[nodiscard]] std::string export_handle(ActorHandle& actor);
[[nodiscard]] std::string export_handle(ObjectHandle& object);
[[nodiscard]] std::string export_handle(GroupHandle& group);
void hold_handle(ActorHandle& actor, Holds& holds);
void hold_handle(ObjectHandle& object, Holds& holds);
void hold_handle(GroupHandle& group, Holds& holds);
[[nodiscard]] std::shared_ptr<ActorHandle> import_actor(Connection*, std::string_view bytes);
[[nodiscard]] std::shared_ptr<ObjectHandle> import_object(Connection*, std::string_view bytes);
[[nodiscard]] std::shared_ptr<GroupHandle> import_group(Connection*, std::string_view bytes);

}  // namespace tuned::detail
