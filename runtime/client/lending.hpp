#pragma once

#include <string>
#include <tuned/detail/bridge.hpp>

namespace tuned::runtime {

/// While one lives, a worker lends its CPUs. In a program that a person started it does nothing.
class Lending {
 public:
  /// `actor` is the id of the actor that the worker waits for, if any.
  explicit Lending(detail::Connection& connection, std::string actor = {});
  Lending(const Lending&) = delete;
  Lending& operator=(const Lending&) = delete;
  ~Lending();

 private:
  detail::Connection& connection_;
  std::string actor_;
};

}  // namespace tuned::runtime
