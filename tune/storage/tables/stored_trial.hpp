#pragma once

#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tune/storage/database/record.hpp"
#include "tune/storage/tables/event_file.hpp"

namespace tuned::tune::detail {

/// What storage itself writes in one trial's folder, and the checkpoints that are there.
class StoredTrial {
 public:
  /// `record` must outlive this.
  StoredTrial(Record& record, const std::filesystem::path& experiment_dir, int trial_id);

  [[nodiscard]] const std::filesystem::path& dir() const { return dir_; }
  /// Whether the folder did not exist before.
  [[nodiscard]] bool is_new() const { return is_new_; }

  /// Makes the folder where it is missing, and params.json. Only the first call does anything.
  void make();
  [[nodiscard]] bool is_made() const { return is_made_; }

  /// Adds a row to the tables. Call it after the record has the row.
  void add(const proto::Iteration& row);
  /// Commits the record, and then brings result.json, progress.csv and the event file up to date.
  void write_tables();
  /// After the last write_tables() of a trial that has finished.
  void finish() { events_.finish(); }
  /// Writes again what a crash has torn or lost of storage's own files, and removes its leftovers.
  void repair();
  void add_error(const std::string& error) const;

  void add_checkpoint(int iteration) { checkpoints_.insert(iteration); }
  [[nodiscard]] bool has_checkpoint(int iteration) const {
    return checkpoints_.contains(iteration);
  }
  [[nodiscard]] bool has_checkpoints() const { return !checkpoints_.empty(); }
  /// The iteration of the newest checkpoint whose report is in the record, or 0.
  [[nodiscard]] int newest_usable_checkpoint() const;
  /// Commits which checkpoints stay, and then drops the others. The newest and `scored` stay.
  void keep_checkpoints(const proto::Retention& rule, int scored);
  /// For a trial that restarts from `iteration`, once the record has dropped the later reports.
  void drop_iterations_after(int iteration);

 private:
  StoredTrial(Record& record, const proto::TrialRow& trial, std::filesystem::path dir);

  /// Adds the row's metrics as columns. Returns whether any was new.
  bool add_columns(const proto::Iteration& row);
  [[nodiscard]] std::string csv_header() const;
  [[nodiscard]] std::string csv_line(const proto::Iteration& row) const;
  using Write = std::function<void(std::string_view)>;
  void render_tables(const Write& json, const Write& csv);
  void rewrite_tables();
  void drop_checkpoints(const std::function<bool(int)>& is_unwanted);

  Record& record_;
  int trial_id_;
  std::filesystem::path dir_;
  std::string config_;
  bool is_new_ = false;
  bool is_made_ = false;
  std::set<int> checkpoints_;
  /// As recorded. A person may have removed some that a mirror still has, and has to keep.
  std::set<int> kept_checkpoints_;

  std::set<std::string> metrics_;  ///< The columns of progress.csv.
  bool is_stale_ = false;          ///< The tables have to be written anew.
  bool has_tables_ = false;
  std::string unwritten_json_;
  std::string unwritten_csv_;
  EventFile events_;
};

}  // namespace tuned::tune::detail
