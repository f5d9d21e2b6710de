#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <tuned/tuned.hpp>

namespace tuned::test {

template <class T>
std::string bytes_of(const T& value) {
  detail::StringSink sink;
  detail::encode(sink, value);
  return sink.take();
}

template <class T>
T round_trip(const T& value) {
  return detail::decode<T>(bytes_of(value), nullptr);
}

/// The code of the Error that `action` throws, if it does.
template <class Action>
std::optional<ErrorCode> code_thrown_by(const Action& action) {
  try {
    static_cast<void>(action());
    return std::nullopt;
  } catch (const Error& error) {
    return error.code();
  }
}

template <class T>
bool is_refused(std::string_view bytes) {
  return code_thrown_by([&] { return detail::decode<T>(bytes, nullptr); }) ==
         ErrorCode::invalid_argument;
}

}  // namespace tuned::test
