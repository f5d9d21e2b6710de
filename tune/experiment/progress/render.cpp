#include "tune/experiment/progress/render.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "runtime/base/table.hpp"
#include "runtime/base/text.hpp"
#include "tune/proto/words.hpp"

namespace tuned::tune::detail {
namespace {

using Cells = std::vector<std::string>;

constexpr std::size_t max_cell_columns = 24;
constexpr std::size_t max_bar_columns = 30;
constexpr std::size_t max_table_rows = 20;
// The indexes of a row's cells.
constexpr std::size_t state_cell = 1;
constexpr std::size_t iteration_cell = 2;
constexpr std::size_t metric_cell = 3;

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

/// In a narrow window the state and then the iteration give way to the metric.
void narrow(Table& table, std::size_t columns) {
  if (column_ends(table).back() <= columns) return;
  table.front()[iteration_cell] = "iter";
  for (std::size_t metric = metric_cell;
       metric > state_cell && column_ends(table)[metric] > columns; --metric) {
    for (Cells& row : table) row.erase(row.begin() + state_cell);
  }
}

/// The best trials and then the live ones, which get most of the room where there is too little.
Table table_of(const Progress& progress, std::size_t room) {
  const std::size_t best = std::min(
      progress.best.size(), std::max((room + 2) / 3, room - std::min(room, progress.live.size())));
  const std::size_t live = std::min(progress.live.size(), room - best);
  if (best + live == 0) return {};
  Table table{{"trial", "state", "iteration", progress.metric}};
  for (const auto& entry : (best > 0 ? progress.best : progress.live).front().params) {
    table.front().push_back(entry.first);
  }
  for (std::size_t row = 0; row < best; ++row)
    table.push_back(cells_of(progress.best[row], row == 0));
  for (std::size_t row = 0; row < live; ++row) table.push_back(cells_of(progress.live[row], false));
  for (Cells& row : table) {
    for (std::string& cell : row) cell = clip(cell, max_cell_columns);
  }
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
  if (Table table = table_of(progress, room); !table.empty()) {
    narrow(table, columns);
    lines = format_table(table, columns);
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
