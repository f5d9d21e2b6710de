// A table of results, as programs and spreadsheets save it.
#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/trim.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>

#include "tune/space/same_value.hpp"
#include "tune/storage/sources/sources.hpp"

namespace tuned::tune::detail {
namespace {

using Cells = std::vector<std::string>;

/// A title or notes may come first.
constexpr int max_rows_above_header = 50;

std::string without_byte_order_mark(const std::string& bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) return bytes.substr(3);
  const bool is_big_endian = bytes.starts_with("\xFE\xFF");
  if (!is_big_endian && !bytes.starts_with("\xFF\xFE")) return bytes;
  std::u16string units;
  for (std::size_t at = 2; at + 1 < bytes.size(); at += 2) {
    const auto high = static_cast<unsigned char>(bytes[is_big_endian ? at : at + 1]);
    const auto low = static_cast<unsigned char>(bytes[is_big_endian ? at + 1 : at]);
    units.push_back(static_cast<char16_t>(high << 8U | low));
  }
  return boost::locale::conv::utf_to_utf<char>(units);
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [word](auto each) { return is_same_word(word, each); });
}

/// The rows of RFC 4180, with any separator and any line ending.
class CsvRows {
 public:
  CsvRows(std::string_view text, char separator) : text_(text), separator_(separator) {}

  [[nodiscard]] bool has_more() const { return !text_.empty(); }
  [[nodiscard]] char separator() const { return separator_; }
  [[nodiscard]] bool has_an_open_quote() const { return is_quoted_; }

  [[nodiscard]] Cells next() {
    ++row_;
    Cells cells(1);
    while (has_more()) {
      const char letter = text_.front();
      text_.remove_prefix(1);
      const bool is_escaped = letter == '"' && is_quoted_ && skip('"');
      if (letter == '"' && !is_escaped && (is_quoted_ || boost::trim_copy(cells.back()).empty())) {
        is_quoted_ = !is_quoted_;
      } else if (!is_quoted_ && letter == separator_) {
        cells.emplace_back();
      } else if (!is_quoted_ && (letter == '\r' || letter == '\n')) {
        if (letter == '\r') skip('\n');
        break;
      } else {
        cells.back() += letter;
      }
    }
    for (std::string& cell : cells) boost::trim(cell);
    return cells;
  }

  [[noreturn]] void fail(const std::string& fault) const {
    throw Error(ErrorCode::invalid_argument, fmt::format("row {}: {}", row_, fault));
  }

 private:
  bool skip(char letter) {
    const bool is_next = text_.starts_with(letter);
    if (is_next) text_.remove_prefix(1);
    return is_next;
  }

  std::string_view text_;
  char separator_;
  bool is_quoted_ = false;
  int row_ = 0;
};

/// Also under the names that trials.csv and Optuna's trials_dataframe() give it.
std::optional<std::size_t> column_named(const Cells& header, const std::string& name,
                                        std::initializer_list<const char*> prefixes = {""}) {
  for (const bool ignores_case : {false, true}) {
    for (const char* prefix : prefixes) {
      const auto fits = [&, whole = prefix + name](const std::string& cell) {
        return ignores_case ? is_same_word(cell, whole) : cell == whole;
      };
      const auto found = std::ranges::find_if(header, fits);
      if (found == header.end()) continue;
      if (std::none_of(found + 1, header.end(), fits)) return found - header.begin();
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("two columns are named \"{}\". Rename one.", *found));
    }
  }
  return std::nullopt;
}

std::optional<std::size_t> metric_column_in(const Cells& header, const Setup& setup) {
  return column_named(header, setup.metric, {"reported/", "", "values_", "user_attrs_"});
}

/// The header is the first row that has the metric beside other cells, by some separator.
std::pair<Cells, CsvRows> find_header(std::string_view text, const Setup& setup) {
  std::vector<CsvRows> readings{{text, ','}, {text, ';'}, {text, '\t'}, {text, '|'}};
  for (int row = 0; row <= max_rows_above_header; ++row) {
    for (CsvRows& rows : readings) {
      Cells cells = rows.next();
      if (cells.size() > 1 && metric_column_in(cells, setup)) return {std::move(cells), rows};
    }
  }
  if (text.find('\0') != std::string_view::npos) {
    throw Error(ErrorCode::invalid_argument,
                "this is no experiment, Optuna storage or CSV table. Save a spreadsheet as CSV.");
  }
  throw Error(
      ErrorCode::invalid_argument,
      fmt::format("no column is named \"{}\". Give the metric's column that name. The table "
                  "starts with: {:.200}",
                  setup.metric, text.substr(0, text.find_first_of("\r\n"))));
}

class TableReader {
 public:
  TableReader(std::pair<Cells, CsvRows> start, const Setup& setup)
      : setup_(setup),
        header_(std::move(start.first)),
        rows_(start.second),
        metric_(metric_column_in(header_, setup).value()) {
    for (const Space::Entry& entry : setup.space) {
      const auto& [name, domain] = entry;
      if (const auto column = column_named(header_, name, {"config/", "params_", ""})) {
        if (domain.size() != 1U) columns_.emplace_back(*column, &entry);
      } else if (domain.size() != 1U && domain.conditions().empty() && !domain.earlier_value()) {
        rows_.fail(
            fmt::format("no column is named \"{0}\". Add one, or give space.{0} the value "
                        "that all rows had, as `earlier: VALUE`.",
                        name));
      }
    }
    state_ = column_named(header_, "state", {"trial_", ""});
  }

  [[nodiscard]] PastSearch read() {
    PastSearch search;
    while (rows_.has_more()) {
      Cells cells = rows_.next();
      if (rows_.has_an_open_quote()) rows_.fail("a quote is not closed.");
      if (cells == header_ || cells.front().starts_with("# ")) continue;
      while (!cells.empty() && cells.back().empty()) cells.pop_back();
      if (cells.size() > header_.size()) {
        rows_.fail("it has more cells than the header. Put quotes around a cell with a separator.");
      }
      cells.resize(header_.size());
      if (std::optional<PastTrial> trial = trial_in(cells)) search.push_back(*std::move(trial));
    }
    return search;
  }

 private:
  static bool is_blank(std::string_view cell) {
    return is_one_of(cell, {"", "-", "nan", "na", "n/a", "#n/a", "null", "none"});
  }

  std::optional<PastTrial> trial_in(const Cells& cells) {
    const std::string state = state_ ? cells[*state_] : "";
    if (is_blank(cells[metric_]) ||
        is_one_of(state, {"failed", "fail", "running", "pending", "paused", "waiting"})) {
      return std::nullopt;
    }
    PastTrial trial{.cost = setup_.cost(number_at(cells, metric_)),
                    .is_partial = is_one_of(state, {"stopped", "pruned"})};
    for (const auto& [column, entry] : columns_) {
      if (auto value = value_at(cells, column, entry->second))
        trial.params.set(entry->first, *value);
    }
    return trial;
  }

  std::optional<Value> value_at(const Cells& cells, std::size_t column, const Domain& domain) {
    std::string cell = cells[column];
    if (cell.starts_with('\'')) cell.erase(0, 1);  // It keeps a text from being a formula.
    if (Value listed = read_as(domain, cell); !domain.values().empty() && domain.contains(listed)) {
      return listed;
    }
    if (is_blank(cell)) return std::nullopt;
    const auto is_a_number = [](const Value& each) { return each.as<double>().has_value(); };
    if (!std::ranges::all_of(domain.values(), is_a_number)) return cell;
    return number_at(cells, column);
  }

  /// With a decimal point or a decimal comma, but one kind in all the table, and no other mark.
  double number_at(const Cells& cells, std::size_t column) {
    std::string text = cells[column];
    const bool is_percentage = text.ends_with('%');
    if (is_percentage) boost::trim_right(text.erase(text.size() - 1));
    const std::size_t mark = text.find_first_of(".,");
    if (mark != std::string::npos) {
      const bool may_group_thousands = text[mark] == ',' && rows_.separator() != ';' &&
                                       text.size() == mark + 4 && !text.starts_with("0,") &&
                                       !text.starts_with("-0,") && decimal_mark_ != ',';
      if (may_group_thousands || decimal_mark_.value_or(text[mark]) != text[mark]) {
        rows_.fail(
            fmt::format("in {} = {}, the mark may be decimal or group thousands. Save the "
                        "table with one decimal mark, and no thousands separator.",
                        header_[column], text));
      }
      decimal_mark_ = std::exchange(text[mark], '.');
    }
    if (const auto number = number_in(text)) return *number / (is_percentage ? 100 : 1);
    rows_.fail(
        fmt::format("{} needs a plain number, but has \"{:.60}\". Correct it, or remove the row.",
                    header_[column], cells[column]));
  }

  const Setup& setup_;
  Cells header_;
  CsvRows rows_;
  std::size_t metric_;
  std::optional<std::size_t> state_;
  std::vector<std::pair<std::size_t, const Space::Entry*>> columns_;
  std::optional<char> decimal_mark_;
};

}  // namespace

PastSearch read_table(const std::string& bytes, const Setup& setup) {
  const std::string text = without_byte_order_mark(bytes);
  return TableReader(find_header(text, setup), setup).read();
}

}  // namespace tuned::tune::detail
