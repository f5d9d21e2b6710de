// The members of a plain aggregate, through the copy of Boost.PFR that cmake/Pfr.cmake makes.
//
// PFR's public functions stop the compiler at a struct that they cannot take apart, and count
// members in a time that grows with the struct's bytes. So this file counts and checks them first,
// and uses only PFR's structured bindings.
#pragma once

#include <cstddef>
#include <exception>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>

#if __has_include(<tuned/detail/pfr/detail/core17_generated.hpp>)
#include <tuned/detail/pfr/detail/core17_generated.hpp>
#define TUNED_HAS_PFR
#endif

namespace tuned::detail {

#ifdef TUNED_HAS_PFR
inline constexpr bool has_pfr = true;

/// A std::tuple of references to the members, whose number the sequence gives.
template <class T, std::size_t... I>
constexpr auto tie_members(T& value, std::index_sequence<I...> /*members*/) {
  namespace pfr = tuned_boost::pfr::detail;
  [[maybe_unused]] const auto members = pfr::tie_as_tuple(value, pfr::size_t_<sizeof...(I)>{});
  return std::tie(pfr::sequence_tuple::get<I>(members)...);
}
#else
inline constexpr bool has_pfr = false;

template <class T, class Members>
std::tuple<> tie_members(T& value, Members members);
#endif

inline constexpr std::size_t max_members = 100;  // PFR has bindings for no more.

/// Initializes any member of `T`, but no union and no base class.
template <class T, std::size_t>
struct AnyMember {
  // With `const&&`, a constructor that takes anything wins over this, and is not ambiguous.
  template <class Member>
  operator Member() const&& {
    std::terminate();
  }

 private:  // Not deleted, since Clang would then try the members of the union or the base.
  template <class Member>
    requires(std::is_union_v<Member> || std::is_base_of_v<Member, T>)
  operator Member() const&&;
};

template <class T, std::size_t... I>
consteval bool takes_values(std::index_sequence<I...> /*values*/) {
  return requires { T{AnyMember<T, I>{}...}; };
}

template <class T, std::size_t... I, std::size_t... J>
consteval bool takes_braces(std::index_sequence<I...> /*before*/,
                            std::index_sequence<J...> /*after*/) {
  return requires { T{AnyMember<T, I>{}..., {}, AnyMember<T, J>{}...}; };
}

/// The most values that `T{...}` takes, or more than `max_members` where that is not found.
template <class T, std::size_t count = 0>
consteval std::size_t count_values() {
  if constexpr (count > max_members || (takes_values<T>(std::make_index_sequence<count>{}) &&
                                        !takes_values<T>(std::make_index_sequence<count + 1>{}))) {
    return count;
  } else {
    return count_values<T, count + 1>();
  }
}

template <class T>
using MemberIndices = std::make_index_sequence<count_values<T>()>;

/// Whether each of those values is one member, and no member follows them. A C array takes a value
/// for each element but only one pair of braces, so fewer values fit after those.
template <class T, std::size_t... I>
consteval bool values_are_members(std::index_sequence<I...> values) {
  constexpr std::index_sequence<> none;
  return !takes_braces<T>(values, none) &&
         ((!takes_braces<T>(std::make_index_sequence<I>{}, none) ||
           takes_braces<T>(std::make_index_sequence<I>{},
                           std::make_index_sequence<sizeof...(I) - I - 1>{})) &&
          ...);
}

/// Is no constant expression if `T` has a bit-field or a packed member: a reference to one binds to
/// a copy, and here there is no value to copy.
template <class T>
constexpr bool tie_without_reading() {
  std::allocator<T> allocator;
  T* storage = allocator.allocate(1);
  static_cast<void>(detail::tie_members(std::as_const(*storage), MemberIndices<T>{}));
  allocator.deallocate(storage, 1);
  return true;
}

/// Whether members_of() reaches all the data of the aggregate `T`. Each condition keeps a compile
/// error from the later ones.
template <class T>
concept HasPlainMembers =
    std::is_move_assignable_v<T> &&              // No member is const or a reference.
    !requires { std::tuple_size<T>::value; } &&  // Bindings would give what its `get` chooses.
    (count_values<T>() <= max_members) && values_are_members<T>(MemberIndices<T>{}) &&
    requires { typename std::bool_constant<tie_without_reading<T>()>; };

template <class T>
auto members_of(T& value) {
  return detail::tie_members(value, MemberIndices<std::remove_const_t<T>>{});
}

}  // namespace tuned::detail
