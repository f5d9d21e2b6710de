#pragma once

#include <string>
#include <tuned/env.hpp>
#include <tuned/error.hpp>
#include <variant>

namespace tuned::runtime {

/// What the head's --env-hook is told of a worker that is about to start.
struct HookInput {
  std::string user;
  std::string name_space;
  std::string node;
  Variables variables;
};

/// The variables to set, or why the worker must not start.
using HookResult = std::variant<Variables, Error>;

}  // namespace tuned::runtime
