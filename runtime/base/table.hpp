#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tuned {

/// Rows of printable cells.
using Table = std::vector<std::vector<std::string>>;

/// For each column of the first row, how wide the table is up to the end of that column.
[[nodiscard]] std::vector<std::size_t> column_ends(const Table& table);
/// A line for each row. Columns that pass `max_width` are left out whole, since half a number would
/// mislead.
[[nodiscard]] std::vector<std::string> format_table(const Table& table,
                                                    std::size_t max_width = SIZE_MAX);
/// One CSV cell of text, which no spreadsheet takes for a formula.
[[nodiscard]] std::string csv_text(std::string_view text);

}  // namespace tuned
