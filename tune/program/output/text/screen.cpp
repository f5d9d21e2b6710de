#include "tune/program/output/text/screen.hpp"

#include <algorithm>
#include <utility>

namespace tuned::program {
namespace {

constexpr char escape = '\x1b';
constexpr std::size_t max_rows_up = 50;
constexpr std::size_t max_count = 100'000;

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80; }

}  // namespace

void Screen::add(std::string_view bytes) {
  for (const char byte : bytes) {
    if (byte == '\n') state_ = State::text;  // A broken sequence costs no more than its line.
    if (byte == escape) {
      state_ = State::escape;
    } else if (state_ == State::text) {
      add_text(byte);
    } else if (state_ == State::escape) {
      add_to_escape(byte);
    } else if (state_ == State::sequence) {
      add_to_sequence(byte);
    } else if (byte == '\a') {
      state_ = State::text;
    }
  }
}

void Screen::finish() {
  rows_up_ = 0;
  end_line();
}

void Screen::add_to_escape(char byte) {
  if (byte == '7' || byte == '8') move(byte == '7' ? 's' : 'u', 1);
  if (byte == '[' || byte == ']') {
    state_ = byte == '[' ? State::sequence : State::title;
  } else if (byte >= '0') {
    state_ = State::text;
  }
}

void Screen::add_to_sequence(char byte) {
  if (byte >= '0' && byte <= '9')
    count_ = std::min(10 * count_ + static_cast<std::size_t>(byte - '0'), max_count);
  if (byte < '@') return;
  move(byte, std::max<std::size_t>(std::exchange(count_, 0), 1));
  state_ = State::text;
}

void Screen::move(char command, std::size_t count) {
  switch (command) {
    case 'A':  // Up.
    case 'F':
      rows_up_ = std::min(rows_up_ + count, max_rows_up);
      redrawn_.clear();
      cursor_ = 0;
      return draw_over();
    case 'B':  // Down.
    case 'E':
      for (count = std::min(count, max_rows_up); count > 0; --count) end_line();
      return;
    case 'C':  // Right.
      cursor_ += count;
      return;
    case 'D':  // Left.
      cursor_ -= std::min(count, cursor_);
      return;
    case 'G':  // To a column.
      cursor_ = count - 1;
      has_returned_ = has_returned_ || count == 1;
      return;
    case 'H':  // To a place on the screen, which is drawn anew.
      return add_text('\r');
    case 's':
      saved_cursor_ = cursor_;
      return;
    case 'u':
      cursor_ = saved_cursor_;
      return;
    default:
      return;
  }
}

void Screen::add_text(char byte) {
  if (byte == '\n') return end_line();
  if (byte == '\b') return move('D', 1);
  if (byte == '\r') return move('G', 1);
  if (byte == '\0') return;
  if (std::exchange(has_returned_, false) || cursor_ < columns_) draw_over();
  if (cursor_ > columns_ && !is_cut_) {
    cursor_ = std::min(cursor_, columns_ + terminal_columns);
    line_.append(cursor_ - std::exchange(columns_, cursor_), ' ');
  }
  is_cut_ = is_cut_ || line_.size() >= max_line_bytes_;
  if (is_cut_) return;
  line_ += byte;
  if (!is_continuation(byte)) cursor_ = ++columns_;
}

/// Erases from the cursor on. Not before text follows, since a bar may go back and then end.
void Screen::draw_over() {
  if (!line_.empty() && !is_cut_) listener_.on_draw(line_, false);
  for (; columns_ > cursor_; --columns_) {
    while (is_continuation(line_.back())) line_.pop_back();
    line_.pop_back();
  }
  if (columns_ == 0) line_.clear();
  is_cut_ = is_cut_ && columns_ > 0;
  is_a_bar_ = true;
}

void Screen::end_line() {
  has_cut_a_line_ = has_cut_a_line_ || is_cut_;
  // Trim a cut line to a space or a comma, so that half a number is not read as a whole one.
  if (std::exchange(is_cut_, false)) line_.erase(line_.find_last_of(" \t,") + 1);
  has_returned_ = false;
  cursor_ = columns_ = 0;
  if (is_a_bar_ && !line_.empty()) listener_.on_draw(line_, true);
  redrawn_.emplace_back(std::exchange(line_, {}), std::exchange(is_a_bar_, false));
  if (rows_up_ > 0) {
    --rows_up_;
    return;
  }
  for (const auto& [line, is_a_bar] : std::exchange(redrawn_, {}))
    listener_.on_line(line, is_a_bar);
}

}  // namespace tuned::program
