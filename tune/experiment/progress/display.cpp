#include "tune/experiment/progress/display.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <utility>

#include "runtime/base/files/file_io.hpp"
#include "runtime/base/terminal.hpp"
#include "runtime/base/text.hpp"
#include "tune/analysis/remarks.hpp"
#include "tune/analysis/winner.hpp"
#include "tune/experiment/progress/render.hpp"

namespace tuned::tune::detail {
namespace {

// A log gets a line when trials have finished, after a pause of a tenth of the time so far.
constexpr double min_pause_s = 2;
constexpr double max_pause_s = 60;

using runtime::erase_below;
constexpr std::string_view down_or_scroll = "\033D";  // Unlike a newline, it keeps the column.
constexpr std::string_view save_cursor = "\0337";
constexpr std::string_view restore_cursor = "\0338";
constexpr std::string_view erase_line_end = "\x1b[K";
// Wide characters may take more room than was counted, and a line that wrapped could not be erased.
constexpr std::string_view wrap_off = "\x1b[?7l";
constexpr std::string_view wrap_on = "\x1b[?7h";

bool is_terminal(int fd) {
  const char* kind = std::getenv("TERM");
  return ::isatty(fd) == 1 && (kind == nullptr || std::string_view(kind) != "dumb");
}

Window window_of(int fd) {
  winsize size{};
  if (::ioctl(fd, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0) return {};
  return {size.ws_col, size.ws_row};
}

/// Writes without SIGPIPE, so that a closed pipe loses the text but does not end the program.
void write_quietly(int fd, std::string_view text) {
  sigset_t pipe_signal;
  sigset_t former;
  ::sigemptyset(&pipe_signal);
  ::sigaddset(&pipe_signal, SIGPIPE);
  ::pthread_sigmask(SIG_BLOCK, &pipe_signal, &former);
  const timespec at_once{};
  if (!write_all(fd, text) && errno == EPIPE) ::sigtimedwait(&pipe_signal, nullptr, &at_once);
  ::pthread_sigmask(SIG_SETMASK, &former, nullptr);
}

void hide_a_false_winner(Progress& progress) {
  if (progress.metric == no_metric) {
    progress.metric.clear();
    progress.best.clear();
    for (Progress::Row& row : progress.live) row.value.reset();
  }
  if (progress.best.empty()) return;
  const Progress::Row& best = progress.best.front();
  if (!refusal_of(progress.dir, best.id, best.cut_short).empty()) progress.best.clear();
}

}  // namespace

Display::~Display() {
  make_way();
  if (is_live_) runtime::table_is_up() = false;
}

void Display::show(Progress progress) {
  hide_a_false_winner(progress);
  introduce(progress);
  if (progress.is_stopping && !std::exchange(is_stopping_, true)) {
    make_way();
    say("stopping once the trials have saved checkpoints. A second signal stops at once.");
  }
  if (is_live_) return draw(progress);
  const double now = seconds();
  const double pause = progress.finished() == finished_at_last_line_
                           ? max_pause_s
                           : std::clamp(now / 10, min_pause_s, max_pause_s);
  if (now - last_line_s_ < pause) return;
  last_line_s_ = now;
  finished_at_last_line_ = progress.finished();
  if (std::exchange(last_error_, progress.last_error) != progress.last_error) {
    say(last_error_.substr(0, last_error_.find('\n')));
  }
  say(render_line(progress, now));
}

void Display::make_way() {
  if (std::exchange(is_drawn_, false)) write_quietly(fd_, erase_below);
}

void Display::announce(Progress progress, const std::string& line) {
  hide_a_false_winner(progress);
  introduce(progress);
  make_way();
  say(render_line(progress, seconds()));
  say(line);
  last_line_s_ = seconds();
}

void Display::update(const std::string& line) {
  const double now = seconds();
  if (now - last_line_s_ < std::clamp(now / 10, min_pause_s, max_pause_s)) return;
  last_line_s_ = now;
  say(line);
}

void Display::finish(Progress progress, const std::vector<std::string>& remarks) {
  hide_a_false_winner(progress);
  introduce(progress);
  if (is_live_) {
    progress.last_error.clear();  // The remarks quote an error in full.
    make_way();
    for (const std::string& line : render_table(progress, seconds(), window_of(fd_))) say(line);
  } else {
    say(render_line(progress, seconds()));
  }
  for (const std::string& remark : remarks) say(remark);
  say(render_best(progress));
}

double Display::seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - started_).count();
}

void Display::introduce(const Progress& progress) {
  if (!name_.empty()) return;
  name_ = printable(progress.dir.filename().native());
  is_live_ = is_terminal(fd_) && !runtime::table_is_up().exchange(true);
  finished_at_last_line_ = progress.finished_earlier;
  const std::string earlier = fmt::format(", {} of them done earlier", progress.finished_earlier);
  const std::string planned = progress.has_a_total ? fmt::format("{} trial{}", progress.total,
                                                                 progress.total == 1 ? "" : "s")
                                                   : "no set number of trials";
  say(fmt::format("{}{}; results in {}", planned, progress.finished_earlier > 0 ? earlier : "",
                  progress.dir.native()));
}

void Display::draw(const Progress& progress) {
  const std::vector<std::string> lines = render_table(progress, seconds(), window_of(fd_));
  // Scroll first to make room, since a saved cursor position does not move with scrolling.
  std::string text(erase_line_end);
  for (std::size_t line = 0; line < lines.size(); ++line) text += down_or_scroll;
  text.append(fmt::format("\x1b[{}A", lines.size())).append(save_cursor).append(wrap_off);
  // The cursor's own line stays free for whatever is printed next.
  for (const std::string& line : lines) text.append("\r\n").append(erase_line_end).append(line);
  write_quietly(fd_, text.append(erase_below).append(wrap_on).append(restore_cursor));
  is_drawn_ = true;
}

void Display::say(const std::string& text) const {
  // In a log the lines of several experiments may mix.
  const std::string mark = is_live_ ? "" : "[" + name_ + "] ";
  std::string lines;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    lines += mark + printable(line) + '\n';
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
  }
  if (!lines.empty()) write_quietly(fd_, lines);
}

}  // namespace tuned::tune::detail
