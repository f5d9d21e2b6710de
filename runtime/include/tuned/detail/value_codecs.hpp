// How numbers, Protobuf messages and the standard library's small types travel.
#pragma once

#include <bitset>
#include <chrono>
#include <complex>
#include <concepts>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <tuned/detail/archives.hpp>
#include <tuple>
#include <utility>
#include <variant>

namespace tuned::detail {

/// A type for which all bytes are a valid value, so that an array of it is copied as one block.
template <class T>
concept Plain =
    !std::is_const_v<T> && !std::same_as<T, bool> && (std::is_arithmetic_v<T> || std::is_enum_v<T>);

template <Plain T>
struct Codec<T> {
  using Parts = List<>;
  static void write(Writer& writer, const T& value) { writer.write_bytes(&value, sizeof value); }
  static void read(Reader& reader, T& value) { reader.read_bytes(&value, sizeof value); }
};

template <>
struct Codec<bool> {
  using Parts = List<>;
  static void write(Writer& writer, bool value) { writer.write_bytes(value ? "\1" : "", 1); }
  static void read(Reader& reader, bool& value) {
    const char byte = reader.take(1).front();
    if (byte != 0 && byte != 1) throw_unreadable("a bool is neither true nor false");
    value = byte == 1;
  }
};

inline bool read_flag(Reader& reader) {
  bool flag = false;
  Codec<bool>::read(reader, flag);
  return flag;
}

template <>
struct Codec<std::filesystem::path> {
  using Parts = List<>;
  static void write(Writer& writer, const std::filesystem::path& path) {
    writer.write_text(path.native());
  }
  static void read(Reader& reader, std::filesystem::path& path) { path = reader.read_text(); }
};

template <class T>
concept ProtobufMessage = requires(T& message, const T& constant, std::string* bytes) {
  { constant.SerializePartialToString(bytes) } -> std::same_as<bool>;
  { message.ParsePartialFromArray(bytes->data(), 0) } -> std::same_as<bool>;
};

template <ProtobufMessage T>
struct Codec<T> {
  using Parts = List<>;
  static void write(Writer& writer, const T& message) {
    std::string bytes;
    if (!message.SerializePartialToString(&bytes)) {
      throw Error(ErrorCode::limit_exceeded,
                  "a Protobuf message cannot be larger than 2 GiB. Send it in parts.");
    }
    writer.write_text(bytes);
  }
  static void read(Reader& reader, T& message) {
    const std::string_view bytes = reader.read_text();
    if (!std::in_range<int>(bytes.size()) ||
        !message.ParsePartialFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
      throw_unreadable("a Protobuf message does not parse");
    }
  }
};

template <class Count, class Period>
struct Codec<std::chrono::duration<Count, Period>> {
  using Parts = List<Count>;
  using Value = std::chrono::duration<Count, Period>;
  static void write(Writer& writer, const Value& value) { writer(value.count()); }
  static void read(Reader& reader, Value& value) {
    Count count{};
    reader(count);
    value = Value(count);
  }
};

template <class Clock, class Since>
struct Codec<std::chrono::time_point<Clock, Since>> {
  using Parts = List<Since>;
  using Value = std::chrono::time_point<Clock, Since>;
  static void write(Writer& writer, const Value& value) { writer(value.time_since_epoch()); }
  static void read(Reader& reader, Value& value) {
    Since since{};
    reader(since);
    value = Value(since);
  }
};

template <class T>
struct Codec<std::complex<T>> {
  using Parts = List<T>;
  static void write(Writer& writer, const std::complex<T>& value) {
    writer(value.real(), value.imag());
  }
  static void read(Reader& reader, std::complex<T>& value) {
    T real{};
    T imaginary{};
    reader(real, imaginary);
    value = {real, imaginary};
  }
};

template <std::size_t Size>
struct Codec<std::bitset<Size>> {
  using Parts = List<>;
  static void write(Writer& writer, const std::bitset<Size>& bits) {
    for (std::size_t i = 0; i != Size; ++i) writer(bits[i]);
  }
  static void read(Reader& reader, std::bitset<Size>& bits) {
    for (std::size_t i = 0; i != Size; ++i) bits[i] = read_flag(reader);
  }
};

template <class Tuple, class... Members>
struct TupleCodec {
  using Parts = List<Members...>;
  static void write(Writer& writer, const Tuple& value) { std::apply(writer, value); }
  static void read(Reader& reader, Tuple& value) { std::apply(reader, value); }
};
template <class... Members>
struct Codec<std::tuple<Members...>> : TupleCodec<std::tuple<Members...>, Members...> {};
template <class First, class Second>
struct Codec<std::pair<First, Second>> : TupleCodec<std::pair<First, Second>, First, Second> {};

template <class T>
struct Codec<std::optional<T>> {
  using Parts = List<T>;
  static void write(Writer& writer, const std::optional<T>& value) {
    writer(value.has_value());
    if (value.has_value()) writer(*value);
  }
  static void read(Reader& reader, std::optional<T>& value) {
    value.reset();
    if (read_flag(reader)) reader(value.emplace());
  }
};

template <>
struct Codec<std::monostate> {
  using Parts = List<>;
  static void write(Writer& /*writer*/, std::monostate /*value*/) {}
  static void read(Reader& /*reader*/, std::monostate /*value*/) {}
};

template <class... Choices>
struct Codec<std::variant<Choices...>> {
  using Parts = List<Choices...>;
  using Value = std::variant<Choices...>;
  static void write(Writer& writer, const Value& value) {
    if (value.valueless_by_exception()) {
      throw Error(ErrorCode::invalid_argument,
                  "a std::variant that lost its value to an exception cannot travel.");
    }
    writer(static_cast<std::uint32_t>(value.index()));
    std::visit([&writer](const auto& choice) { writer(choice); }, value);
  }
  static void read(Reader& reader, Value& value) {
    std::uint32_t index = 0;
    reader(index);
    if (index >= sizeof...(Choices)) throw_unreadable("a variant has no such alternative");
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      ((index == I ? static_cast<void>(reader(value.template emplace<I>())) : void()), ...);
    }(std::index_sequence_for<Choices...>{});
  }
};

template <class T>
  requires(!std::is_array_v<T>)
struct Codec<std::unique_ptr<T>> {
  using Pointee = std::remove_const_t<T>;
  using Parts = List<Pointee>;
  static void write(Writer& writer, const std::unique_ptr<T>& pointer) {
    writer(pointer != nullptr);
    if (pointer != nullptr) writer(*pointer);
  }
  static void read(Reader& reader, std::unique_ptr<T>& pointer) {
    auto object = read_flag(reader) ? std::make_unique<Pointee>() : nullptr;
    if (object != nullptr) reader(*object);
    pointer = std::move(object);
  }
};

/// Pointers to one object arrive as pointers to one object.
template <class T>
  requires(!std::is_array_v<T>)
struct Codec<std::shared_ptr<T>> {
  using Pointee = std::remove_const_t<T>;
  using Parts = List<Pointee>;
  static void write(Writer& writer, const std::shared_ptr<T>& pointer) {
    if (pointer == nullptr) return writer.write_count(0);
    const auto [number, is_first] = writer.number(pointer, typeid(Pointee));
    writer.write_count(number);
    if (is_first) writer(*pointer);
  }
  static void read(Reader& reader, std::shared_ptr<T>& pointer) {
    std::uint64_t number = 0;
    reader(number);
    std::vector<Reader::Shared>& known = reader.shared();
    if (number == 0) {
      pointer = nullptr;
    } else if (number == known.size() + 1) {
      auto object = std::make_shared<Pointee>();
      known.push_back({object, typeid(Pointee)});
      reader(*object);
      pointer = std::move(object);
    } else if (number <= known.size() && known[number - 1].type == typeid(Pointee)) {
      pointer = std::static_pointer_cast<T>(known[number - 1].object);
    } else {
      throw_unreadable("a shared pointer names no earlier object of its type");
    }
  }
};

template <class T>
  requires(!std::is_array_v<T>)
struct Codec<std::weak_ptr<T>> {
  using Parts = List<std::shared_ptr<T>>;
  static void write(Writer& writer, const std::weak_ptr<T>& pointer) { writer(pointer.lock()); }
  static void read(Reader& reader, std::weak_ptr<T>& pointer) {
    std::shared_ptr<T> owner;
    reader(owner);
    pointer = owner;
  }
};

}  // namespace tuned::detail
