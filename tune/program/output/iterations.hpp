#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "tune/program/output/reader.hpp"

namespace tuned::program {

struct Iteration {
  int number = 0;
  Row row{};
  bool amends = false;  ///< It corrects an earlier Iteration with the same number.
};

/// Numbers a run's rows: one after the other, or by a count such as the epoch. A program may print
/// one count on several lines, of which the last stands. So a row is held until the next count
/// comes, unless the program is known to print each count once.
class Iterations {
 public:
  /// `count` is the name of the count, or empty. The run goes on after the iteration `start`, at
  /// which its metrics were `restored`.
  explicit Iterations(std::string count, int start = 0, const tune::Metrics& restored = {},
                      std::optional<bool> repeats = {});

  /// Before the first row of a resumed run: the program has not read its checkpoint.
  void note_fresh_start() { has_started_afresh_ = true; }
  /// Returns the iterations that `row` completes. Throws where the count is missing or goes back.
  [[nodiscard]] std::vector<Iteration> add(Row row);
  /// Returns the held iteration, when no further line is to be waited for.
  [[nodiscard]] std::optional<Iteration> release() { return std::exchange(held_, {}); }
  [[nodiscard]] const std::optional<Iteration>& held() const { return held_; }
  /// Whether the program prints a count on several lines, once that is known.
  [[nodiscard]] std::optional<bool> repeats() const { return repeats_; }

 private:
  void settle_offset();
  [[nodiscard]] int number_of(const tune::Metrics& row);
  [[nodiscard]] bool is_done_again(const tune::Metrics& row);

  std::string name_;
  tune::Metrics restored_;
  bool has_started_afresh_ = false;
  bool is_catching_up_ = false;
  int start_;
  int newest_;
  double count_ = NAN;
  double highest_ = -1;  ///< Of the counts so far, also before a resume.
  int offset_ = 0;       ///< 1 where the program numbers its iterations 0, 1, 2.
  std::optional<bool> repeats_;
  std::optional<Iteration> held_;
  double held_since_s_ = 0;
};

}  // namespace tuned::program
