#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "tune/storage/database/record.hpp"

namespace tuned::tune::detail {

/// A trial's parameters and reports, for TensorBoard. A running TensorBoard keeps the file open, so
/// it only grows until the trial has finished, and later events supersede earlier ones.
class EventFile {
 public:
  /// `record` must outlive this. `is_new` says that the trial has no folder yet.
  EventFile(Record& record, const proto::TrialRow& trial, const std::filesystem::path& trial_dir,
            bool is_new);

  /// Call it after the record has the row.
  void add(const proto::Iteration& row);
  void drop_iterations_after(int iteration);
  [[nodiscard]] std::size_t unwritten_bytes() const { return unwritten_.size(); }

  /// Brings the file up to date. The trial's folder must exist.
  void write();
  /// After the last write(): leaves only what the record has.
  void finish();
  /// Replaces the file, unless it has exactly what the record has.
  void repair();

 private:
  void render(const std::function<void(std::string_view)>& take) const;
  void rewrite();

  Record& record_;
  int trial_id_;
  std::filesystem::path path_;
  std::string header_;
  bool exists_;
  /// The file and `unwritten_` may have superseded events, or where there is no file, lack some.
  bool differs_;
  std::string unwritten_;
};

}  // namespace tuned::tune::detail
