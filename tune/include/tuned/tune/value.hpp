#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <tuned/error.hpp>
#include <type_traits>
#include <utility>
#include <variant>

namespace tuned::tune {

/// A boolean, an integer, a real number or a text. Values of different kinds are never equal.
class Value {
 public:
  enum class Kind { boolean, integer, real, text };

  Value() = default;  ///< False.
  /// Throws `invalid_argument` for an integer that 64 signed bits cannot hold.
  template <class T>
    requires std::is_arithmetic_v<T> || std::is_convertible_v<T, std::string_view>
  // NOLINTNEXTLINE(*-explicit-*): implicit, so that choice({1, 2}) reads as it should.
  Value(const T& value) : held_(hold(value)) {}

  [[nodiscard]] Kind kind() const { return static_cast<Kind>(held_.index()); }
  /// Nothing where the value does not fit `T`. An integer fits a double, but not the reverse.
  template <class T>
  [[nodiscard]] std::optional<T> as() const;
  /// As a person would write it. A real has the fewest digits that read back the same.
  [[nodiscard]] std::string text() const;

  friend bool operator==(const Value&, const Value&) = default;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(held_);
  }

 private:
  using Held = std::variant<bool, std::int64_t, double, std::string>;

  template <class T>
  static Held hold(const T& value);

  Held held_;
};

template <class T>
Value::Held Value::hold(const T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value;
  } else if constexpr (std::is_integral_v<T>) {
    if (!std::in_range<std::int64_t>(+value)) {
      throw Error(ErrorCode::invalid_argument,
                  std::to_string(+value) + " is too large for a parameter. Pass it as a text.");
    }
    return static_cast<std::int64_t>(value);
  } else if constexpr (std::is_floating_point_v<T>) {
    return static_cast<double>(value);
  } else {
    return std::string(std::string_view(value));
  }
}

template <class T>
std::optional<T> Value::as() const {
  const auto* integer = std::get_if<std::int64_t>(&held_);
  if constexpr (std::is_same_v<T, Value>) {
    return *this;
  } else if constexpr (std::is_same_v<T, bool>) {
    if (const auto* flag = std::get_if<bool>(&held_)) return *flag;
  } else if constexpr (std::is_integral_v<T>) {
    if (integer != nullptr && std::cmp_greater_equal(*integer, +std::numeric_limits<T>::min()) &&
        std::cmp_less_equal(*integer, +std::numeric_limits<T>::max())) {
      return static_cast<T>(*integer);
    }
  } else if constexpr (std::is_floating_point_v<T>) {
    if (integer != nullptr) return static_cast<T>(*integer);
    const auto* real = std::get_if<double>(&held_);
    if (real != nullptr &&
        (!std::isfinite(*real) || std::abs(*real) <= std::numeric_limits<T>::max())) {
      return static_cast<T>(*real);
    }
  } else {
    static_assert(std::is_constructible_v<T, std::string> && !std::is_same_v<T, std::string_view>,
                  "Read a parameter as a bool, a number, a std::string or a path.");
    if (const auto* words = std::get_if<std::string>(&held_)) return T(*words);
  }
  return std::nullopt;
}

}  // namespace tuned::tune
