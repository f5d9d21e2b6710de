#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "tune/experiment/progress/progress.hpp"

namespace tuned::tune::detail {

/// Shows one experiment's progress on `fd`: as a live table on a terminal that no other experiment
/// of this process draws on, and otherwise as plain lines, fewer as time goes on.
/// The table hangs below the cursor, so that what others print moves it down and stays.
class Display {
 public:
  explicit Display(int fd) : fd_(fd) {}
  Display(const Display&) = delete;
  Display& operator=(const Display&) = delete;
  ~Display();

  void show(Progress progress);
  /// Erases the table until the next show(), so that other code can print.
  void make_way();
  /// Shows the progress at the end of the search, and a line about what follows.
  void announce(Progress progress, const std::string& line);
  /// Shows a line about the progress of that, unless the last one is recent.
  void update(const std::string& line);
  /// Shows the final progress, and then those of `remarks` that are not empty.
  void finish(Progress progress, const std::vector<std::string>& remarks);

 private:
  [[nodiscard]] double seconds() const;
  void introduce(const Progress& progress);
  void draw(const Progress& progress);
  void say(const std::string& text) const;

  int fd_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::string name_;  ///< Empty until the first progress.
  bool is_live_ = false;
  bool is_drawn_ = false;
  bool is_stopping_ = false;
  double last_line_s_ = 0;
  int finished_at_last_line_ = 0;
  std::string last_error_;
};

}  // namespace tuned::tune::detail
