#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>

#include "net/awake_clock.hpp"
#include "tune/storage/attempts.hpp"
#include "tune/storage/continuation.hpp"
#include "tune/storage/database/record.hpp"
#include "tune/storage/files/experiment_lock.hpp"
#include "tune/storage/flusher.hpp"
#include "tune/storage/upload/mirror.hpp"
#include "tune/storage/write_report.hpp"

namespace tuned::tune::detail {

/// One experiment's record and results folder. Members throw nothing:
/// after a `failure` in an answer, only a Close is carried out.
class Storage {
 public:
  /// `wake` is called on another thread, to have go_on() called.
  Storage(Attempts::StoreAt store_at, WriteReport write_report, std::function<void()> wake)
      : store_at_(std::move(store_at)), write_report_(write_report), wake_(std::move(wake)) {}

  /// Carries out and commits all of `request`, but for what has to wait until files are moved.
  [[nodiscard]] proto::FromStorage handle(const proto::ToStorage& request);
  /// Carries out the entries that were waiting for transfers that have now finished.
  [[nodiscard]] proto::FromStorage go_on();
  /// Prepares the next part of the history, if any, while the experiment replays the last.
  void read_ahead();
  /// For about once a second: brings logs and tables up to date.
  [[nodiscard]] proto::FromStorage refresh();

 private:
  using Clock = std::chrono::steady_clock;

  /// Makes what `work` throws the answer's failure.
  void guard(const std::function<void()>& work);
  /// Checks the lock before each batch of writes. Waits for a folder that is briefly unreachable.
  void verify_folder();
  [[nodiscard]] proto::FromStorage commit();
  void carry_out(const proto::Entry& entry);
  void open(proto::Open request);
  void begin_run(const proto::Code& code);
  void begin_stage();
  void record_time();
  void record_confirmation(const std::string& json);
  void read_history();
  void refresh_report();
  void close(const proto::Close& request);
  void run_sequels();

  Attempts::StoreAt store_at_;
  WriteReport write_report_;
  std::function<void()> wake_;
  proto::FromStorage answer_;
  bool has_more_history_ = false;
  std::optional<proto::History> history_ahead_;
  proto::Identity identity_;
  std::optional<ExperimentLock> lock_;
  std::optional<Flusher> flusher_;
  std::optional<Record> record_;  ///< Set only once it is known to be this experiment's.
  std::unique_ptr<Mirror> mirror_;
  std::optional<Attempts> attempts_;          ///< Set together with the record.
  std::optional<Continuation> continuation_;  ///< Likewise.
  bool has_started_a_trial_ = false;
  bool has_failed_ = false;
  std::size_t summarized_ = 0;  ///< How many conclusions the summary has.
  Clock::time_point next_summary_;
  net::AwakeClock::time_point opened_at_;
  double earlier_seconds_ = 0;
  bool has_begun_ = false;  ///< The folder agrees with the record.
};

}  // namespace tuned::tune::detail
