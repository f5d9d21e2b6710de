#pragma once

#include <memory>
#include <optional>
#include <string>
#include <tuned/detail/bridge.hpp>
#include <tuned/env.hpp>

namespace tuned::detail {

struct Context {
  std::shared_ptr<Connection> connection;
  /// Owns what is made through this context. Empty: the scope that the process is in at the time.
  std::string scope;
  std::string name_space;
  std::optional<Env> defaults;
};

}  // namespace tuned::detail
