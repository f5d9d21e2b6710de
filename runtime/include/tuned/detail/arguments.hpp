// All the arguments of one call: checked and encoded by the caller, decoded by the worker.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <tuned/detail/futures.hpp>
#include <tuned/detail/parameters.hpp>
#include <tuple>
#include <type_traits>
#include <utility>

namespace tuned::detail {

/// The parameters of a callee that cannot take the arguments.
struct NoFit {};

/// The result of a call that has already been refused. It converts to anything, so that what the
/// caller does with it adds no error.
struct Unknown {
  template <class T>
  operator T() const;
};
template <>
struct Codec<Unknown> : Codec<std::monostate> {
  static void read(Reader& /*reader*/, Unknown /*value*/) {}
};

template <class R, class... P>
struct Signature {
  using Result = std::remove_cvref_t<R>;
  using Parameters = List<P...>;
};

// For `decltype` only. Each matches the noexcept form too.
template <class R, class... P>
Signature<R, P...> signature_of(R (*)(P...));
template <class R, class C, class... P>
Signature<R, P...> signature_of(R (C::*)(P...));
template <class R, class C, class... P>
Signature<R, P...> signature_of(R (C::*)(P...) &);
template <class R, class C, class... P>
Signature<R, P...> signature_of(R (C::*)(P...) &&);
template <class R, class C, class... P>
Signature<R, P...> signature_of(R (C::*)(P...) const);
template <class R, class C, class... P>
Signature<R, P...> signature_of(R (C::*)(P...) const&);
template <class R, class C, class... P>
Signature<R, P...> signature_of(R (C::*)(P...) const&&);

template <class Pointer>
concept HasSignature = requires(Pointer pointer) { detail::signature_of(pointer); };
template <class Pointer>
using SignatureOf = decltype(detail::signature_of(std::declval<Pointer>()));

template <class Result, class... Parameters>
consteval bool check_signature(List<Parameters...> /*parameters*/) {
  if constexpr (!(check_parameter<Parameters>() && ...)) {
    return false;
  } else if constexpr (std::is_void_v<Result>) {
    return true;
  } else {
    return check_travels<Result>();
  }
}

template <class Parameters, class Args, bool count_fits, bool types_fit>
constexpr void explain_arguments() {
  static_assert(count_fits,
                "tuned: wrong number of arguments. Pass one for each parameter; only a lambda's or "
                "a constructor's default arguments can be left out.");
  static_assert(types_fit,
                "tuned: an argument has the wrong type. Each must convert to its parameter's type, "
                "or be a tuned::Ref or a tuned::Future of a value that does.");
}

template <class... Args, class... Parameters>
consteval bool check_arguments(List<Parameters...> /*parameters*/) {
  if constexpr (sizeof...(Args) != sizeof...(Parameters)) {
    explain_arguments<List<Parameters...>, List<Args...>, false, true>();
    return false;
  } else if constexpr (!((Fits<Args, Parameters> || Feeds<Args, Parameters>)&&...)) {
    explain_arguments<List<Parameters...>, List<Args...>, true, false>();
    return false;
  } else {
    return true;
  }
}

// A constructor or a generic lambda does not show its parameters, so they are inferred from the
// arguments. `Callee::accepts<Parameters...>` says whether a guess will do.

template <class Arg>
struct Owner {
  using Type = Arg;
};
template <class Arg>
  requires std::same_as<Arg, const char*> || std::same_as<Arg, char*>
struct Owner<Arg> {
  using Type = std::string;
};
template <class E, std::size_t Extent>
struct Owner<std::span<E, Extent>> {
  using Type = std::span<const E, Extent>;
};
/// The type as which an argument travels when no parameter says otherwise.
template <class Arg>
using Owned = typename Owner<std::decay_t<Arg>>::Type;

template <class Callee, class... Chosen>
consteval auto infer(List<Chosen...> chosen, List<> /*rest*/) {
  if constexpr (Callee::template accepts<Chosen...>) {
    return chosen;
  } else {
    return NoFit{};
  }
}

/// The parameters as which an argument may arrive, the likeliest first.
template <class Arg>
consteval auto guesses_for() {
  if constexpr (IsInput<Arg>) {
    return List<const Unwrapped<Awaited<Arg>>&, Awaited<Arg>, Ref<Awaited<Arg>>>{};
  } else if constexpr (IsRef<Arg>) {
    return List<const Unwrapped<Arg>&, Arg>{};
  } else {
    return List<Arg>{};
  }
}

template <class Callee, class... Chosen, class Next, class... Rest>
consteval auto infer(List<Chosen...> chosen, List<Next, Rest...> rest);

template <class Callee, class... Chosen, class Guess, class... Others, class Rest>
consteval auto try_guesses(List<Chosen...> /*chosen*/, List<Guess, Others...> /*guesses*/,
                           Rest /*rest*/) {
  using Found = decltype(infer<Callee>(List<Chosen..., Guess>{}, Rest{}));
  if constexpr (std::same_as<Found, NoFit> && sizeof...(Others) > 0) {
    return try_guesses<Callee>(List<Chosen...>{}, List<Others...>{}, Rest{});
  } else {
    return Found{};
  }
}

template <class Callee, class... Chosen, class Next, class... Rest>
consteval auto infer(List<Chosen...> /*chosen*/, List<Next, Rest...> /*rest*/) {
  return try_guesses<Callee>(List<Chosen...>{}, guesses_for<Next>(), List<Rest...>{});
}

template <class Callee, class... Args>
constexpr void explain_no_fit() {
  static_assert(is_allowed<Callee>,
                "tuned: the constructor or lambda does not take these arguments. Check their "
                "number and types: a string literal arrives as a std::string, a tuned::Ref as its "
                "value or else as itself, and a tuned::Future as its value or else as a Ref.");
}

template <class Parameter, class Arg>
void write_argument_or_input(Writer& writer, Arg&& argument) {
  if constexpr (IsInput<Arg>) {
    write_input<Parameter>(writer, argument);
  } else {
    write_argument<Parameter>(writer, std::forward<Arg>(argument));
  }
}

template <class... Parameters, class... Args>
Encoded encode_arguments(List<Parameters...> /*parameters*/, Args&&... arguments) {
  if constexpr (sizeof...(Parameters) == 0) {
    return {};
  } else {
    StringSink sink;
    Writer writer(sink);
    (write_argument_or_input<Parameters>(writer, std::forward<Args>(arguments)), ...);
    return sink.take_all();
  }
}

/// The arguments of one call, in the worker.
template <class Parameters>
class Received;

template <class... Parameters>
class Received<List<Parameters...>> {
 public:
  /// The objects that arguments may point into. Null for one that came by value.
  using Objects = std::array<std::shared_ptr<ObjectHandle>, sizeof...(Parameters)>;

  explicit Received([[maybe_unused]] std::string_view bytes) {
    if constexpr (sizeof...(Parameters) != 0) {
      Reader reader(bytes, nullptr);
      [&]<std::size_t... I>(std::index_sequence<I...>) {
        (read(reader, std::get<I>(slots_), std::get<I>(objects_)), ...);
      }(std::index_sequence_for<Parameters...>{});
      reader.expect_end();
    }
  }

  template <class F>
  decltype(auto) pass_to(F&& function) {
    return pass_to(std::forward<F>(function), std::index_sequence_for<Parameters...>{});
  }

  [[nodiscard]] const Objects& objects() const { return objects_; }

 private:
  template <class F, std::size_t... I>
  decltype(auto) pass_to(F&& function, std::index_sequence<I...> /*indices*/) {
    return std::invoke(std::forward<F>(function), std::get<I>(slots_).get()...);
  }

  static void read(Reader& reader, auto& slot, std::shared_ptr<ObjectHandle>& object) {
    if (!read_flag(reader)) return slot.read(reader);
    object = import_object(reader.connection(), reader.read_text());
    fetch_argument(*object);
    slot.read(*object, reader.connection());
  }

  Objects objects_{};
  std::tuple<SlotFor<Parameters>...> slots_;
};

/// Calls `function` with the decoded arguments, and encodes what it returns.
template <class Parameters, class F>
void run_call(F&& function, std::string_view arguments, Sink& result) {
  Received<Parameters> received(arguments);
  if constexpr (std::is_void_v<decltype(received.pass_to(std::forward<F>(function)))>) {
    received.pass_to(std::forward<F>(function));
  } else {
    detail::encode(result, received.pass_to(std::forward<F>(function)));
  }
}

}  // namespace tuned::detail
