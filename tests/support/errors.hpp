#pragma once

#include <gmock/gmock.h>

#include <string>
#include <tuned/error.hpp>

namespace tuned::testing {

/// Whether `work` throws an Error with `code`, whose message holds `words`.
template <class Work>
::testing::AssertionResult throws(ErrorCode code, const std::string& words, const Work& work) {
  try {
    static_cast<void>(work());
  } catch (const Error& error) {
    const std::string message = error.what();
    if (error.code() == code && message.find(words) != std::string::npos) {
      return ::testing::AssertionSuccess();
    }
    return ::testing::AssertionFailure()
           << "it threw code " << static_cast<int>(error.code()) << ": " << message;
  }
  return ::testing::AssertionFailure() << "it threw nothing";
}

}  // namespace tuned::testing
