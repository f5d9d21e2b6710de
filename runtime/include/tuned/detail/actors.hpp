// From a class and its Methods to the code that a worker runs.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>
#include <tuned/detail/arguments.hpp>
#include <tuned/detail/state.hpp>
#include <tuned/detail/stop_tokens.hpp>
#include <type_traits>
#include <typeinfo>
#include <utility>

namespace tuned {
template <auto... Members>
struct Methods;
}  // namespace tuned

namespace tuned::detail {

template <class T>
inline constexpr bool is_method_list = false;
template <auto... Members>
inline constexpr bool is_method_list<Methods<Members...>> = true;

template <class T>
concept ActorClass = is_method_list<typename T::Methods>;

template <auto Member>
concept MemberFunction =
    std::is_member_function_pointer_v<decltype(Member)> && HasSignature<decltype(Member)>;

template <class T, class Function, class Class>
consteval bool is_member_of(Function Class::*) {
  return std::is_convertible_v<T*, Class*>;
}

template <auto Member, class T>
concept MethodOf = MemberFunction<Member> && is_member_of<T>(Member);

template <auto Member>
struct MethodResultOf {
  using Type = Unknown;
};
template <auto Member>
  requires MemberFunction<Member>
struct MethodResultOf<Member> {
  using Type = typename SignatureOf<decltype(Member)>::Result;
};
template <auto Member>
using MethodResult = typename MethodResultOf<Member>::Type;

template <auto Member>
using DeclaredParameters = typename SignatureOf<decltype(Member)>::Parameters;
/// Those for which the caller passes arguments.
template <auto Member>
using MethodParameters = WithoutStopToken<DeclaredParameters<Member>>;

template <class T, auto Member, class... Parameters>
consteval bool is_const_method(List<Parameters...> /*parameters*/) {
  return std::is_invocable_v<decltype(Member), const T, Parameters...>;
}

template <auto Member, auto... Listed>
consteval bool is_listed(Methods<Listed...> /*methods*/) {
  return (std::is_same_v<Methods<Member>, Methods<Listed>> || ...);
}

template <class T>
constexpr void explain_class() {
  static_assert(is_allowed<T>,
                "tuned: an actor's class must list the methods that others may call. Add a public "
                "`using Methods = tuned::Methods<&MyClass::first, &MyClass::second>;` after them.");
}

template <class T, auto Member, bool listed>
constexpr void explain_method() {
  static_assert(listed,
                "tuned: this method is not listed in the actor's Methods. Add it to `using Methods "
                "= tuned::Methods<...>;` in the class.");
  static_assert(!listed || is_allowed<T>,
                "tuned: Methods may list only non-static member functions of the class and of its "
                "public bases. Remove this entry, or wrap it in such a function.");
}

template <class T, auto Member>
consteval bool check_method() {
  if constexpr (!MethodOf<Member, T>) {
    explain_method<T, Member, true>();
    return false;
  } else {
    return check_signature<MethodResult<Member>>(MethodParameters<Member>{});
  }
}

template <class T>
consteval bool check_actor() {
  if constexpr (!ActorClass<T>) {
    explain_class<T>();
    return false;
  } else {
    return []<auto... Members>(Methods<Members...>) {
      return (check_method<T, Members>() && ...);
    }(typename T::Methods{});
  }
}

template <class T, auto Member, class... Args>
consteval bool check_call() {
  if constexpr (!ActorClass<T>) {
    explain_class<T>();
    return false;
  } else if constexpr (!is_listed<Member>(typename T::Methods{})) {
    explain_method<T, Member, false>();
    return false;
  } else if constexpr (!check_method<T, Member>() || !(check_input<Args>() && ...)) {
    return false;
  } else {
    return check_arguments<Args...>(MethodParameters<Member>{});
  }
}

template <class T>
struct Constructor {
  template <class... Parameters>
  static constexpr bool accepts = std::is_constructible_v<T, Parameters...>;
};

template <class T, class... Args>
using ConstructorParameters = decltype(infer<Constructor<T>>(List<>{}, List<Owned<Args>...>{}));

template <class T, class... Args>
consteval bool check_spawn() {
  if constexpr (!check_actor<T>() || !(check_input<Args>() && ...)) {
    return false;
  } else if constexpr (!std::same_as<ConstructorParameters<T, Args...>, NoFit>) {
    return check_signature<void>(ConstructorParameters<T, Args...>{});
  } else if constexpr (std::is_constructible_v<T, Unwrapped<Owned<Args>>&...>) {
    explain_output<T&>();
    return false;
  } else {
    explain_no_fit<T, Args...>();
    return false;
  }
}

template <auto Member>
MethodName name_of() {
  return {typeid(Methods<Member>).name(), typeid(Member).name()};
}

template <auto... Members>
std::array<MethodName, sizeof...(Members)> names_of(Methods<Members...> /*methods*/) {
  return {name_of<Members>()...};
}

// These are hidden so that, with two versions of a module loaded, each has its own.

template <auto Member>
[[gnu::visibility("hidden")]] std::uint64_t id_of() {
  static const std::uint64_t id = method_id(name_of<Member>());
  return id;
}

template <class Result, class... Parameters>
[[gnu::visibility("hidden")]] std::uint64_t shape_of(List<Parameters...> /*parameters*/) {
  static const std::uint64_t id =
      shape_id(shape_of_all(List<typename SlotFor<Parameters>::Stored..., Result>{}));
  return id;
}

template <auto Member>
[[gnu::visibility("hidden")]] std::uint64_t method_shape() {
  return shape_of<MethodResult<Member>>(MethodParameters<Member>{});
}

[[gnu::visibility("hidden")]] inline std::uint64_t this_build() {
  static const std::uint64_t id = build_id(&id);
  return id;
}

template <class T, auto Member>
[[gnu::visibility("hidden")]] void method_entry(void* self, std::string_view arguments,
                                                Sink& result) {
  T& actor = *static_cast<T*>(self);
  const auto call = [&actor]<class... Values>(Values&&... values) -> decltype(auto) {
    if constexpr (std::is_invocable_v<decltype(Member), T&, Values...>) {
      return std::invoke(Member, actor, std::forward<Values>(values)...);
    } else {
      return std::invoke(Member, std::move(actor), std::forward<Values>(values)...);
    }
  };
  run_call<MethodParameters<Member>>(add_stop_token<DeclaredParameters<Member>>(call), arguments,
                                     result);
}

template <class T, auto... Members>
[[gnu::visibility("hidden")]] std::vector<Method> methods_of(Methods<Members...> /*methods*/) {
  return {Method{name_of<Members>(), &method_entry<T, Members>, &method_shape<Members>,
                 is_const_method<T, Members>(DeclaredParameters<Members>{}),
                 has_stop_token<DeclaredParameters<Members>>}...};
}

template <class T, class Parameters>
[[gnu::visibility("hidden")]] ActorInstance actor_entry(std::string_view arguments) {
  Received<Parameters> received(arguments);
  std::unique_ptr<T> actor = received.pass_to([]<class... Values>(Values&&... values) {
    return std::make_unique<T>(std::forward<Values>(values)...);
  });
  // The actor may keep a reference to the value of a Ref, so those live as long as it does.
  const auto destroy = [objects = received.objects()](T* self) { std::default_delete<T>()(self); };
  return {std::shared_ptr<T>(actor.release(), destroy), methods_of<T>(typename T::Methods{}),
          state_entries<T>()};
}

}  // namespace tuned::detail
