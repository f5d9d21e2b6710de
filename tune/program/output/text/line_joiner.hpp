#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tune/program/output/text/screen.hpp"

namespace tuned::program {

/// A unit of reading: a line, a multi-line document, or a progress bar's last state in an epoch.
struct Passage {
  std::vector<std::string> lines;
  double time_s = 0;               ///< When its last byte came.
  std::optional<double> span_s{};  ///< As in a Row.
  bool is_a_bar = false;
  bool amends = false;  ///< It is the same bar as before, drawn again after a line of text.
};

/// Turns one stream into passages.
class LineJoiner {
 public:
  using Take = std::function<void(const Passage&)>;

  /// `count` is a further word for "epoch", or empty.
  LineJoiner(std::string count, Take take);
  LineJoiner(const LineJoiner&) = delete;
  LineJoiner& operator=(const LineJoiner&) = delete;
  ~LineJoiner() = default;

  void add(std::string_view bytes, double now_s);
  void finish();
  [[nodiscard]] bool has_cut_a_line() const { return screen_.has_cut_a_line(); }
  /// Whether a progress bar is in an epoch that is not over yet.
  [[nodiscard]] bool holds_a_bar() const { return bar_ || shown_epoch_; }

 private:
  struct Bar {
    std::string state;
    double epoch = 0;
    double began_s = 0;
    double time_s = 0;
    bool is_left = false;
  };

  void on_line(std::string_view line, bool is_a_bar);
  void on_draw(std::string_view state, bool is_left);
  void release_bar(bool has_gone_on);
  void release_lines();

  std::string count_;
  Take take_;
  Screen screen_;
  double now_s_ = 0;
  double drawn_at_s_ = 0;  ///< When the row under the cursor got its text.
  std::optional<Bar> bar_;
  std::optional<double> shown_epoch_;  ///< In the row under the cursor.
  int draws_ = 0;                      ///< Of the row under the cursor.
  std::string bar_count_;              ///< Such as "50/50", with which the last bar was left.
  std::vector<std::string> document_;
  std::size_t document_bytes_ = 0;
  int depth_ = 0;
};

}  // namespace tuned::program
