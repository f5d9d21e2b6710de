#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace tuned::program {

/// When a program has printed its lines with the metric, and when it has saved each file. Names
/// that differ only in digits (epochs) are one file. Times are on the program's clock.
class SaveHistory {
 public:
  using Files = std::set<std::string>;

  struct Span {
    double first_s = 0;
    double last_s = 0;
  };

  void on_line(double time_s);
  /// May be called out of order with on_line().
  void on_save(const std::string& file, Span span);

  [[nodiscard]] int lines() const { return lines_; }
  [[nodiscard]] double first_line_s() const { return first_line_s_; }
  [[nodiscard]] double line_s() const { return line_s_; }
  /// The program's start, where there is only one line.
  [[nodiscard]] double previous_line_s() const { return previous_line_s_; }

  /// The last save of any of these files before the first line.
  [[nodiscard]] std::optional<Span> before_the_first_line(const Files& files) const;
  /// The same between the previous line and the current one.
  [[nodiscard]] std::optional<Span> before_this_line(const Files& files) const;
  /// The same since the previous line, also after the current one.
  [[nodiscard]] std::optional<Span> newest(const Files& files) const;

 private:
  using Spans = std::map<std::string, Span>;

  int lines_ = 0;
  double first_line_s_ = 0;
  double line_s_ = 0;
  double previous_line_s_ = 0;
  Spans before_the_first_line_;
  Spans before_this_line_;
  std::map<std::string, std::vector<Span>> after_this_line_;
};

}  // namespace tuned::program
