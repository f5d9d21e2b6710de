// Which types can travel, and what the compiler says about the others.
#pragma once

#include <cereal/cereal.hpp>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <tuned/detail/aggregates.hpp>
#include <tuned/detail/handles.hpp>
#include <tuned/detail/requirements.hpp>
#include <tuple>
#include <type_traits>

namespace tuned::detail {

class Writer;
class Reader;

template <class... Types>
struct List {};

/// For a static_assert that must fail once reached. A concept there would add notes to the message.
template <class...>
inline constexpr bool is_allowed = false;

/// How a standard type, or one of ours, travels. These come before cereal's functions, so the bytes
/// do not depend on which of cereal's headers a file includes, and no other archive sees them.
/// A specialization has `write(Writer&, const T&)`, `read(Reader&, T&)`, and `Parts`: the List of
/// types that must travel for `T` to do so. It may have `layout()`, a text for what else two builds
/// must agree on, and `convert(argument)`, where the implicit conversion to `T` lacks a check.
template <class T>
struct Codec {};

template <class T>
concept HasCodec = requires { typename Codec<T>::Parts; };

template <class T>
concept Complete = requires { sizeof(T); };

/// Whether `T` has any of cereal's functions, even where they do not make a pair.
template <class T>
concept HasCerealFunctions =
    cereal::traits::detail::count_output_serializers<T, Writer>::value != 0 ||
    cereal::traits::detail::count_input_serializers<T, Reader>::value != 0;

/// A struct that says nothing of how it travels, and so does it member by member.
template <class T>
concept Aggregate = std::is_class_v<T> && !std::is_const_v<T> && std::is_aggregate_v<T> &&
                    !HasCodec<T> && !HasCerealFunctions<T>;

/// Whether `T` is an Eigen type that computes or views the coefficients of another.
template <class T>
inline constexpr bool is_expression = false;

/// Whether `T` refers to memory that it does not own.
template <class T>
inline constexpr bool is_borrowed = std::is_pointer_v<T> || std::is_reference_v<T>;
template <class Char, class Traits>
inline constexpr bool is_borrowed<std::basic_string_view<Char, Traits>> = true;
template <class E, std::size_t Extent>
inline constexpr bool is_borrowed<std::span<E, Extent>> = true;
template <class T>
inline constexpr bool is_borrowed<std::reference_wrapper<T>> = true;
template <class E>
inline constexpr bool is_borrowed<std::initializer_list<E>> = true;

template <class T>
inline constexpr bool is_future = false;
template <class T>
inline constexpr bool is_future<Future<T>> = true;

template <class T>
constexpr void explain_future() {
  static_assert(
      !is_future<T>,
      "tuned: a future cannot travel as a parameter, a result or part of a value. Pass it "
      "as an argument of its own, for a parameter that takes its value; or call get().");
}

/// Whether `T` may point to an object of a derived class, which would arrive cut down to its base.
template <class T>
consteval bool points_to_base() {
  if constexpr (requires { sizeof(typename Codec<T>::Pointee); }) {
    using Pointee = typename Codec<T>::Pointee;
    return std::is_polymorphic_v<Pointee> && !std::is_final_v<Pointee>;
  } else {
    return false;
  }
}

enum class Obstacle {
  none,
  borrowed,
  expression,
  points_to_base,
  no_functions,
  no_default_constructor,
  no_pfr,
  no_plain_members
};

/// What is done with a value. A member is only written, or read in place; a whole value is also
/// made from nothing.
enum class Use { write, read, whole };

template <class T, Use use>
consteval bool has_functions() {
  if constexpr (!Complete<T> || std::is_volatile_v<T>) {
    return false;
  } else if constexpr (HasCodec<T> || Aggregate<T> ||
                       (!std::is_class_v<T> && !std::is_union_v<T>)) {
    return HasCodec<T> || Aggregate<T>;
  } else if constexpr (use == Use::write) {
    return cereal::traits::is_output_serializable<T, Writer>::value;
  } else if constexpr (use == Use::read) {
    return !std::is_const_v<T> && cereal::traits::is_input_serializable<T, Reader>::value;
  } else {
    return has_functions<T, Use::write>() && has_functions<T, Use::read>();
  }
}

/// The innermost type that cannot travel, and why.
template <class T, Obstacle why>
struct Verdict {
  static constexpr bool travels = why == Obstacle::none;
};

/// `Enclosing` are the aggregates whose members are being judged, since a tree holds its own type.
template <class T, Use use, class... Enclosing>
consteval auto judge();

template <class... Enclosing>
consteval auto judge_parts(List<> /*parts*/) {
  return Verdict<void, Obstacle::none>{};
}

template <class... Enclosing, class First, class... Rest>
consteval auto judge_parts(List<First, Rest...> /*parts*/) {
  if constexpr (decltype(judge<First, Use::whole, Enclosing...>())::travels) {
    return judge_parts<Enclosing...>(List<Rest...>{});
  } else {
    return judge<First, Use::whole, Enclosing...>();
  }
}

template <class... Members>
List<Members...> types_of(std::tuple<Members&...>);  // For `decltype` only.

template <class T, class... Enclosing>
consteval auto judge_members() {
  if constexpr ((std::is_same_v<T, Enclosing> || ...)) {
    return Verdict<void, Obstacle::none>{};
  } else if constexpr (!has_pfr) {
    return Verdict<T, Obstacle::no_pfr>{};
  } else if constexpr (!HasPlainMembers<T>) {
    return Verdict<T, Obstacle::no_plain_members>{};
  } else {
    using Members = decltype(detail::types_of(detail::members_of(std::declval<T&>())));
    return judge_parts<T, Enclosing...>(Members{});
  }
}

template <class T, Use use, class... Enclosing>
consteval auto judge() {
  if constexpr (is_expression<T>) {
    return Verdict<T, Obstacle::expression>{};
  } else if constexpr (is_borrowed<T>) {
    return Verdict<T, Obstacle::borrowed>{};
  } else if constexpr (points_to_base<T>()) {
    return Verdict<T, Obstacle::points_to_base>{};
  } else if constexpr (!has_functions<T, use>()) {
    return Verdict<T, Obstacle::no_functions>{};
  } else if constexpr (use == Use::whole && !std::is_default_constructible_v<T>) {
    return Verdict<T, Obstacle::no_default_constructor>{};
  } else if constexpr (HasCodec<T>) {
    return judge_parts<Enclosing...>(typename Codec<T>::Parts{});
  } else if constexpr (Aggregate<T>) {
    return judge_members<T, Enclosing...>();
  } else {
    return Verdict<void, Obstacle::none>{};
  }
}

// A template is instantiated once, so each type is reported once however often it is used.
template <class T, Obstacle why>
constexpr void explain(Verdict<T, why> /*verdict*/) {
  explain_future<T>();
  static_assert(why != Obstacle::borrowed,
                "tuned: a pointer or a view cannot travel, as a result or inside a value, because "
                "its memory stays behind. Use a type that owns its data, such as std::string, "
                "std::vector or std::unique_ptr.");
  static_assert(why != Obstacle::expression,
                "tuned: an Eigen expression, Map or Ref cannot travel, because the coefficients "
                "that it refers to stay behind. Use a Matrix or an Array: name it as the result's "
                "type, or call eval().");
  static_assert(why != Obstacle::points_to_base,
                "tuned: a smart pointer to a class with virtual functions cannot travel, because "
                "it may point to a derived class. Use a std::variant of the derived classes, or "
                "mark the class final.");
  static_assert(why != Obstacle::no_functions || is_future<T>,
                "tuned: this type cannot travel between processes. Give it a member `template "
                "<class Archive> void serialize(Archive& archive) { archive(a, b); }` that lists "
                "its data, or else one pair of cereal's save and load functions. A plain struct "
                "needs neither, and Eigen's Matrix and Array need <tuned/eigen.hpp>.");
  static_assert(why != Obstacle::no_default_constructor,
                "tuned: this type cannot travel because it has no public default constructor. Add "
                "one: the receiver makes an empty value, and then fills it in.");
  static_assert(why != Obstacle::no_pfr,
                "tuned: this struct cannot travel by itself, because tuned was built without "
                "Boost.PFR. Build tuned with ./dev or with TUNED_PFR_INCLUDE_DIR, or add a member "
                "`void serialize(auto& archive) { archive(a, b); }` that lists its data.");
  static_assert(why != Obstacle::no_plain_members,
                "tuned: this struct cannot travel by itself, because it has a base class, over 100 "
                "members, its own std::tuple_size, or a member that is a C array, a bit-field, a "
                "union, a reference, packed or not assignable. Use std::array for a C array, or "
                "add a member `void serialize(auto& archive) { archive(a, b); }` that lists its "
                "data.");
}

/// Whether `T` can be used so; where it cannot, the compiler also says why.
template <class T, Use use>
consteval bool check_use() {
  using Found = decltype(judge<T, use>());
  if constexpr (!Found::travels) explain(Found{});
  return Found::travels;
}

}  // namespace tuned::detail
