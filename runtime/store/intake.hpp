#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "net/fd.hpp"

namespace tuned::runtime::store {

/// Receives the content of one new object or file, which appears only once it is complete. Members
/// throw Error.
class Intake {
 public:
  Intake() = default;
  Intake(const Intake&) = delete;
  Intake& operator=(const Intake&) = delete;
  virtual ~Intake() = default;

  /// How many bytes an interrupted upload of the same file has left here.
  [[nodiscard]] virtual std::uint64_t held_bytes() { return 0; }
  virtual void write(std::string_view bytes) = 0;
  /// Before finish(), where the sender tells the hash only at the end.
  virtual void check(const std::string& /*hash*/) {}
  virtual void finish() = 0;
  /// In place of write() and finish(): takes the content from `source`, a regular file.
  virtual void take_whole(net::Fd source) = 0;
};

}  // namespace tuned::runtime::store
