// Which types can travel, and what the compiler says about the others.
#pragma once

#include <cereal/cereal.hpp>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <tuned/detail/handles.hpp>
#include <tuned/detail/requirements.hpp>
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
/// types that must travel for `T` to do so.
template <class T>
struct Codec {};

template <class T>
concept HasCodec = requires { typename Codec<T>::Parts; };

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
  if constexpr (requires { typename Codec<T>::Pointee; }) {
    using Pointee = typename Codec<T>::Pointee;
    return std::is_polymorphic_v<Pointee> && !std::is_final_v<Pointee>;
  } else {
    return false;
  }
}

enum class Obstacle { none, borrowed, points_to_base, no_functions, no_default_constructor };

/// What is done with a value. A member is only written, or read in place; a whole value is also
/// made from nothing.
enum class Use { write, read, whole };

template <class T, Use use>
consteval bool has_functions() {
  if constexpr (HasCodec<T>) {
    return true;
  } else if constexpr (!std::is_class_v<T> && !std::is_union_v<T>) {
    return false;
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

template <class T, Use use>
consteval auto judge();

consteval auto judge_parts(List<> /*parts*/) { return Verdict<void, Obstacle::none>{}; }

template <class First, class... Rest>
consteval auto judge_parts(List<First, Rest...> /*parts*/) {
  if constexpr (decltype(judge<First, Use::whole>())::travels) {
    return judge_parts(List<Rest...>{});
  } else {
    return judge<First, Use::whole>();
  }
}

template <class T, Use use>
consteval auto judge() {
  if constexpr (is_borrowed<T>) {
    return Verdict<T, Obstacle::borrowed>{};
  } else if constexpr (points_to_base<T>()) {
    return Verdict<T, Obstacle::points_to_base>{};
  } else if constexpr (!has_functions<T, use>()) {
    return Verdict<T, Obstacle::no_functions>{};
  } else if constexpr (use == Use::whole && !std::is_default_constructible_v<T>) {
    return Verdict<T, Obstacle::no_default_constructor>{};
  } else if constexpr (HasCodec<T>) {
    return judge_parts(typename Codec<T>::Parts{});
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
  static_assert(why != Obstacle::points_to_base,
                "tuned: a smart pointer to a class with virtual functions cannot travel, because "
                "it may point to a derived class. Use a std::variant of the derived classes, or "
                "mark the class final.");
  static_assert(why != Obstacle::no_functions || is_future<T>,
                "tuned: this type cannot travel between processes. Give it a member `template "
                "<class Archive> void serialize(Archive& archive) { archive(a, b); }` that lists "
                "its data, or else one pair of cereal's save and load functions.");
  static_assert(why != Obstacle::no_default_constructor,
                "tuned: this type cannot travel because it has no public default constructor. Add "
                "one: the receiver makes an empty value, and then fills it in.");
}

/// Whether `T` can be used so; where it cannot, the compiler also says why.
template <class T, Use use>
consteval bool check_use() {
  using Found = decltype(judge<T, use>());
  if constexpr (!Found::travels) explain(Found{});
  return Found::travels;
}

}  // namespace tuned::detail
