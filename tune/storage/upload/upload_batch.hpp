#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <stop_token>
#include <vector>

#include "runtime/base/database.hpp"

namespace tuned::tune::detail {

struct TrialNews {
  bool has_finished = false;       ///< Its folder changes no more.
  bool has_ever_finished = false;  ///< A failed one may run again.
  bool has_restarted = false;      ///< In this run, so it may have saved one iteration twice.
  bool has_changed = false;        ///< In this run.
};
/// By id.
using ChangedTrials = std::map<int, TrialNews>;

/// The record and some trials' folders as they were at one moment, in a folder of hard links that
/// stays the same however long an upload takes. Members throw.
class UploadBatch {
 public:
  /// By trial id, the checkpoints that the mirror must keep whole. Files that storage lacks of
  /// those were removed by the user, perhaps because they were uploaded.
  using Pruning = std::map<int, std::set<int>>;

  /// Without `has_links`, a symbolic link to a file becomes that file, and any other is left out.
  UploadBatch(const std::filesystem::path& experiment_dir, bool has_links);
  UploadBatch(const UploadBatch&) = delete;
  UploadBatch& operator=(const UploadBatch&) = delete;
  ~UploadBatch();

  /// Takes the snapshot. It is quick, and no checkpoint may be dropped meanwhile.
  void freeze(const ChangedTrials& trials);
  /// Adds the files that freeze() has left out.
  void fill(const ChangedTrials& trials, const std::stop_token& stop);

  /// Laid out as an experiment's folder.
  [[nodiscard]] const std::filesystem::path& dir() const { return dir_; }
  /// The trials for which the mirror may have checkpoints that have been dropped since.
  [[nodiscard]] const Pruning& pruning() const { return pruning_; }
  /// What the mirror may have, and trials have removed since. By their paths from trials/.
  [[nodiscard]] const std::vector<std::filesystem::path>& removed() const { return removed_; }

 private:
  void add_trial(int trial_id, const TrialNews& news, const std::stop_token& stop);
  void add_link(int trial_id, const std::filesystem::path& place,
                const std::stop_token& stop) const;
  void add_tables(const ChangedTrials& trials);

  std::filesystem::path source_;
  std::filesystem::path dir_;
  std::optional<runtime::Database> frozen_;
  bool has_links_;
  Pruning pruning_;
  std::vector<std::filesystem::path> removed_;
};

}  // namespace tuned::tune::detail
