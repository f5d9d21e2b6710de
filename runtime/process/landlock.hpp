// Needs the C library alone. What gives false has set errno.
#pragma once

#include "net/fd.hpp"
#include "runtime/process/path_rule.hpp"

namespace tuned::runtime {

/// A Landlock ruleset: no file can be opened, made or removed, unless a rule allows it.
class Landlock {
 public:
  /// False where the kernel has none, or one that lets no file move to another folder.
  [[nodiscard]] bool open();
  /// `file` may be opened with O_PATH.
  [[nodiscard]] bool allow(const net::Fd& file, Right right) const;
  [[nodiscard]] bool allow_listing(const net::Fd& folder) const;
  /// For this process and all that it starts, for good.
  [[nodiscard]] bool enforce() const;

 private:
  net::Fd ruleset_;
  unsigned long long handled_ = 0;
};

}  // namespace tuned::runtime
