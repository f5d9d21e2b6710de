#pragma once

#include <functional>

#include "tune/program/checkpoints/save_history.hpp"
#include "tune/program/checkpoints/save_watch.hpp"

namespace tuned::program {

/// Tracks, by occasional polling, when a program saves files outside its checkpoint. This costs
/// less than a SaveWatch, which copies each save.
class OutputHistory {
 public:
  /// From the age of a file to the program's time when it was written.
  using Clock = std::function<double(double age_s)>;

  void look(SaveWatch::Stamps files, const Clock& time_of);
  void on_line(double time_s) { history_.on_line(time_s); }

  [[nodiscard]] const SaveHistory& history() const { return history_; }
  /// As the last look saw them.
  [[nodiscard]] const SaveWatch::Stamps& files() const { return files_; }
  /// A file that the program has rewritten while running, or nothing. Appending does not count.
  [[nodiscard]] const std::filesystem::path& resaved_file() const { return resaved_file_; }

 private:
  SaveHistory history_;
  SaveWatch::Stamps files_;
  std::map<std::string, double> first_saved_s_;  ///< By the name without its digits.
  std::filesystem::path resaved_file_;
};

}  // namespace tuned::program
