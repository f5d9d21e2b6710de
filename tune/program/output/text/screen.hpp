#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/limit.hpp"

namespace tuned::program {

/// Of a longer line, only the start is searched for metrics.
constexpr runtime::Limit line_mib_limit{"TUNED_MAX_LINE_MIB", 1, 1024};

/// The width of the command's terminal. A progress bar cuts its line there.
constexpr std::size_t terminal_columns = 1000;

/// Turns a stream into the lines that a terminal would be left with, without colours, and into the
/// states that a progress bar goes through.
class Screen {
 public:
  struct Listener {
    /// `is_a_bar`: it was drawn after the cursor went back, and `on_draw` has had it too.
    std::function<void(std::string_view line, bool is_a_bar)> on_line;
    /// `is_left`: the cursor moves on to the next row, and does not draw over it.
    std::function<void(std::string_view state, bool is_left)> on_draw;
  };

  explicit Screen(Listener listener) : listener_(std::move(listener)) {}

  void add(std::string_view bytes);
  /// The last line needs no end.
  void finish();
  /// What the row under the cursor shows, where that is a bar.
  [[nodiscard]] std::string_view bar() const {
    return is_a_bar_ || has_returned_ ? std::string_view(line_) : "";
  }
  [[nodiscard]] bool has_cut_a_line() const { return has_cut_a_line_; }

 private:
  enum class State { text, escape, sequence, title };

  void add_to_escape(char byte);
  void add_to_sequence(char byte);
  /// `command` is the last byte of an ANSI sequence.
  void move(char command, std::size_t count);
  void add_text(char byte);
  void draw_over();
  void end_line();

  Listener listener_;
  std::size_t max_line_bytes_ = runtime::value_of(line_mib_limit) << 20U;
  State state_ = State::text;
  std::string line_;
  std::size_t columns_ = 0;  ///< The characters in `line_`.
  std::size_t cursor_ = 0;
  std::size_t saved_cursor_ = 0;
  std::size_t count_ = 0;  ///< In an escape sequence.
  std::size_t rows_up_ = 0;
  /// Lines above the lowest, which may be drawn yet again, and whether each is a bar.
  std::vector<std::pair<std::string, bool>> redrawn_;
  bool has_returned_ = false;
  bool is_a_bar_ = false;
  bool is_cut_ = false;
  bool has_cut_a_line_ = false;
};

}  // namespace tuned::program
