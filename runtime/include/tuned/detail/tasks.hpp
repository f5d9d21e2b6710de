// From a function or a lambda to the code that a worker runs.
#pragma once

#include <bit>
#include <string_view>
#include <tuned/detail/arguments.hpp>
#include <type_traits>
#include <utility>

namespace tuned::detail {

template <class F>
concept FunctionPointer = std::is_pointer_v<F> && HasSignature<F>;

/// A lambda with `[&]` or `[=]` has no default constructor even where it captures nothing.
template <class F>
concept Stateless =
    std::is_empty_v<F> && (std::is_default_constructible_v<F> || std::is_trivially_copyable_v<F>);

template <class F>
concept HasOneSignature = HasSignature<decltype(&F::operator())>;

template <class F>
struct Callable {
  template <class... Parameters>
  static constexpr bool accepts = std::is_invocable_v<F, Parameters...>;
};

/// The first `count` of a lambda's parameters if the rest have defaults, otherwise all.
template <class F, std::size_t count, class... All>
consteval auto drop_defaults(List<All...> all) {
  if constexpr (count < sizeof...(All)) {
    return []<std::size_t... I>(std::index_sequence<I...>) {
      if constexpr (std::is_invocable_v<F, std::tuple_element_t<I, std::tuple<All...>>...>) {
        return List<std::tuple_element_t<I, std::tuple<All...>>...>{};
      } else {
        return List<All...>{};
      }
    }(std::make_index_sequence<count>{});
  } else {
    return all;
  }
}

template <class F, class... Parameters>
auto with_result(List<Parameters...>)
    -> Signature<std::invoke_result_t<F, Parameters...>, Parameters...>;

/// The Signature with which `F` is called, or NoFit.
template <class F, class... Args>
consteval auto plan_task() {
  if constexpr (FunctionPointer<F>) {
    return SignatureOf<F>{};
  } else if constexpr (HasOneSignature<F>) {
    using Declared = SignatureOf<decltype(&F::operator())>;
    return []<class... Parameters>(List<Parameters...>) {
      return Signature<typename Declared::Result, Parameters...>{};
    }(drop_defaults<F, sizeof...(Args)>(typename Declared::Parameters{}));
  } else {
    using Moved = decltype(infer<Callable<F>>(List<>{}, List<Owned<Args>...>{}));
    if constexpr (!std::same_as<Moved, NoFit>) {
      return decltype(with_result<F>(Moved{})){};
    } else {  // An `auto&` parameter binds only to a constant.
      using Constant = decltype(infer<Callable<F>>(List<>{}, List<const Owned<Args>&...>{}));
      if constexpr (std::same_as<Constant, NoFit>) {
        return NoFit{};
      } else {
        return decltype(with_result<F>(Constant{})){};
      }
    }
  }
}

template <class Plan>
struct ResultOf {
  using Type = Unknown;
};
template <class R, class... Parameters>
struct ResultOf<Signature<R, Parameters...>> {
  using Type = std::remove_cvref_t<R>;
};

/// What the task returns. It is a type even for a wrong call, which check_task() then explains.
template <class F, class... Args>
using Result = typename ResultOf<decltype(plan_task<F, Args...>())>::Type;

template <class F>
constexpr void explain_state() {
  static_assert(is_allowed<F>,
                "tuned: a task must be a function or a lambda without captures; captures, a "
                "std::function or a member pointer cannot travel to another process. Pass what it "
                "needs as arguments.");
}

template <class F, class... Args>
consteval bool check_task() {
  using Plan = decltype(plan_task<F, Args...>());
  if constexpr (!FunctionPointer<F> && !Stateless<F>) {
    explain_state<F>();
    return false;
  } else if constexpr (!(check_input<Args>() && ...)) {
    return false;
  } else if constexpr (std::same_as<Plan, NoFit>) {
    explain_no_fit<F, Args...>();
    return false;
  } else {
    if constexpr (check_signature<typename Plan::Result>(typename Plan::Parameters{})) {
      return check_arguments<Args...>(typename Plan::Parameters{});
    }
    return false;
  }
}

// Entries are hidden so that, with two versions of a module loaded, each names its own code.
template <class F, class Parameters>
[[gnu::visibility("hidden")]] void task_entry([[maybe_unused]] AnyFunction target,
                                              std::string_view arguments, Sink& result) {
  if constexpr (FunctionPointer<F>) {
    run_call<Parameters>(reinterpret_cast<F>(target), arguments, result);
  } else if constexpr (std::is_default_constructible_v<F>) {
    run_call<Parameters>(F(), arguments, result);
  } else {
    run_call<Parameters>(std::bit_cast<F>(std::array<char, sizeof(F)>{}), arguments, result);
  }
}

template <class F>
AnyFunction target_of([[maybe_unused]] const F& function) {
  if constexpr (FunctionPointer<F>) {
    if (function == nullptr) {
      throw Error(ErrorCode::invalid_argument,
                  "submit() needs a function, but got a null pointer.");
    }
    return reinterpret_cast<AnyFunction>(function);
  } else {
    return nullptr;
  }
}

}  // namespace tuned::detail
