#pragma once

#include <string>
#include <tuned/detail/bridge.hpp>

namespace tuned::proto {
class Blocked;
}

namespace tuned::runtime {

/// While one lives, a blocked worker lends its CPUs to other work. Outside a worker, a no-op.
class CpuLoan {
 public:
  /// `actor` is the id of the actor that the worker waits for, if any.
  explicit CpuLoan(detail::Connection& connection, std::string actor = {});
  CpuLoan(const CpuLoan&) = delete;
  CpuLoan& operator=(const CpuLoan&) = delete;
  ~CpuLoan();

  /// Tells the head that the calling thread does nothing but wait, without a time limit, so that it
  /// can find deadlocks.
  void block(proto::Blocked awaited) const;

  /// Lends for a moment, for a worker that polls and does not wait. With the connection's lock.
  static void lend_briefly(detail::Connection& connection, const std::string& actor);

 private:
  detail::Connection& connection_;
  std::string actor_;
};

}  // namespace tuned::runtime
