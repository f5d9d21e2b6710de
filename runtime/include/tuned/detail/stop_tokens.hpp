// A method's std::stop_token parameter, which the worker fills in and the caller leaves out.
#pragma once

#include <cstddef>
#include <stop_token>
#include <tuned/detail/bridge.hpp>
#include <tuned/detail/travels.hpp>
#include <type_traits>
#include <utility>

namespace tuned::detail {

template <class Parameter>
concept StopToken = std::is_same_v<std::remove_cvref_t<Parameter>, std::stop_token>;

template <class Parameters>
inline constexpr bool has_stop_token = false;
template <class... Parameters>
inline constexpr bool has_stop_token<List<Parameters...>> = (StopToken<Parameters> || ...);

template <class... Kept>
consteval auto drop_stop_token(List<Kept...> kept, List<> /*rest*/) {
  return kept;
}

template <class... Kept, class Next, class... Rest>
consteval auto drop_stop_token(List<Kept...> /*kept*/, List<Next, Rest...> /*rest*/) {
  if constexpr (StopToken<Next>) {
    return List<Kept..., Rest...>{};
  } else {
    return detail::drop_stop_token(List<Kept..., Next>{}, List<Rest...>{});
  }
}

template <class Parameters>
using WithoutStopToken = decltype(detail::drop_stop_token(List<>{}, Parameters{}));

/// Calls `function` with `values`, and with the call's token where its parameters have one.
template <class Next, class... Rest, class F, class... Values>
decltype(auto) pass_stop_token(List<Next, Rest...> /*parameters*/, const F& function,
                               Values&&... values) {
  if constexpr (StopToken<Next>) {
    return function(stop_token_of_call(), std::forward<Values>(values)...);
  } else {
    return [&function]<class First, class... Others>(First&& first,
                                                     Others&&... others) -> decltype(auto) {
      const auto with_first = [&]<class... Later>(Later&&... later) -> decltype(auto) {
        return function(std::forward<First>(first), std::forward<Later>(later)...);
      };
      return detail::pass_stop_token(List<Rest...>{}, with_first, std::forward<Others>(others)...);
    }(std::forward<Values>(values)...);
  }
}

/// Turns a function that takes `Parameters` into one that takes WithoutStopToken<Parameters>.
template <class Parameters, class F>
auto add_stop_token(F function) {
  if constexpr (has_stop_token<Parameters>) {
    return [function]<class... Values>(Values&&... values) -> decltype(auto) {
      return detail::pass_stop_token(Parameters{}, function, std::forward<Values>(values)...);
    };
  } else {
    return function;
  }
}

}  // namespace tuned::detail
