#include "runtime/config/document.hpp"

#include <fmt/format.h>
#include <re2/re2.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <map>
#include <sstream>

#include "runtime/base/limit.hpp"
#include "runtime/base/text.hpp"

namespace tuned::config {
namespace {

constexpr std::size_t none = std::string::npos;

using runtime::Limit;
using runtime::value_of;

constexpr Limit max_mebibytes{"TUNED_MAX_FILE_MIB", 4, 1024};
constexpr Limit max_levels{"TUNED_MAX_FILE_LEVELS", 64, 400};  // The parser stops at 500.
constexpr Limit max_values{"TUNED_MAX_FILE_VALUES", 1'000'000, 1'000'000'000};
/// A few aliases of one long text are few values, and could still fill the memory.
constexpr std::size_t max_growth_by_aliases = 16;

Error refusal(const Limit& limit, const std::string& place, const std::string& unit) {
  return {ErrorCode::limit_exceeded,
          fmt::format("{}: the file has more than {} {}. Set {} to allow more.", place,
                      value_of(limit), unit, limit.variable)};
}

/// The size of a part of a document, once its aliases are expanded.
struct Extent {
  std::size_t values = 1;
  std::size_t text_bytes = 0;
  std::size_t levels = 0;

  void include(const Extent& part) {
    values += part.values;
    text_bytes += part.text_bytes;
    levels = std::max(levels, part.levels + 1);
  }
};

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  for (std::size_t start = 0, end = 0; end != none; start = end + 1) {
    end = text.find('\n', start);
    lines.push_back(text.substr(start, end - start));
  }
  return lines;
}

/// A line for an error. Of a long line, such as all of a JSON file, only the part around `column`.
std::string quoted_line(std::string_view line, std::size_t index, std::size_t column) {
  constexpr std::size_t max_columns = 120;
  const std::size_t cut = column > max_columns / 2 && line.size() > max_columns
                              ? line.find_last_of(" ,", column - max_columns / 2)
                              : none;
  const std::string part = cut == none ? std::string(line) : '~' + std::string(line.substr(cut));
  return fmt::format("\n{:5} | {}", index + 1, clip(with_invisibles_shown(part), max_columns));
}

/// Quotes the line at `mark`, and the last before it that is no comment: the parser often notices a
/// mistake one line late.
Error quoting_fault(std::string_view text, const std::string& name, const YAML::Mark& mark,
                    std::string message) {
  const std::vector<std::string_view> lines = lines_of(text);
  const auto index = std::min(static_cast<std::size_t>(std::max(mark.line, 0)), lines.size() - 1);
  for (std::size_t before = index; before-- > 0;) {
    const std::size_t start = lines[before].find_first_not_of(" \t");
    if (start == none || lines[before][start] == '#') continue;
    message += quoted_line(lines[before], before, 0);
    break;
  }
  if (!lines[index].empty())
    message += quoted_line(lines[index], index, static_cast<std::size_t>(std::max(mark.column, 0)));
  return fault_at(name, static_cast<int>(index) + 1, message);
}

YAML::Mark start_of_line(int line) {
  YAML::Mark mark;
  mark.line = line - 1;
  return mark;
}

// JSON writes a character past U+FFFF as two escapes, `\ud83d\ude80`, which the parser refuses. It
// gets them as `\0d83d\0de80`, and so turns `\0` into NUL only where escapes count: in double
// quotes.

std::string surrogate_pair(std::string_view prefix) {
  return fmt::format("{0}([dD][89abAB][[:xdigit:]]{{2}}){0}([dD][c-fC-F][[:xdigit:]]{{2}})",
                     prefix);
}

std::string with_surrogates_masked(std::string text) {
  static const RE2 pair(surrogate_pair(R"(\\u)"), RE2::Latin1);
  RE2::GlobalReplace(&text, pair, R"(\\0\1\\0\2)");
  return text;
}

std::string with_surrogates_unmasked(std::string value) {
  static const RE2 literal(surrogate_pair(R"(\\0)"), RE2::Latin1);
  static const RE2 escaped(R"(([^\x00]*))" + surrogate_pair(R"(\x00)"), RE2::Latin1);
  if (value.find('\\') != none) RE2::GlobalReplace(&value, literal, R"(\\u\1\\u\2)");
  if (value.find('\0') == none) return value;
  std::string joined;
  re2::StringPiece rest(value);
  unsigned high = 0;
  unsigned low = 0;
  for (std::string before; RE2::Consume(&rest, escaped, &before, RE2::Hex(&high), RE2::Hex(&low));)
    joined += before + encode_utf8(0x10000 + ((high & 0x3ffU) << 10U) + (low & 0x3ffU));
  return joined.append(rest.data(), rest.size());
}

class Builder final : public YAML::EventHandler {
 public:
  Builder(std::string_view source, const std::string& name) : source_(source), name_(name) {}

  [[nodiscard]] Element::Pointer root() const { return root_; }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // After a stray comma the parser finds empty documents without end.
    if (++documents_ > 8) refuse(mark, "something follows the end of the document. Remove it.");
  }
  void OnDocumentEnd() override {}

  // `null` and `~` are choices like any other, so their spelling is looked up.
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Element node{.line = mark.line + 1};
    const std::string_view rest =
        source_.substr(std::min(static_cast<std::size_t>(mark.pos), source_.size()));
    const std::string_view word = rest.substr(0, rest.find_first_of(" \t\n,]}"));
    if (word == "null" || word == "Null" || word == "NULL" || word == "~") node.text = word;
    if (!open_.empty() && open_.back().awaits_a_value())
      node.line = open_.back().node.keys.back()->line;
    if (!open_.empty() || !node.text.empty()) close_scalar(std::move(node), anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& masked) override {
    const std::string value = with_surrogates_unmasked(masked);
    if (value.find('\0') != none) refuse(mark, "a text cannot hold a NUL byte.");
    if (!is_utf8(value)) refuse_encoding(mark.line + 1);
    if (tag.size() > 1 && tag.front() == '!')
      refuse(mark, fmt::format("{} is a tag to YAML. Put the text in quotes.", printable(tag)));
    if (tag == "!" && source_.substr(std::min(static_cast<std::size_t>(mark.pos), source_.size()))
                          .starts_with('!'))
      refuse(mark, "YAML would drop this !. Put the text in quotes.");
    const bool is_plain = tag != "!" && !tag.ends_with(":str");
    close_scalar({.line = mark.line + 1, .text = value, .is_plain = is_plain}, anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) refuse(mark, "this alias lies inside its own anchor.");
    const auto& [node, extent] = found->second;
    count(extent, mark.line + 1);
    add(node, extent, mark.line + 1);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Element::Kind::list, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Element::Kind::map, mark, anchor);
  }
  void OnSequenceEnd() override { close(take_open()); }

  void OnMapEnd() override {
    Open map = take_open();
    merge(map);
    close(std::move(map));
  }

 private:
  struct Open {
    Element node;
    YAML::anchor_t anchor = 0;
    Extent extent{};
    std::map<std::string, int> key_lines{};

    [[nodiscard]] bool awaits_a_value() const { return node.keys.size() > node.items.size(); }
  };

  [[noreturn]] void refuse(const YAML::Mark& mark, const std::string& message) const {
    throw quoting_fault(source_, name_, mark, message);
  }

  /// For a text that starts on `first_line`, and may have several.
  [[noreturn]] void refuse_encoding(int first_line) const {
    const std::vector<std::string_view> lines = lines_of(source_);
    const auto bad = std::ranges::find_if_not(
        std::ranges::next(lines.begin(), first_line - 1, lines.end()), lines.end(), is_utf8);
    refuse(
        start_of_line(bad == lines.end() ? first_line : static_cast<int>(bad - lines.begin()) + 1),
        "this line is not UTF-8 text. Save the file as UTF-8.");
  }

  /// Refuses what takes the document past a limit.
  void count(const Extent& part, int line) {
    total_.include(part);
    const auto place = [&] { return fmt::format("{}:{}", name_, line); };
    if (open_.size() + part.levels > most_levels_) throw refusal(max_levels, place(), "levels");
    if (total_.values > most_values_) {
      throw refusal(max_values, place(), "values once its aliases are expanded");
    }
    if (total_.text_bytes > most_text_bytes_) {
      throw refusal(
          max_mebibytes, place(),
          fmt::format("MiB, {} times over, once its aliases are expanded", max_growth_by_aliases));
    }
  }

  void open(Element::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    count({.levels = 1}, mark.line + 1);
    open_.push_back({{.kind = kind, .line = mark.line + 1}, anchor, {.levels = 1}});
  }

  void close_scalar(Element node, YAML::anchor_t anchor) {
    const Extent extent{.text_bytes = node.text.size()};
    count(extent, node.line);
    close({std::move(node), anchor, extent});
  }

  Open take_open() {
    Open last = std::move(open_.back());
    open_.pop_back();
    return last;
  }

  void close(Open done) {
    const auto node = std::make_shared<const Element>(std::move(done.node));
    if (done.anchor != 0) anchors_[done.anchor] = {node, done.extent};
    add(node, done.extent, node->line);
  }

  void add(const Element::Pointer& node, const Extent& extent, int line) {
    if (open_.empty()) {
      if (root_)
        refuse(start_of_line(line), "a second document starts here. Remove it, or the `---`.");
      root_ = node;
      return;
    }
    Open& parent = open_.back();
    parent.extent.include(extent);
    if (parent.node.kind == Element::Kind::list || parent.awaits_a_value())
      return parent.node.items.push_back(node);
    if (node->kind != Element::Kind::scalar) {
      refuse(start_of_line(line),
             "a key must be a name. If this is text that starts with { or [, put it in quotes.");
    }
    if (const auto [first, is_new] = parent.key_lines.try_emplace(node->text, line); !is_new) {
      refuse(start_of_line(line),
             fmt::format("the key \"{}\" is given twice, first on line {}. Remove one.",
                         printable(node->text), first->second));
    }
    parent.node.keys.push_back(node);
  }

  /// `<<: *other` adds the keys of other maps that this one lacks.
  static void merge(Open& map) {
    Element& node = map.node;
    const auto key =
        std::ranges::find_if(node.keys, [](const auto& each) { return each->text == "<<"; });
    if (key == node.keys.end()) return;
    const auto value = node.items.begin() + (key - node.keys.begin());
    const std::vector others =
        (*value)->kind == Element::Kind::list ? (*value)->items : std::vector{*value};
    if (std::ranges::any_of(others,
                            [](const auto& each) { return each->kind != Element::Kind::map; }))
      return;
    node.items.erase(value);
    node.keys.erase(key);
    for (const Element::Pointer& other : others) {
      for (std::size_t at = 0; at < other->keys.size(); ++at) {
        if (!map.key_lines.try_emplace(other->keys[at]->text).second) continue;
        node.keys.push_back(other->keys[at]);
        node.items.push_back(other->items[at]);
      }
    }
  }

  std::string_view source_;
  const std::string& name_;
  std::size_t most_levels_ = value_of(max_levels);
  std::size_t most_values_ = value_of(max_values);
  std::size_t most_text_bytes_ = (value_of(max_mebibytes) << 20U) * max_growth_by_aliases;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, std::pair<Element::Pointer, Extent>> anchors_;
  Extent total_{.values = 0};
  int documents_ = 0;
  Element::Pointer root_;
};

/// Turns CR and CRLF into LF, and drops a byte-order mark: the parser knows no lone CR, and its
/// positions do not count the mark.
std::string normalized(std::string text) {
  static const RE2 line_end(R"(\r\n?)", RE2::Latin1);
  if (text.find('\0') != none) return text;  // As in UTF-16, where a byte is no character.
  RE2::GlobalReplace(&text, line_end, "\n");
  return text.starts_with("\uFEFF") ? text.substr(3) : text;
}

/// To YAML a no-break space is a letter, so a line that is indented with one would be misread.
void check_indentation(std::string_view text, const std::string& name) {
  for (int number = 1; const std::string_view line : lines_of(text)) {
    if (line.substr(std::min(line.find_first_not_of(" \t"), line.size())).starts_with("\u00a0"))
      throw quoting_fault(text, name, start_of_line(number), "indent this line with plain spaces.");
    ++number;
  }
}

/// Refuses deep nesting early: the parser takes 250 bytes for each open bracket before its first
/// event. Brackets in texts and comments count too, so only far more than the limit are refused.
void check_brackets(std::string_view text, const std::string& name) {
  const std::size_t most = 200 * value_of(max_levels);
  std::size_t open = 0;
  for (int line = 1; const char letter : text) {
    if (letter == '\n') ++line;
    if ((letter == ']' || letter == '}') && open > 0) --open;
    if ((letter == '[' || letter == '{') && ++open > most) {
      throw refusal(max_levels, fmt::format("{}:{}", name, line), "levels");
    }
  }
}

}  // namespace

Error fault_at(const std::string& file, int line, const std::string& message) {
  return {ErrorCode::invalid_argument, fmt::format("{}:{}: {}", file, line, message)};
}

Element::Pointer parse_document(std::string text, const std::string& name) {
  text = normalized(std::move(text));
  check_indentation(text, name);
  check_brackets(text, name);
  std::istringstream stream(with_surrogates_masked(text));
  Builder builder(text, name);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) continue;
  } catch (const YAML::Exception& error) {
    throw quoting_fault(text, name, error.mark,
                        fmt::format("this is not YAML: {}.", printable(error.msg)));
  }
  return builder.root() ? builder.root() : std::make_shared<const Element>();
}

Element::Pointer read_document(const std::filesystem::path& file) {
  const std::string name = printable(file.native());
  const std::size_t most = value_of(max_mebibytes) << 20U;
  std::ifstream stream(file, std::ios::binary);
  std::string text;
  for (std::string chunk(std::size_t{1} << 16U, '\0'); stream && text.size() <= most;) {
    stream.read(chunk.data(), std::ssize(chunk));
    text.append(chunk, 0, static_cast<std::size_t>(stream.gcount()));
  }
  if (text.size() > most) throw refusal(max_mebibytes, name, "MiB");
  if (!stream.eof()) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("cannot read {}: {}.", name, std::strerror(errno)));
  }
  return parse_document(std::move(text), name);
}

}  // namespace tuned::config
