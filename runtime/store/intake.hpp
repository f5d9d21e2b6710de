#pragma once

#include <string_view>

#include "net/fd.hpp"

namespace tuned::runtime::store {

/// Takes the content of one new object or file. Unless it gets all of it, it leaves nothing behind.
/// Members throw Error.
class Intake {
 public:
  Intake() = default;
  Intake(const Intake&) = delete;
  Intake& operator=(const Intake&) = delete;
  virtual ~Intake() = default;

  virtual void write(std::string_view bytes) = 0;
  virtual void finish() = 0;
  /// In place of both: the content is that of `source`, a regular file.
  virtual void take_whole(net::Fd source) = 0;
};

}  // namespace tuned::runtime::store
