// How shared values are stored, and how each reaches its parameter.
#pragma once

#include <concepts>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <tuned/tune/detail/recipe.hpp>
#include <tuned/tuned.hpp>
#include <type_traits>
#include <vector>

namespace tuned::tune::detail {

using tuned::detail::List;
using tuned::detail::NoFit;

template <class Shared>
struct StoredAs {
  using Type = tuned::detail::Unwrapped<Shared>;
};
template <class Shared>
  requires(!std::is_class_v<Shared> && std::is_convertible_v<const Shared&, std::string_view>) ||
          std::same_as<Shared, std::string_view>
struct StoredAs<Shared> {
  using Type = std::string;
};
template <class E, std::size_t Extent>
struct StoredAs<std::span<E, Extent>> {
  using Type = std::vector<std::remove_const_t<E>>;
};
/// The type of the object that holds a shared value.
template <class Shared>
using Stored = typename StoredAs<Shared>::Type;

template <class T>
inline constexpr bool is_handle = std::same_as<T, PlacementGroup>;
template <class T>
inline constexpr bool is_handle<Actor<T>> = true;

template <class Shared>
SharedValue share(const Shared& shared) {
  if constexpr (tuned::detail::IsRef<Shared>) {
    if (!shared) tuned::detail::throw_empty("Ref");
    return {.bytes = nullptr, .object = tuned::detail::Access::of(shared)};
  } else if constexpr (std::same_as<Stored<Shared>, Shared>) {
    tuned::detail::StringSink sink;
    tuned::detail::encode(sink, shared);
    return {.bytes = std::make_shared<const std::string>(sink.take()),
            .object = nullptr,
            .is_data = !is_handle<Shared>,
            .holds = std::move(sink.holds())};
  } else if constexpr (std::is_class_v<Shared>) {
    return detail::share(Stored<Shared>(shared.begin(), shared.end()));
  } else {
    return detail::share(std::string(shared));
  }
}

/// The object as a `const T&`, a `std::span<const E>` or a `Ref<T>`.
template <class Parameter>
Parameter receive(const Object& object) {
  if constexpr (std::is_reference_v<Parameter>) {
    return tuned::detail::decoded<std::remove_cvref_t<Parameter>>(*object).value;
  } else if constexpr (tuned::detail::IsRef<Parameter>) {
    return Parameter(object);
  } else {
    return tuned::detail::view_block<typename Parameter::value_type>(*object);
  }
}

/// The forms in which an object can be passed, the cheapest first.
template <class T, bool may_view>
consteval auto forms() {
  if constexpr (may_view && tuned::detail::is_block<T>) {
    return List<std::span<const typename T::value_type>, const T&, Ref<T>>{};
  } else {
    return List<const T&, Ref<T>>{};
  }
}

template <class Callee, class Chosen, class Rest>
struct Fit;

template <class Callee, class... Chosen, class... Rest, class Form, class... Others>
consteval auto try_forms(List<Chosen...> chosen, List<Rest...> rest, List<Form, Others...>) {
  using Found = typename Fit<Callee, List<Chosen..., Form>, List<Rest...>>::Type;
  if constexpr (!std::same_as<Found, NoFit> || sizeof...(Others) == 0) {
    return Found{};
  } else {
    return detail::try_forms<Callee>(chosen, rest, List<Others...>{});
  }
}

/// `Type` is the List of forms in which `Callee` accepts objects of the types `Rest`, or NoFit.
template <class Callee, class... Chosen>
struct Fit<Callee, List<Chosen...>, List<>> {
  using Type = std::conditional_t<Callee::template accepts<Chosen...>, List<Chosen...>, NoFit>;
};
template <class Callee, class... Chosen, class Next, class... Rest>
struct Fit<Callee, List<Chosen...>, List<Next, Rest...>> {
  using Type = decltype(detail::try_forms<Callee>(List<Chosen...>{}, List<Rest...>{},
                                                  forms<Next, Callee::may_view>()));
};

}  // namespace tuned::tune::detail
