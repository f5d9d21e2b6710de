// What Actor, Cluster, Future, PlacementGroup and Ref have in common.
#pragma once

#include <memory>
#include <string>
#include <tuned/detail/requirements.hpp>
#include <tuned/error.hpp>

namespace tuned {
template <class T>
class Actor;
template <class T>
class Future;
template <class T>
class Ref;
class PlacementGroup;
}  // namespace tuned

namespace tuned::detail {

/// Gives the library the shared pointer inside a handle. It is null for an empty one.
struct Access {
  template <class Handle>
  static const auto& of(const Handle& handle) {
    if constexpr (requires { handle.context_; }) {
      return handle.context_;
    } else {
      return handle.handle_;
    }
  }
};

[[noreturn]] inline void throw_empty(const char* type) {
  throw Error(ErrorCode::invalid_argument,
              std::string("this tuned::") + type +
                  " is empty: it was default-constructed or moved from. Assign one to it first.");
}

/// Throws in a forked child, which shares its parent's links and lacks its threads.
void check_not_forked();

/// What a handle of the public class `type` points to. Throws for an empty or an inherited one.
template <class State>
State& use(const std::shared_ptr<State>& state, const char* type) {
  if (state == nullptr) throw_empty(type);
  check_not_forked();
  return *state;
}

}  // namespace tuned::detail
