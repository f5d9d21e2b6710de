#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>

#include "runtime/proto/worker.pb.h"

namespace tuned::runtime {

/// Decides when a durable actor's answers may leave: once the state that they may show is saved.
class HeldAnswers {
 public:
  /// Counts the calls that have begun to change the state.
  using Version = std::uint64_t;

  struct Held {
    Version version = 0;
    std::shared_ptr<void> caller;
    proto::Answer answer;
    std::size_t bytes = 0;  ///< Of the value with which it came.
  };
  using Batch = std::deque<Held>;

  /// The state with which the actor starts has to be saved before any answer.
  void on_unsaved_start() { ++version_; }
  void on_call_begun(bool is_const);
  void on_call_ended(bool is_const);
  /// Whether the answer of a call that has just ended need not be held.
  [[nodiscard]] bool may_answer_now() const { return version_ == safe_ && held_.empty(); }
  void hold(std::shared_ptr<void> caller, proto::Answer answer);

  [[nodiscard]] bool needs_snapshot() const {
    return !held_.empty() && held_.back().version > encoded_;
  }
  /// While it has any, the state cannot be encoded.
  [[nodiscard]] bool has_writers() const { return writers_ > 0; }
  /// The state is being encoded. Gives the version for on_saved().
  [[nodiscard]] Version on_snapshot() { return encoded_ = version_; }
  /// Gives the answers that have waited for that save. If it has failed, so have they.
  [[nodiscard]] Batch on_saved(Version version, const std::optional<proto::Failure>& failure);

  [[nodiscard]] bool has_safe_answer() const {
    return !held_.empty() && held_.front().version <= safe_;
  }
  [[nodiscard]] Batch take_safe_answers() { return take_up_to(safe_); }
  [[nodiscard]] bool empty() const { return held_.empty(); }

 private:
  [[nodiscard]] Batch take_up_to(Version version);

  Batch held_;
  Version version_ = 0;
  Version encoded_ = 0;
  Version safe_ = 0;
  int writers_ = 0;  ///< The running calls that are not const.
};

}  // namespace tuned::runtime
