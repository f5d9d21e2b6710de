#include "tune/program/output/text/documents.hpp"

#include <re2/re2.h>

#include <nlohmann/json.hpp>

#include "tune/program/output/text/line_kind.hpp"
#include "tune/program/output/text/pieces.hpp"

namespace tuned::program {
namespace {

using Json = nlohmann::json;

/// Each inner name repeats the outer ones, so long ones would multiply the size of the text.
constexpr std::size_t max_path_bytes = 500;

/// Python writes NaN and Infinity, which JSON lacks, and prints a dict with its own words.
std::string as_json(std::string_view text) {
  static const RE2 token(
      R"re((?s)("(?:[^"\\]|\\.)*"|[^"'A-Za-z-]+|-?\d[\w.+-]*)|'((?:[^'\\]|\\.)*)'|(-?[A-Za-z]+|-))re",
      RE2::Latin1);
  static const RE2 not_finite("(?i)-?(?:nan|inf|infinity)");
  std::string json;
  std::string plain;
  std::string quoted;
  std::string word;
  re2::StringPiece rest = as_piece(text);
  while (RE2::Consume(&rest, token, &plain, &quoted, &word)) {
    if (!plain.empty()) {
      json += plain;
    } else if (word == "True" || word == "False" || word == "None") {
      json += "null";
    } else if (!word.empty() && !RE2::FullMatch(word, not_finite)) {
      json += word;
    } else {
      json += Json(quoted + word).dump(-1, ' ', false, Json::error_handler_t::replace);
    }
  }
  return json.append(rest.data(), rest.size());
}

bool is_a_history(const Json& list, const Reading& reading) {
  const auto counts = [&](const Json& row) {
    return row.is_object() && std::ranges::any_of(row.items(), [&](const auto& item) {
             return item.key() == reading.iteration || is_a_count(item.key());
           });
  };
  const auto has_the_metric = [&](const Json& row) { return row.contains(reading.metric); };
  return list.is_array() && std::ranges::all_of(list, counts) &&
         std::ranges::any_of(list, has_the_metric);
}

/// As in Google Benchmark's {"real_time": 1.5, "time_unit": "ms"}, or {"value": 3, "unit": "MB"}.
std::string unit_beside(const std::string& key, const Json& object) {
  for (const std::string& name :
       {key + "_unit", std::string(key.ends_with("time") ? "time_unit" : ""),
        std::string(key == "value" ? "unit" : "")}) {
    const auto unit = object.find(name);
    if (!name.empty() && unit != object.end() && unit->is_string()) return *unit;
  }
  return {};
}

class Flattener {
 public:
  Flattener(const Reading& reading, Lists lists) : reading_(reading), lists_(lists) {}

  std::vector<Entry> entries_of(const Json& document) && {
    if (document.is_array() && lists_ == Lists::of_a_file) {
      add_rows(document);
    } else {
      add("", document, whole_);
    }
    const auto has_columns = [this] { return columns_.contains(reading_.metric); };
    for (std::size_t row = 0; has_columns() && row < columns_[reading_.metric]->size(); ++row) {
      Entry& entry = rows_.emplace_back();
      for (const auto& [name, column] : columns_) {
        if (row < column->size()) add_value(name, (*column)[row], entry);
      }
    }
    // What stands beside a history comes after its rows, as a program's last words would.
    rows_.push_back(std::move(whole_));
    return std::move(rows_);
  }

 private:
  void add_rows(const Json& list) {
    for (const Json& row : list) {
      Entry entry;
      add("", row, entry);
      rows_.push_back(std::move(entry));
    }
  }

  void add(const std::string& name, const Json& value, Entry& entry) {
    if (name.size() > max_path_bytes) return;
    if (!value.is_structured()) return add_value(name, value, entry);
    if (&entry == &whole_ && is_a_history(value, reading_)) return add_rows(value);
    if (value.is_array() && !value.empty() && !value.front().is_structured()) {
      if (lists_ == Lists::of_a_file && &entry == &whole_) {
        columns_[name] = &value;
      } else if (name == reading_.metric && value.size() == 1) {
        add_value(name, value.front(), entry);
      } else if (name == reading_.metric) {
        entry.unreadable = "a list";
      }
      return;
    }
    for (const auto& item : value.items()) {
      const std::size_t before = entry.pairs.size();
      add(name.empty() && !item.key().empty() ? item.key() : name + '/' + item.key(), item.value(),
          entry);
      if (item.value().is_number() && entry.pairs.size() > before)
        entry.pairs.back().number.unit = unit_beside(item.key(), value);
    }
  }

  void add_value(const std::string& name, const Json& value, Entry& entry) const {
    if (value.is_null()) entry.blanks.push_back(name);
    if (!value.is_number() && !value.is_string()) return;
    const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
    const std::optional<Number> number = number_at(text);
    const std::string_view rest = std::string_view(text).substr(number ? number->size : 0);
    if (number && (rest.empty() || trimmed(rest) == "%")) {
      entry.pairs.push_back({name, *number});
    } else if (number && name == reading_.metric && lists_ == Lists::of_a_file) {
      entry.pairs.push_back({name, *number, text});  // Skipping it would keep an old value.
    } else if (is_a_blank(text)) {
      entry.blanks.push_back(name);
    } else if (name == reading_.metric) {
      entry.unreadable = text;
    } else if (is_a_tag(name, text)) {
      entry.tags += text + ' ';
    }
  }

  const Reading& reading_;
  Lists lists_;
  Entry whole_;
  std::vector<Entry> rows_;
  std::map<std::string, const Json*> columns_;
};

}  // namespace

std::optional<std::vector<Entry>> entries_of(std::string_view text, const Reading& reading,
                                             Lists lists) {
  Json document = Json::parse(text, nullptr, false);
  if (document.is_discarded()) document = Json::parse(as_json(text), nullptr, false);
  if (!document.is_structured()) return std::nullopt;
  return Flattener(reading, lists).entries_of(document);
}

bool is_a_blank(std::string_view text) {
  static const RE2 blank("(?i)|-|n/?a|none|null");
  return RE2::FullMatch(as_piece(text), blank);
}

std::optional<std::size_t> document_start(std::string_view line) {
  static const RE2 opening(R"(((?:\[\s*)*\{\s*(?:["']|$)|^\s*\[\s*$))", RE2::Latin1);
  re2::StringPiece found;
  if (line.find_first_of("{[") == std::string_view::npos ||
      !RE2::PartialMatch(as_piece(line), opening, &found))
    return std::nullopt;
  return static_cast<std::size_t>(found.data() - line.data());
}

bool may_be_in_a_document(std::string_view line) {
  static const RE2 tokens(
      R"re((?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[-+\s\d.eE,:{}\[\]]|(?i:true|false|null|none|nan|inf(?:inity)?))*)re",
      RE2::Latin1);
  return RE2::FullMatch(as_piece(line), tokens);
}

int depth_of(std::string_view text) {
  int depth = 0;
  char quote = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char byte = text[at];
    if (quote != 0) {
      if (byte == '\\') ++at;
      if (byte == quote) quote = 0;
    } else if (byte == '"' || byte == '\'') {
      quote = byte;
    } else {
      depth += (byte == '{' || byte == '[' ? 1 : 0) - (byte == '}' || byte == ']' ? 1 : 0);
    }
  }
  return depth;
}

}  // namespace tuned::program
