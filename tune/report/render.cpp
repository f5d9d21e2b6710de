#include "tune/report/render.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tune/space/text.hpp"
#include "tune/terms/words.hpp"

namespace tuned::tune::detail {
namespace {

using Cells = std::vector<std::string>;

constexpr std::size_t max_cell_columns = 24;
constexpr std::size_t max_bar_columns = 30;
constexpr std::size_t max_table_rows = 20;
constexpr std::size_t gap_columns = 2;
// The places of a row's cells.
constexpr std::size_t state_cell = 1;
constexpr std::size_t iteration_cell = 2;
constexpr std::size_t metric_cell = 3;

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80; }

std::size_t columns_of(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count_if(text, starts_character));
}

std::string clip(std::string_view raw, std::size_t columns) {
  std::string text = printable(raw);
  if (columns_of(text) <= columns) return text;
  if (columns == 0) return {};
  std::size_t end = 0;
  for (std::size_t kept = 0; kept < columns; ++end) kept += starts_character(text[end]) ? 1U : 0U;
  return text.substr(0, end - 1) + "~";
}

std::string duration_text(double seconds) {
  const auto whole = static_cast<long long>(seconds);
  if (seconds < 10) return fmt::format("{:.1f}s", seconds);
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
}

std::string short_text(const Value& value) {
  if (value.kind() != Value::Kind::real) return value.text();
  return fmt::format("{:.5g}", value.as<double>().value_or(0));
}

std::string times(const Progress& progress, double seconds) {
  const int done = progress.finished() - progress.finished_earlier;
  const int left = progress.total - progress.finished();
  if (done <= 0 || left <= 0 || !progress.has_a_total) return duration_text(seconds);
  return fmt::format("{}, {} left", duration_text(seconds), duration_text(seconds / done * left));
}

std::string counts(const Progress& progress) {
  std::string text;
  for (const auto& [count, state] : {std::pair{progress.running, TrialState::running},
                                     {progress.paused, TrialState::paused},
                                     {progress.completed, TrialState::completed},
                                     {progress.stopped, TrialState::stopped},
                                     {progress.failed, TrialState::failed}}) {
    if (count > 0)
      text += fmt::format("{}{} {}", text.empty() ? "" : ", ", count, state_name(state));
  }
  return text.empty() ? "waiting for resources" : text;
}

std::string trials_done(const Progress& progress) {
  return progress.has_a_total ? fmt::format("{}/{} trials", progress.finished(), progress.total)
                              : fmt::format("{} trials", progress.finished());
}

std::string bar_line(const Progress& progress, double seconds, std::size_t columns) {
  std::string words = fmt::format("{}  {}", trials_done(progress), times(progress, seconds));
  if (!progress.has_a_total) return words;
  const std::size_t width = std::min(max_bar_columns, columns / 3);
  const double share = progress.total > 0 ? 1.0 * progress.finished() / progress.total : 1;
  const auto filled = static_cast<std::size_t>(std::min(share, 1.0) * static_cast<double>(width));
  return fmt::format("[{}{}] {}", std::string(filled, '#'), std::string(width - filled, '.'),
                     words);
}

Cells cells_of(const Progress::Row& row, bool is_best) {
  Cells cells{fmt::format("{}{}", row.id, is_best ? "*" : ""), std::string(state_name(row.state)),
              std::to_string(row.iteration), row.value ? short_text(*row.value) : ""};
  for (const auto& entry : row.params) cells.push_back(short_text(entry.second));
  return cells;
}

/// How wide the table is, up to and with the cell at `last`.
std::size_t width_through(const std::vector<Cells>& table, std::size_t last) {
  std::size_t total = last * gap_columns;
  for (std::size_t cell = 0; cell <= last; ++cell) {
    std::size_t width = 0;
    for (const Cells& row : table) {
      if (cell < row.size()) width = std::max(width, columns_of(clip(row[cell], max_cell_columns)));
    }
    total += width;
  }
  return total;
}

/// In a narrow window the state and then the iteration give way to the metric.
void narrow(std::vector<Cells>& table, std::size_t columns) {
  if (width_through(table, table.front().size() - 1) <= columns) return;
  table.front()[iteration_cell] = "iter";
  for (std::size_t metric = metric_cell;
       metric > state_cell && width_through(table, metric) > columns; --metric) {
    for (Cells& row : table) row.erase(row.begin() + state_cell);
  }
}

/// Columns that do not fit are left out whole, since half a number would mislead.
void add_aligned(std::vector<std::string>& lines, const std::vector<Cells>& table,
                 std::size_t columns) {
  const std::size_t first = lines.size();
  lines.resize(first + table.size());
  std::size_t used = 0;
  for (std::size_t column = 0; column < table.front().size(); ++column) {
    Cells cells;
    std::size_t width = 0;
    for (const Cells& row : table) {
      cells.push_back(column < row.size() ? clip(row[column], max_cell_columns) : "");
      width = std::max(width, columns_of(cells.back()));
    }
    if (used + width > columns) return;
    for (std::size_t row = 0; row < table.size(); ++row) {
      std::string& line = lines[first + row];
      line.append(used - columns_of(line), ' ').append(cells[row]);
    }
    used += width + gap_columns;
  }
}

/// The best trials and then the live ones, which get most of the room where there is too little.
std::vector<Cells> table_of(const Progress& progress, std::size_t room) {
  const std::size_t best = std::min(
      progress.best.size(), std::max((room + 2) / 3, room - std::min(room, progress.live.size())));
  const std::size_t live = std::min(progress.live.size(), room - best);
  if (best + live == 0) return {};
  std::vector<Cells> table{{"trial", "state", "iteration", progress.metric}};
  for (const auto& entry : (best > 0 ? progress.best : progress.live).front().params) {
    table.front().push_back(entry.first);
  }
  for (std::size_t row = 0; row < best; ++row)
    table.push_back(cells_of(progress.best[row], row == 0));
  for (std::size_t row = 0; row < live; ++row) table.push_back(cells_of(progress.live[row], false));
  return table;
}

}  // namespace

std::vector<std::string> render_table(const Progress& progress, double seconds, Window window) {
  const std::size_t columns = std::max<std::size_t>(window.columns, 2) - 1;
  const std::size_t rows = std::max<std::size_t>(window.rows, 2) - 1;
  Cells footer{bar_line(progress, seconds, columns), counts(progress)};
  if (!progress.last_error.empty()) {
    footer.push_back(progress.last_error.substr(0, progress.last_error.find('\n')));
  }
  footer.resize(std::min(footer.size(), rows));

  std::vector<std::string> lines;
  const std::size_t room = std::min(max_table_rows, rows - std::min(rows, footer.size() + 1));
  if (std::vector<Cells> table = table_of(progress, room); !table.empty()) {
    narrow(table, columns);
    add_aligned(lines, table, columns);
  }
  for (const std::string& line : footer) lines.push_back(clip(line, columns));
  return lines;
}

std::string render_line(const Progress& progress, double seconds) {
  std::string line = fmt::format("{} in {} ({})", trials_done(progress), times(progress, seconds),
                                 counts(progress));
  if (!progress.best.empty()) {
    const Progress::Row& best = progress.best.front();
    line += fmt::format("; best {} {} by trial {}", progress.metric,
                        short_text(best.value.value_or(0)), best.id);
  }
  return printable(line);
}

std::string render_best(const Progress& progress) {
  if (progress.best.empty()) return {};
  const Progress::Row& best = progress.best.front();
  return printable(fmt::format("best: trial {} with {} {}{}{}", best.id, progress.metric,
                               short_text(best.value.value_or(0)),
                               best.params.size() > 0 ? " at " : "", best.params.text()));
}

}  // namespace tuned::tune::detail
