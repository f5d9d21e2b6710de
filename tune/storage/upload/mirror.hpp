#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <tuned/error.hpp>
#include <vector>

#include "tune/storage/database/record.hpp"
#include "tune/storage/files/experiment_lock.hpp"
#include "tune/storage/upload/target.hpp"

namespace tuned::tune::detail {

/// The runs that have led to one copy of an experiment. Copies share the runs before they diverged.
class Lineage {
 public:
  /// From text().
  explicit Lineage(const std::string& text);
  [[nodiscard]] std::string text() const;

  /// Gives the new run's random id.
  std::string add_run(std::size_t finished_trials);
  /// Whether this copy has all that `run` had once so many trials were finished.
  [[nodiscard]] bool includes(const std::string& run, std::size_t finished_trials) const;

 private:
  struct Run {
    std::string id;
    std::size_t finished_at_start = 0;
  };

  std::vector<Run> runs_;
};

/// Keeps a copy of an experiment's folder up to date, on a thread of its own. For storage's thread.
class Mirror {
 public:
  /// Takes the destination `<upload>/<name>`. Throws Error where that cannot be written, or holds
  /// anything but an earlier state of `record`. `folder_lock` must outlive this. Pauses between
  /// tries start at `first_pause`.
  Mirror(const std::string& upload, const ExperimentLock& folder_lock, Record& record,
         std::chrono::milliseconds first_pause = std::chrono::milliseconds(250));
  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;
  ~Mirror();

  /// For a folder that was a mirror and is now run itself: no upload may overwrite it any more.
  static void disown(const std::filesystem::path& experiment_dir);
  /// So that a later upload can tell this copy of the experiment from the others.
  static void note_run_without_upload(Record& record);

  /// Starts uploading. Before this or finish(), withdraw() can still free the destination.
  void begin();
  /// Lets the trial's checkpoints replace those of the same names.
  void note_restart(int trial_id);
  /// Schedules an upload of the trial as it will be when the returned lock is released.
  [[nodiscard]] std::unique_lock<std::mutex> change(int trial_id, bool has_finished);
  /// Uploads what is left. Throws Error where that fails for good; `in_haste`, it tries only once,
  /// and warns.
  void finish(bool in_haste);
  /// For an experiment that never ran: frees a destination to which nothing was uploaded.
  void withdraw();

 private:
  /// What a marker says after the experiment's id.
  struct Progress {
    std::size_t finished_trials = 0;
    std::string run;  ///< Empty where an earlier release wrote the marker.
  };

  void work();
  void stop_thread();
  /// Marks the destination as this experiment's, and returns its marker.
  std::string take_place(const std::stop_token& stop);
  /// Throws Error unless the marker is that of an earlier state of this copy.
  void check_marker(const std::string& marker);
  /// Throws Error where another run has taken the destination since it had `marker`.
  void confirm(const std::string& marker, const std::stop_token& stop);
  [[nodiscard]] Progress progress_in(const std::string& marker) const;
  [[nodiscard]] std::string marker_for(std::size_t finished_trials) const;
  /// Gives the fault, if any.
  std::optional<Error> upload(const std::stop_token& stop);
  [[nodiscard]] std::chrono::milliseconds pause_after(int failures) const;

  const ExperimentLock& folder_lock_;
  std::string id_line_;
  Lineage lineage_;
  std::string run_;
  std::chrono::milliseconds first_pause_;
  std::unique_ptr<Target> target_;
  bool is_untouched_ = false;        ///< The destination holds only this object's marker.
  std::uintmax_t record_bytes_ = 0;  ///< At the last upload.

  std::mutex mutex_;  // Guards the next three.
  ChangedTrials known_;
  ChangedTrials changed_;
  bool is_ending_ = false;
  std::condition_variable has_news_;
  std::stop_source stop_;
  std::thread thread_;
};

}  // namespace tuned::tune::detail
