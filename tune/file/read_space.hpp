#pragma once

#include <tuned/tune/space.hpp>

#include "tune/command/spec.hpp"
#include "tune/file/field.hpp"
#include "tune/file/listed.hpp"

namespace tuned::file {

struct SpeltSpace {
  tune::Space space;
  command::Spellings spellings;
};

/// From the keys `space`, `forbid` and `try_first`.
[[nodiscard]] SpeltSpace read_space(const Field& root);
/// One parameter, without its `when`. Its listed values are added to `known`.
[[nodiscard]] tune::Domain read_domain(const Field& field, Listed& known);

}  // namespace tuned::file
