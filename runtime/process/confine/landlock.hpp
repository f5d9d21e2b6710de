// Needs the C library alone. A function that returns false has set errno.
#pragma once

#include "net/fd.hpp"
#include "runtime/process/confine/path_rule.hpp"

namespace tuned::runtime {

/// A Landlock ruleset: no file can be opened, made or removed, unless a rule allows it.
class Landlock {
 public:
  Landlock() = default;
  /// Takes over what release() gave after open_for_reading().
  explicit Landlock(net::Fd for_reading);

  /// False where the kernel lacks Landlock, or has version 1, which forbids moves between folders.
  [[nodiscard]] bool open();
  /// Opens a ruleset that limits only reading and executing.
  [[nodiscard]] bool open_for_reading();
  [[nodiscard]] bool is_open() const { return static_cast<bool>(ruleset_); }
  [[nodiscard]] net::Fd release() { return std::move(ruleset_); }
  /// `file` may be opened with O_PATH.
  [[nodiscard]] bool allow(const net::Fd& file, Right right) const;
  [[nodiscard]] bool allow_listing(const net::Fd& folder) const;
  /// For this process and all that it starts, for good. Each further ruleset only takes away.
  [[nodiscard]] bool enforce() const;

 private:
  [[nodiscard]] bool create(unsigned long long handled);

  net::Fd ruleset_;
  unsigned long long handled_ = 0;
};

/// False where `right` is for something public, and `file` is no longer that.
[[nodiscard]] bool still_applies(Right right, const net::Fd& file);

}  // namespace tuned::runtime
