#include "tune/command/screen.hpp"

#include <algorithm>
#include <utility>

namespace tuned::command {
namespace {

constexpr char escape = '\x1b';
constexpr int max_rows_up = 50;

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
      if (byte == '[' || byte == ']') {
        state_ = byte == '[' ? State::sequence : State::title;
      } else if (byte >= '0') {
        state_ = State::text;
      }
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

void Screen::add_to_sequence(char byte) {
  if (byte >= '0' && byte <= '9') count_ = std::min(10 * count_ + (byte - '0'), max_rows_up);
  if (byte < '@') return;
  // To the first column, as some progress bars go in place of a carriage return.
  if (byte == 'G') has_returned_ = true;
  if (byte == 'A' || byte == 'F') {
    rows_up_ = std::min(rows_up_ + std::max(count_, 1), max_rows_up);
    redrawn_.clear();
    draw_over();
  }
  count_ = 0;
  state_ = State::text;
}

void Screen::add_text(char byte) {
  if (byte == '\n') return end_line();
  if (byte == '\r' || byte == '\b') {
    has_returned_ = has_returned_ || byte == '\r';
    while (byte == '\b' && !line_.empty() && is_continuation(line_.back())) line_.pop_back();
    if (byte == '\b' && !line_.empty()) line_.pop_back();
    return;
  }
  if (std::exchange(has_returned_, false)) draw_over();
  is_cut_ = is_cut_ || line_.size() == max_line_bytes_;
  if (!is_cut_ && byte != '\0') line_ += byte;
}

void Screen::draw_over() {
  if (!line_.empty() && !is_cut_) listener_.on_draw(line_, false);
  line_.clear();
  is_cut_ = false;
  is_a_bar_ = true;
}

void Screen::end_line() {
  has_cut_a_line_ = has_cut_a_line_ || is_cut_;
  // Back to a space or a comma, or the start of a number would pass for all of it.
  if (std::exchange(is_cut_, false)) line_.erase(line_.find_last_of(" \t,") + 1);
  has_returned_ = false;
  if (is_a_bar_ && !line_.empty()) listener_.on_draw(line_, true);
  redrawn_.emplace_back(std::exchange(line_, {}), std::exchange(is_a_bar_, false));
  if (rows_up_ > 0) {
    --rows_up_;
    return;
  }
  for (const auto& [line, is_a_bar] : std::exchange(redrawn_, {}))
    listener_.on_line(line, is_a_bar);
}

}  // namespace tuned::command
