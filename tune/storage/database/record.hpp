#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "runtime/base/database.hpp"
#include "tune/proto/tune.pb.h"

namespace tuned::tune::detail {

using runtime::Database;
using runtime::ReadOnly;

/// In `user_version`. It rises only for a change that an older release would misread.
constexpr int record_format = 2;

/// experiment.db, whose format docs/results.md describes. Changes last once they are committed.
class Record {
 public:
  struct Description {
    proto::Identity identity;
    std::uint64_t seed = 0;
  };

  /// What earlier runs have left.
  struct Past {
    double seconds = 0;
    std::string closed_in_boot;  ///< Empty unless the last run left all its files in order.
  };

  /// Trials that can be ranked together: no change of code between them has mattered.
  struct Revision {
    proto::Code code;  ///< That of its latest run.
    bool is_current = false;
    std::optional<int> earlier_best;  ///< The trial that it began by measuring again.
  };

  /// Opens or makes the one in `dir`. Throws, and changes nothing, where that file is something
  /// else, is damaged or has a newer format.
  explicit Record(const std::filesystem::path& dir);
  /// Reads the one in `dir` as it is now, also while its experiment runs.
  Record(const std::filesystem::path& dir, ReadOnly read_only);
  /// Reads it in the process that writes it. Skips the check of the file's header, since closing
  /// any descriptor of the file would release the writer's locks.
  [[nodiscard]] static Record beside_writer(const std::filesystem::path& dir);
  /// For reading a copy of the record of this run.
  explicit Record(Database database) : database_(std::move(database)) {}

  /// Nothing for a new record.
  [[nodiscard]] std::optional<Description> description();
  void describe(const Description& description);
  /// Replaces the metric, the mode and the score.
  void set_objective(const proto::Identity& identity);
  void set_space(const proto::Identity& identity);
  /// The parameters whose values are of several types, where all finite numbers are of one.
  [[nodiscard]] const std::set<std::string>& mixed_params();
  /// Every trial's parameters, less those that an `earlier` gave it and `wanted` gives again.
  [[nodiscard]] proto::PlacedTrials placed_trials(const proto::Identity& wanted);
  /// Replaces those trials' parameters, and marks whether each lies outside the space.
  void place(const proto::PlacedTrials& placed);
  [[nodiscard]] std::vector<proto::TrialRow> newest_outside(int most);
  /// Replaces the objectives and the constraints, and returns whether they were others.
  bool set_goals(const proto::Identity& identity);
  /// The salt for the hashes of variables. The first call generates it.
  [[nodiscard]] std::string salt();
  /// The same for a reader. Empty where there is none yet.
  [[nodiscard]] std::string known_salt() { return setting("salt"); }
  /// Tells this experiment from others of its name. The first call makes it up, and commits.
  [[nodiscard]] std::string id();
  /// As Lineage::text(). Empty where no run has had an upload.
  [[nodiscard]] std::string lineage() { return setting("lineage"); }
  void set_lineage(const std::string& text) { set_setting("lineage", text); }
  /// As confirmation_json(). Empty where the last run has confirmed nothing.
  [[nodiscard]] std::string confirmation() { return setting("confirmation"); }
  void set_confirmation(const std::string& json) { set_setting("confirmation", json); }
  /// The ids of the cut-short trials that are due to run again, with spaces between.
  [[nodiscard]] std::string revived() { return setting("revived"); }
  void set_revived(const std::string& ids) { set_setting("revived", ids); }

  /// Attempts from here on are recorded as running `code`.
  [[nodiscard]] Past begin_run(const proto::Code& code);
  /// Keeps Recipe::command_json with this run's code.
  void set_command(const std::string& json) { set_setting("command:" + code_version_, json); }
  /// That of the latest run of the trial's revision, or nothing.
  [[nodiscard]] std::string command_of(int trial_id);
  /// Sets the total running time of all runs so far.
  void set_seconds(double seconds);
  /// When that was last set, in seconds since 1970, or 0.
  [[nodiscard]] double last_active_s();
  void set_closed(const std::string& boot_id) { set_setting("closed_in_boot", boot_id); }
  void add_convention(const proto::Convention& convention);
  [[nodiscard]] std::vector<proto::Convention> conventions();

  /// Only the parts of the kind "setting", for each version that a run has had.
  [[nodiscard]] std::map<std::string, proto::Code> settings_by_version();
  /// By id.
  [[nodiscard]] std::map<int, Revision> revisions();
  /// Makes revision `id` current, with this run's code. `earlier_best` counts only for a new one.
  void enter_revision(int id, std::optional<int> earlier_best);
  /// Moves that revision's trials into the current one.
  void merge_revision(int id);
  /// Makes these trials unfinished ones of the current revision. One that starts afresh loses its
  /// reports and its checkpoint.
  void reopen(const std::map<int, bool>& afresh_by_id);
  /// Gives a new trial the reports of another up to that one's newest checkpoint, and the
  /// checkpoint.
  void take_over(int trial_id, const proto::TrialRow& source);

  /// Adds it to the current revision.
  void add_trial(const proto::TrialRow& trial);
  void add_clone(const proto::Clone& clone);
  /// Drops the trial's reports after the iteration from which it starts.
  void start_attempt(const proto::Start& start);
  void add_iteration(const proto::Iteration& row);
  void set_checkpoint(int trial_id, int iteration);
  void set_kept_checkpoints(int trial_id, const std::set<int>& iterations);
  /// The iterations of the checkpoints that storage has kept, the newest and the scored included.
  [[nodiscard]] std::set<int> kept_checkpoints(const proto::TrialRow& trial);
  /// Takes all but the parameters and the newest checkpoint from `trial`.
  void conclude(const proto::TrialRow& trial);
  void set_synced(int trial_id);
  /// Makes running trials pending.
  void interrupt_trials();
  void commit() { database_.commit(); }
  void roll_back() noexcept { database_.roll_back(); }
  /// Whether closing leaves the file and its write-ahead log as they are.
  void keep_log(bool keeps) { database_.leave_untouched(keeps); }

  [[nodiscard]] proto::TrialRow trial(int id);
  [[nodiscard]] std::set<std::string> scored_metric_names();
  void for_each_trial(const std::function<void(const proto::TrialRow&)>& take);
  /// Visits the iterations whose number is a multiple of `stride`.
  void for_each_iteration(int trial_id, const std::function<void(const proto::Iteration&)>& take,
                          int stride = 1);
  [[nodiscard]] std::optional<proto::Iteration> iteration(int trial_id, int number);
  [[nodiscard]] std::optional<proto::Iteration> last_iteration(int trial_id);
  /// The next part of all that is recorded, of about `max_bytes`.
  [[nodiscard]] proto::History read_history(std::size_t max_bytes);
  void rewind_history() { sequence_read_ = trials_read_ = 0; }

 private:
  Record(const std::filesystem::path& dir, bool lags_behind_folder);

  void reopen(int trial_id, bool afresh);
  /// A value of the table `experiment`. Empty where it is not set.
  [[nodiscard]] std::string setting(std::string_view key);
  void set_setting(std::string_view key, std::string_view value);

  Database database_;
  std::int64_t last_sequence_ = 0;  ///< Starts, reports and ends are numbered together.
  std::string code_version_;
  int trials_read_ = 0;
  std::int64_t sequence_read_ = 0;
  std::optional<std::set<std::string>> mixed_params_;
};

}  // namespace tuned::tune::detail
