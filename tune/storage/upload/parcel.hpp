#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <stop_token>

#include "runtime/store/database.hpp"

namespace tuned::tune::detail {

struct TrialNews {
  bool has_finished = false;       ///< Its folder changes no more.
  bool has_ever_finished = false;  ///< A failed one may run again.
  bool has_restarted = false;      ///< In this run, so it may have saved one iteration twice.
};
/// By id.
using ChangedTrials = std::map<int, TrialNews>;

/// The record and some trials' folders as they were at one moment, in a folder of hard links that
/// stays the same however long an upload takes. Members throw.
class Parcel {
 public:
  /// Trials' ids, each with the checkpoints from which the mirror must lose nothing. What storage
  /// lacks of those, a person has removed, perhaps because it was uploaded.
  using Pruning = std::map<int, std::set<int>>;

  explicit Parcel(const std::filesystem::path& experiment_dir);
  Parcel(const Parcel&) = delete;
  Parcel& operator=(const Parcel&) = delete;
  ~Parcel();

  /// Fixes the moment. It is quick, and no checkpoint may be dropped meanwhile.
  void freeze(const ChangedTrials& trials);
  /// Adds all the rest.
  void fill(const ChangedTrials& trials, const std::stop_token& stop);

  /// Laid out as an experiment's folder.
  [[nodiscard]] const std::filesystem::path& dir() const { return dir_; }
  /// The trials for which the mirror may have checkpoints that have been dropped since.
  [[nodiscard]] const Pruning& pruning() const { return pruning_; }

 private:
  void add_trial(int trial_id, bool has_finished, const std::stop_token& stop) const;
  void add_tables(const ChangedTrials& trials);

  std::filesystem::path source_;
  std::filesystem::path dir_;
  std::optional<runtime::Database> frozen_;
  Pruning pruning_;
};

}  // namespace tuned::tune::detail
