#include "tune/program/output/metrics_file.hpp"

#include <fmt/format.h>
#include <glob.h>
#include <re2/re2.h>

#include <boost/tokenizer.hpp>
#include <tuned/error.hpp>

#include "runtime/base/files/files.hpp"
#include "tune/program/output/parse_hints.hpp"
#include "tune/program/output/text/line_kind.hpp"
#include "tune/program/output/text/pieces.hpp"

namespace tuned::program {
namespace {

namespace fs = std::filesystem;
using tune::detail::Stamp;

constexpr const char* white_space = " \t\r\n";

Words cells_of(std::string_view line, char separator) {
  const std::string text(line.substr(0, line.find_last_not_of("\r\n") + 1));
  const boost::escaped_list_separator<char> quoting("", std::string(1, separator), "\"");
  Words cells;
  for (const std::string& cell : boost::tokenizer(text, quoting)) cells.emplace_back(trimmed(cell));
  return cells;
}

/// The offset after the line that starts at `start`; `npos` where the line has no end.
std::size_t line_end(std::string_view text, std::size_t start) {
  const std::size_t end = text.find_first_of("\r\n", start);
  return end == npos ? npos : end + 1;
}

/// Past the comments at the top, but for the last where that is the header, as NumPy writes it.
std::string_view without_comments(std::string_view text) {
  static const RE2 comments(R"((?:\s*#[^\r\n]*[\r\n]+)*)", RE2::Latin1);
  static const RE2 header(R"(#([^\r\n]*[\r\n]+)$)", RE2::Latin1);
  re2::StringPiece rest = as_piece(text);
  RE2::Consume(&rest, comments);
  re2::StringPiece names;
  if (number_at(as_view(rest)) &&
      RE2::PartialMatch(as_piece(text.substr(0, text.size() - rest.size())), header, &names))
    return text.substr(text.size() - rest.size() - names.size());
  return as_view(rest);
}

}  // namespace

std::vector<Entry> MetricsText::new_entries(std::string_view text, bool is_final) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  text = without_comments(text);
  const std::size_t first = text.find_first_not_of(white_space);
  if (first == npos) return {};
  const bool is_json = text[first] == '{' || text[first] == '[';
  const bool has_grown = !read_.empty() && text.starts_with(read_) && text.size() > read_.size();
  const std::size_t start = has_grown ? read_.size() : 0;
  Parsed parsed = is_json ? parse_json(text, start, is_final) : parse_csv(text, start, is_final);
  if (parsed.entries.empty()) return {};
  Words signatures;
  for (const Entry& entry : parsed.entries) signatures.push_back(signature_of(entry));

  // A file that is written anew repeats its earlier rows.
  std::size_t known = has_grown ? signatures_.size() : 0;
  std::size_t skipped = 0;
  for (std::size_t at = 0; at < signatures.size() && known < signatures_.size(); ++at) {
    if (signatures[at].empty()) continue;
    if (signatures[at] != signatures_[known]) {
      signatures_.resize(known);
    } else {
      ++known;
      skipped = at + 1;
    }
  }
  if (known < signatures_.size()) return {};  // The rewrite is not complete yet.
  // One object with the same value again is the next iteration, unless it only gained names.
  const bool is_again = parsed.is_one_document && !has_grown && !is_final && text == read_;
  read_ = text.substr(0, parsed.size);
  if (is_again && parsed.entries.size() == 1) return std::move(parsed.entries);
  std::copy_if(signatures.begin() + static_cast<std::ptrdiff_t>(skipped), signatures.end(),
               std::back_inserter(signatures_), [](const auto& each) { return !each.empty(); });
  if (skipped > 0) {
    std::erase_if(parsed.entries[--skipped].pairs,
                  [this](const Pair& pair) { return is_named(pair.name, reading_.metric); });
  }
  parsed.entries.erase(parsed.entries.begin(),
                       parsed.entries.begin() + static_cast<std::ptrdiff_t>(skipped));
  return std::move(parsed.entries);
}

MetricsText::Parsed MetricsText::parse_json(std::string_view text, std::size_t start,
                                            bool is_final) const {
  Parsed parsed{.size = start};
  int depth = 0;
  int documents = 0;
  for (std::size_t at = start; at < text.size();) {
    const std::size_t end = std::min(line_end(text, at), text.size());
    depth += depth_of(text.substr(at, end - at));
    at = end;
    if (depth > 0 && at < text.size()) continue;
    const std::string_view document = text.substr(parsed.size, at - parsed.size);
    if (document.find_first_not_of(white_space) != npos) {
      auto entries = entries_of(document, reading_, Lists::of_a_file);
      if (!entries && !is_final) break;
      if (!entries) {
        throw Error(ErrorCode::failed, fmt::format("{} is not JSON from here on:\n  {}",
                                                   reading_.metrics_file, start_of(document)));
      }
      std::ranges::move(*entries, std::back_inserter(parsed.entries));
      ++documents;
    }
    parsed.size = at;
  }
  parsed.is_one_document = documents == 1;
  return parsed;
}

MetricsText::Parsed MetricsText::parse_csv(std::string_view text, std::size_t start,
                                           bool is_final) const {
  const std::size_t first = text.find_first_not_of(white_space);
  const std::size_t body = line_end(text, first);
  if (body == npos) return {};
  const std::string_view header = text.substr(first, body - first);
  const char separator = header[std::min(header.find_first_of(",\t;"), header.size() - 1)];
  const Words names = cells_of(header, separator);
  Parsed parsed{.size = std::max(start, body)};
  while (parsed.size < text.size() && (is_final || line_end(text, parsed.size) != npos)) {
    const std::size_t end = std::min(line_end(text, parsed.size), text.size());
    const std::string_view line = text.substr(std::exchange(parsed.size, end));
    const std::string_view row = line.substr(0, line.find_first_of("\r\n"));
    const Words cells = cells_of(row, separator);
    if (cells.empty() || line.starts_with('#')) continue;
    if (cells.size() > names.size() && !cells.back().empty()) {
      throw Error(ErrorCode::failed,
                  fmt::format("a row of {} has more cells than its header:\n  {}",
                              reading_.metrics_file, start_of(row)));
    }
    Entry& entry = parsed.entries.emplace_back();
    for (std::size_t column = 0; column < std::min(names.size(), cells.size()); ++column) {
      const std::vector<Pair> pairs = pairs_in("cell=" + cells[column], {});
      if (!pairs.empty() && pairs.front().name == "cell") {
        entry.pairs.push_back({names[column], pairs.front().number, pairs.front().doubt});
      } else if (is_a_blank(cells[column])) {
        entry.blanks.push_back(names[column]);
      } else if (names[column] == reading_.metric && cells != names) {
        entry.pairs.push_back({names[column], {}, cells[column]});
      } else if (cells != names && is_a_tag(names[column], cells[column])) {
        entry.tags += cells[column] + ' ';
      }
    }
  }
  return parsed;
}

std::string MetricsText::signature_of(const Entry& entry) const {
  std::string values;
  std::string counts;
  for (const Pair& pair : entry.pairs) {
    const bool is_the_metric = is_named(pair.name, reading_.metric);
    if (is_the_metric || is_a_count(pair.name) || pair.name == reading_.iteration)
      (is_the_metric ? values : counts) += fmt::format("{} ", pair.number.value);
  }
  return values.empty() ? "" : values + counts;
}

MetricsFile::MetricsFile(const fs::path& folder, const std::string& name, const Reading& reading,
                         bool is_resumed)
    : pattern_(name.starts_with('/') ? "" : folder.native() + '/'), text_(reading) {
  static const RE2 special(R"([\\*?\[])", RE2::Latin1);
  RE2::GlobalReplace(&pattern_, special, R"(\\\0)");
  pattern_ += name;
  if (is_resumed) {
    std::ignore = new_entries(false);
  } else if (const std::optional<fs::path> file = find(); file == folder / name) {
    fs::remove(*file);  // Left by a manual run; the program might append to it.
  } else if (file) {
    stamp_ = Stamp::of(fs::canonical(*file));
  }
}

std::vector<Entry> MetricsFile::new_entries(bool is_final) {
  const std::optional<fs::path> file = find();
  std::error_code gone;
  const std::optional<Stamp> stamp = file ? Stamp::of(fs::canonical(*file, gone)) : std::nullopt;
  if (!stamp || (stamp == stamp_ && !(is_final && is_this_runs_))) return {};
  is_this_runs_ = true;
  std::string text;
  try {
    text = read_whole(*file);
  } catch (const std::exception& error) {
    if (is_final || !errno_of(error)) throw;
    return {};  // It is being replaced.
  }
  if (Stamp::of(fs::canonical(*file, gone)) != stamp && !is_final) return {};
  stamp_ = stamp;
  return text_.new_entries(text, is_final);
}

std::optional<fs::path> MetricsFile::find() const {
  glob_t found{};
  ::glob(pattern_.c_str(), 0, nullptr, &found);
  const std::vector<fs::path> files(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
  std::error_code gone;
  const auto newest = std::ranges::max_element(
      files, {}, [&gone](const fs::path& file) { return fs::last_write_time(file, gone); });
  return newest != files.end() ? std::optional(*newest) : std::nullopt;
}

}  // namespace tuned::program
