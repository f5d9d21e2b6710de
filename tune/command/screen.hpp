#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/client/limit.hpp"

namespace tuned::command {

/// Of a longer line, only the start is searched for metrics.
constexpr runtime::Limit line_mib_limit{"TUNED_MAX_LINE_MIB", 1, 1024};

/// Turns a stream into the lines that a terminal would be left with: without colours, and with only
/// the last state of a progress bar.
class Screen {
 public:
  using Take = std::function<void(std::string_view line)>;

  void add(std::string_view bytes, const Take& take);
  /// The last line needs no end.
  void finish(const Take& take);
  [[nodiscard]] bool has_cut_a_line() const { return has_cut_a_line_; }

 private:
  enum class State { text, escape, sequence, title };

  void add_to_sequence(char byte);
  void add_text(char byte, const Take& take);
  void end_line(const Take& take);

  std::size_t max_line_bytes_ = runtime::value_of(line_mib_limit) << 20U;
  State state_ = State::text;
  std::string line_;
  int count_ = 0;  ///< In an escape sequence.
  int rows_up_ = 0;
  std::vector<std::string> redrawn_;  ///< Lines above the lowest, which may be drawn yet again.
  bool has_returned_ = false;
  bool is_cut_ = false;
  bool has_cut_a_line_ = false;
};

}  // namespace tuned::command
