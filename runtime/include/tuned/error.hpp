#pragma once

#include <stdexcept>
#include <string>

namespace tuned {

// The numbers travel between processes, so new codes go at the end.
enum class ErrorCode {
  invalid_argument,
  not_found,
  already_exists,
  permission_denied,
  unavailable,      ///< The work never ran, so it is safe to send again.
  outcome_unknown,  ///< The process was lost while the work may have been running.
  failed,           ///< The user's code threw; the message holds its what() and its node.
  timed_out,
  cancelled,
  limit_exceeded,
};

/// The one exception type that the library throws.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  [[nodiscard]] ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace tuned
