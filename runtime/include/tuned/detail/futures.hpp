// Futures as arguments, and what follows a future in its caller.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <tuned/detail/parameters.hpp>
#include <type_traits>
#include <utility>

namespace tuned::detail {

template <class T>
struct FutureTraits {
  using Value = T;
};
template <class T>
struct FutureTraits<Future<T>> {
  using Value = T;
};
/// `T` for a `Future<T>`, and any other type as it is.
template <class Arg>
using Awaited = typename FutureTraits<std::remove_cvref_t<Arg>>::Value;

/// A future that has a value.
template <class Arg>
concept IsInput = is_future<std::remove_cvref_t<Arg>> && !std::is_void_v<Awaited<Arg>>;

template <class Arg, class Parameter>
concept Feeds = IsInput<Arg> && (Fits<Awaited<Arg>, Parameter> ||
                                 std::same_as<Ref<Awaited<Arg>>, std::remove_cvref_t<Parameter>>);

template <class T>
inline constexpr bool has_future = is_future<T>;
template <template <class...> class Container, class... Parts>
inline constexpr bool has_future<Container<Parts...>> =
    is_future<Container<Parts...>> ||
    std::disjunction_v<std::bool_constant<has_future<std::remove_cv_t<Parts>>>...>;
template <template <class, std::size_t> class Array, class Element, std::size_t size>
inline constexpr bool has_future<Array<Element, size>> = has_future<std::remove_cv_t<Element>>;

/// A type that travels, such as an actor's handle, only names the future among its parameters.
template <class Arg>
concept HidesFuture = has_future<Arg> && !IsInput<Arg> && !Travels<Arg>;

template <class Arg>
constexpr void explain_input() {
  static_assert(!std::is_same_v<Arg, Future<void>>,
                "tuned: a Future<void> has no value, so it cannot be an argument. Return a value "
                "from its work, or start the next work in its then().");
  static_assert(is_future<Arg>,
                "tuned: a future inside a container cannot be an argument. Pass each future as an "
                "argument of its own, as in a tree of tasks; or pass get_all() of them.");
}

/// False, with a compile error, for a future that can never be an argument.
template <class Arg>
consteval bool check_input() {
  if constexpr (HidesFuture<std::remove_cvref_t<Arg>>) {
    explain_input<std::remove_cvref_t<Arg>>();
    return false;
  } else {
    return true;
  }
}

template <class From, class To>
std::string convert_number(std::string_view result) {
  StringSink sink;
  detail::encode(sink, static_cast<To>(detail::decode<From>(result, nullptr)));
  return sink.take();
}

/// The Step that converts a result to what a parameter stores.
template <class T, class Parameter>
struct Conversion {
  std::shared_ptr<Outcome> operator()(Sink& result) const {
    using Value = std::remove_cvref_t<Parameter>;
    Writer writer(result);
    const auto write = [&writer]<class Given>(Given&& given) {
      if constexpr (std::is_arithmetic_v<Value>) {
        writer(static_cast<Value>(given));
      } else if constexpr (Converts<Given, Parameter>) {
        SlotFor<Parameter>::write(writer, std::forward<Given>(given));
      } else {
        SlotFor<Parameter>::write(writer, std::as_const(given));
      }
    };
    T value = input.get();
    if constexpr (IsRef<T> && !Converts<T, Parameter>) {
      write(value.get());
    } else {
      write(std::move(value));
    }
    return nullptr;
  }

  Future<T> input;
};

/// Leaves a gap among the arguments, which the library fills once the future has ended.
template <class Parameter, class T>
void write_input(Writer& writer, const Future<T>& future) {
  using Value = std::remove_cvref_t<Parameter>;
  use(Access::of(future), "Future");
  Input input{.offset = writer.bytes_written(), .outcome = Access::of(future)};
  if constexpr (Plain<T> && Plain<Value>) {
    input.convert = &convert_number<T, Value>;
  } else if constexpr (std::same_as<Value, Ref<T>>) {
    input.form = Input::Form::handle;
  } else if constexpr (StandsFor<T, Parameter>) {
    input.form = Input::Form::target;
  } else if constexpr (!std::same_as<T, typename SlotFor<Parameter>::Stored>) {
    input.outcome = continue_after(input.outcome, Conversion<T, Parameter>{future});
  }
  add_input(writer.sink(), std::move(input));
}

template <class T, class F>
struct Continued : std::invoke_result<F, T> {};
template <class F>
struct Continued<void, F> : std::invoke_result<F> {};

template <class T, class F>
concept Continues = requires { typename Continued<T, F>::type; };

template <class T, class F>
constexpr void explain_continuation() {
  static_assert(is_allowed<F>,
                "tuned: then() needs a function that takes the future's value, or nothing for a "
                "Future<void>.");
}

/// The Step of Future::then().
template <class T, class F>
struct Then {
  using Returned = std::remove_cvref_t<typename Continued<T, F>::type>;

  std::shared_ptr<Outcome> operator()([[maybe_unused]] Sink& result) const {
    const auto finish = [&]<class... Value>(Value&&... value) -> std::shared_ptr<Outcome> {
      if constexpr (is_future<Returned>) {
        const Returned next = std::invoke(std::move(*function), std::forward<Value>(value)...);
        use(Access::of(next), "Future");
        return Access::of(next);
      } else if constexpr (std::is_void_v<Returned>) {
        std::invoke(std::move(*function), std::forward<Value>(value)...);
        return nullptr;
      } else {
        detail::encode(result, std::invoke(std::move(*function), std::forward<Value>(value)...));
        return nullptr;
      }
    };
    if constexpr (std::is_void_v<T>) {
      input.get();
      return finish();
    } else {
      return finish(input.get());
    }
  }

  Future<T> input;
  std::shared_ptr<F> function;  ///< Shared, since a Step can be copied and it may not.
};

template <class T>
struct Awaiter {
  [[nodiscard]] bool await_ready() const { return future.ready(); }
  template <class Coroutine>
  void await_suspend(Coroutine coroutine) const {
    resume_after(Access::of(future), coroutine);
  }
  T await_resume() const { return future.get(); }

  Future<T> future;
};

}  // namespace tuned::detail
