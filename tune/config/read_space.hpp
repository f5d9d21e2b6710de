#pragma once

#include <tuned/tune/space.hpp>

#include "runtime/config/field.hpp"
#include "tune/config/listed.hpp"
#include "tune/program/arguments/spec.hpp"

namespace tuned::config {

struct SpeltSpace {
  tune::Space space;
  program::Spellings spellings;
};

/// From the keys `space`, `forbid` and `try_first`.
[[nodiscard]] SpeltSpace read_space(const Field& root);
/// One parameter, without its `when`. Its listed values are added to `known`.
[[nodiscard]] tune::Domain read_domain(const Field& field, Listed& known);

}  // namespace tuned::config
