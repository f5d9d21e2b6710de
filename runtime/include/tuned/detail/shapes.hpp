// The shape of a type: what it consists of once it is encoded. Two builds may give one struct other
// members, which its name does not show.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <tuned/detail/archives.hpp>
#include <tuned/detail/handles.hpp>
#include <tuple>
#include <type_traits>
#include <typeinfo>

namespace tuned::detail {

template <class T>
inline constexpr bool is_ref = false;
template <class T>
inline constexpr bool is_ref<Ref<T>> = true;

template <class... Types>
void add_shapes(Shape& shape, List<Types...> /*types*/,
                [[maybe_unused]] const char* separator = "") {
  ((add_shape<Types>(shape), shape.text += separator), ...);
}

template <class Element>
void add_array_shape(Shape& shape, std::size_t size) {
  constexpr std::size_t longest_spelled_out = 16;  // Such an array equals as many members.
  if (size > longest_spelled_out) shape.text.append(std::to_string(size)).append("*(");
  for (std::size_t i = 0; i < (size > longest_spelled_out ? 1 : size); ++i) {
    add_shape<Element>(shape);
  }
  if (size > longest_spelled_out) shape.text += ')';
}

/// Loads a value from made-up input, since only a class's own function may know its members.
template <class T>
void add_class_shape(Shape& shape) {
  const auto outer = std::ranges::find(shape.enclosing, std::type_index(typeid(T)));
  if (outer != shape.enclosing.end()) {
    shape.text.append("^").append(std::to_string(shape.enclosing.end() - outer));
    return;
  }
  shape.enclosing.emplace_back(typeid(T));
  try {
    Reader reader(shape);
    reader(std::get<0>(*std::make_unique<std::tuple<T>>()));  // It may be too large for a stack.
  } catch (const std::exception&) {
    shape.text += '!';  // It refuses that input, at the same place in every build.
  }
  shape.enclosing.pop_back();
}

template <class T>
void add_ref_shape(Shape& shape, Ref<T>* /*ref*/) {
  shape.text += "ref(";
  if constexpr (requires { sizeof(T); }) {
    if constexpr (decltype(judge<T, Use::whole>())::travels) add_shape<T>(shape);
  }
  shape.text += ')';
}

template <class T, class Parts>
void add_compound_shape(Shape& shape, Parts parts) {
  if constexpr (std::is_array_v<T>) {
    add_array_shape<std::remove_extent_t<T>>(shape, std::extent_v<T>);
  } else if constexpr (requires { Codec<T>::layout(); }) {
    shape.text.append(Codec<T>::layout()).append("(");
    add_shapes(shape, parts);
    shape.text += ')';
  } else if constexpr (requires(T value) { std::tuple_size<T>::value + value.size(); }) {
    add_array_shape<typename T::value_type>(shape, std::tuple_size_v<T>);
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    add_shapes(shape, parts);
  } else if constexpr (requires(T value) { value.valueless_by_exception(); }) {
    shape.text += '<';
    add_shapes(shape, parts, "|");
    shape.text += '>';
  } else {
    if constexpr (requires { T::period::num; }) shape.text += typeid(typename T::period).name();
    if constexpr (requires(T value) { value.begin(); }) shape.text += "sequence";
    if constexpr (requires(T value) { value.use_count(); }) shape.text += "shared";
    if constexpr (requires(T value) { value.imag(); }) shape.text += "complex";
    shape.text += '(';
    add_shapes(shape, parts);
    shape.text += ')';
  }
}

template <class T>
void add_shape(Shape& shape) {
  if constexpr (std::is_void_v<T>) {
    return;
  } else if constexpr (std::is_enum_v<T>) {
    add_shape<std::underlying_type_t<T>>(shape);
  } else if constexpr (std::is_arithmetic_v<T>) {
    shape.text += std::is_floating_point_v<T> ? 'f' : (std::is_signed_v<T> ? 'i' : 'u');
    shape.text.append(std::is_same_v<T, bool> ? "bool" : std::to_string(sizeof(T))).append(" ");
  } else if constexpr (is_ref<T>) {
    add_ref_shape(shape, static_cast<T*>(nullptr));
  } else if constexpr (!HasCodec<T>) {
    add_class_shape<T>(shape);
  } else if constexpr (std::is_same_v<typename Codec<T>::Parts, List<>>) {
    shape.text += typeid(T).name();
  } else {
    add_compound_shape<T>(shape, typename Codec<T>::Parts{});
  }
}

template <class... Types>
std::string shape_of_all(List<Types...> types) {
  constexpr int flags_to_set = 256;  // Bounded, since a function may call itself for each.
  Shape shape;
  // Twice, so that members which are only there when a flag says so count too.
  for (const int flags : {0, flags_to_set}) {
    shape.flags_to_set = flags;
    add_shapes(shape, types, ",");
  }
  return shape.text;
}

}  // namespace tuned::detail
