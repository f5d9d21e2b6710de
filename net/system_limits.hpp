// Names the `ulimit` limits in error messages.
#pragma once

#include <string>
#include <system_error>

namespace tuned::net {

/// Where `error`, an errno, says that descriptors or processes are used up: a phrase in parentheses
/// that names the limit, with a space before it. Otherwise empty. EAGAIN is taken to be from fork()
/// or from a new thread.
[[nodiscard]] std::string name_limit(int error);

/// `what` reads like "cannot open a socket".
[[nodiscard]] inline std::system_error system_failure(int error, const std::string& what) {
  return {error, std::generic_category(), what + name_limit(error)};
}

}  // namespace tuned::net
