#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <tuned/tune/detail/recipe.hpp>
#include <tuned/tune/scheduler.hpp>

#include "runtime/worker/session_host.hpp"
#include "tune/proto/tune.pb.h"
#include "tune/trainable/scratch_names.hpp"

namespace tuned::tune::detail {

/// A worker reports at most this many iterations beyond what storage has.
constexpr int max_unstored_reports = 2048;

/// The worker's side of one attempt of a trial: what stands behind Trial.
class Attempt {
 public:
  /// The runtime::SessionEntry. `functions` are a Recipe's entry and target.
  static void serve(runtime::SessionHost& host,
                    std::span<const tuned::detail::AnyFunction> functions,
                    std::string_view arguments);
  [[nodiscard]] static Attempt& of(Trial& trial) { return trial.attempt_; }

  /// `is_last`: nothing will follow, whatever the scheduler says.
  bool report(const Metrics& metrics, const Trial::Save& save, bool is_last);
  /// Takes what a function returned. It joins the last iteration, or is the first.
  void finish(const Metrics& result);
  /// Whether the trainable has been told to return, or had reached its end before a restart.
  [[nodiscard]] bool is_over() const { return told_ || is_at_limit(); }
  [[nodiscard]] const proto::Begin& begin() const { return begin_; }

 private:
  friend class tune::Trial;

  Attempt(runtime::SessionHost& host, proto::Begin begin);

  [[nodiscard]] bool is_at_limit() const;
  [[nodiscard]] proto::Iteration make_row(const Metrics& metrics) const;
  void save_checkpoint(const Trial::Save& save);
  void hear(const std::string& message);
  void await_storage(int iteration);
  void obey(const Trial::Save& save, bool has_saved);

  runtime::SessionHost& host_;
  proto::Begin begin_;
  Params params_;
  ScratchNames names_;
  std::filesystem::path dir_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();

  std::mutex mutex_;  ///< Held through a report.
  std::atomic<int> iteration_;
  std::atomic<bool> told_ = false;
  std::atomic<bool> overran_ = false;  ///< It reported again after it was told to return.
  proto::Verdict verdict_;
};

}  // namespace tuned::tune::detail
