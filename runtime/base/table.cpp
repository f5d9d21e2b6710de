#include "runtime/base/table.hpp"

#include <algorithm>

#include "runtime/base/text.hpp"

namespace tuned {

constexpr std::size_t column_gap = 2;

std::vector<std::size_t> column_ends(const Table& table) {
  std::vector<std::size_t> ends;
  for (std::size_t column = 0; column < table.front().size(); ++column) {
    std::size_t width = 0;
    for (const auto& row : table) {
      if (column < row.size()) width = std::max(width, display_width(row[column]));
    }
    ends.push_back(ends.empty() ? width : ends.back() + column_gap + width);
  }
  return ends;
}

std::vector<std::string> format_table(const Table& table, std::size_t max_width) {
  std::vector<std::size_t> ends = column_ends(table);
  std::erase_if(ends, [max_width](std::size_t end) { return end > max_width; });
  std::vector<std::string> lines;
  for (const auto& row : table) {
    std::string& line = lines.emplace_back();
    for (std::size_t column = 0, width = 0; column < std::min(row.size(), ends.size()); ++column) {
      const std::size_t start = column == 0 ? 0 : ends[column - 1] + column_gap;
      line.append(start - width, ' ').append(row[column]);
      width = start + display_width(row[column]);
    }
  }
  return lines;
}

std::string csv_text(std::string_view text) {
  const auto starts_with_any = [text](std::string_view letters) {
    return !text.empty() && letters.find(text.front()) != std::string_view::npos;
  };
  std::string cell(starts_with_any("=+-@\t\r") ? "'" : "");
  cell += as_utf8(text);
  std::ranges::replace(cell, '\0', ' ');
  if (cell.find_first_of(",;\"\t\r\n") == std::string::npos && !starts_with_any("0123456789. ")) {
    return cell;
  }
  std::string quoted = "\"";
  for (const char letter : cell) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted += '"';
}

}  // namespace tuned
