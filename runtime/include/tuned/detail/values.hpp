// Values to bytes and back.
#pragma once

#include <cstring>
#include <exception>
#include <memory>
#include <span>
#include <string_view>
#include <tuned/detail/archives.hpp>
#include <tuned/detail/bridge.hpp>
#include <tuned/detail/container_codecs.hpp>
#include <tuned/detail/own_codecs.hpp>
#include <tuned/detail/shapes.hpp>
#include <tuned/detail/value_codecs.hpp>

namespace tuned::detail {

/// This cannot see into a user's `serialize`: its members are checked when it is compiled.
template <class T>
concept Travels = decltype(judge<T, Use::whole>())::travels;

/// `Travels<T>`, and a compile error in plain words where that is false. Guard the code that needs
/// it with `if constexpr`, so that no other error follows.
template <class T>
consteval bool check_travels() {
  return check_use<T, Use::whole>();
}

/// Stands where a compile error has already been given.
[[noreturn]] inline void refused() { std::terminate(); }

template <class T>
void encode(Sink& sink, const T& value) {
  if constexpr (Plain<T>) {  // Making an archive would cost more than all the rest.
    sink.write(&value, sizeof value);
  } else if constexpr (check_travels<T>()) {
    Writer writer(sink);
    writer(value);
  }
}

/// encode() of one value, as a callback. GCC would warn of a lambda for a `T` of hidden visibility.
template <class T>
struct Encoder {
  void operator()(Sink& sink) const { detail::encode(sink, value); }
  const T& value;
};

/// Throws `invalid_argument` unless `bytes` are exactly one `T`. Handles join `connection`.
template <class T>
[[nodiscard]] T decode(std::string_view bytes, Connection* connection) {
  if constexpr (Plain<T>) {
    T value{};
    if (bytes.size() != sizeof value) throw_unreadable("a number has the wrong size");
    std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  } else if constexpr (check_travels<T>()) {
    Reader reader(bytes, connection);
    auto value = T();
    reader(value);
    reader.expect_end();
    return value;
  } else {
    refused();
  }
}

template <class T>
struct Decoded {
  Decoded(std::string_view bytes, Connection* source)
      : value(decode<T>(bytes, source)), connection(source) {}
  T value;
  Connection* connection;
};

/// The one decoded copy of `object`, which lives as long as it.
template <class T>
const Decoded<T>& decoded(ObjectHandle& object) {
  const auto make = [](std::string_view bytes, Connection* source) -> std::shared_ptr<const void> {
    return std::make_shared<Decoded<T>>(bytes, source);
  };
  return *static_cast<const Decoded<T>*>(object_value(object, make));
}

template <class T>
inline constexpr bool is_block = false;
template <Plain E, class Allocator>
inline constexpr bool is_block<std::vector<E, Allocator>> = true;

/// The elements of an object that is a vector or a string, where they lie.
template <Plain E>
std::span<const E> view_block(ObjectHandle& object) {
  Reader reader(object_bytes(object), nullptr);
  const std::string_view bytes = take_block<E>(reader);
  reader.expect_end();
  return {static_cast<const E*>(static_cast<const void*>(bytes.data())), bytes.size() / sizeof(E)};
}

}  // namespace tuned::detail
