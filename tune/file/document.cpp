#include "tune/file/document.hpp"

#include <fmt/core.h>
#include <re2/re2.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <map>
#include <sstream>

#include "runtime/client/limit.hpp"
#include "tune/space/text.hpp"

namespace tuned::file {
namespace {

using tune::detail::printable;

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

/// What a part of a document comes to, once its aliases are expanded.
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

class Builder final : public YAML::EventHandler {
 public:
  Builder(std::string_view source, const std::string& name) : source_(source), name_(name) {}

  [[nodiscard]] Element::Pointer root() const { return root_; }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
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
                const std::string& value) override {
    if (value.find('\0') != none)
      throw fault_at(name_, mark.line + 1, "a text cannot hold a NUL byte.");
    if (tag.size() > 1 && tag.front() == '!') {
      throw fault_at(name_, mark.line + 1,
                     fmt::format("{} is a tag to YAML. Put the text in quotes.", printable(tag)));
    }
    const bool is_plain = tag != "!" && !tag.ends_with(":str");
    close_scalar({.line = mark.line + 1, .text = value, .is_plain = is_plain}, anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end())
      throw fault_at(name_, mark.line + 1, "this alias lies inside its own anchor.");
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
        throw fault_at(name_, line, "a second document starts here. Remove it, or the `---`.");
      root_ = node;
      return;
    }
    Open& parent = open_.back();
    parent.extent.include(extent);
    if (parent.node.kind == Element::Kind::list || parent.awaits_a_value())
      return parent.node.items.push_back(node);
    if (node->kind != Element::Kind::scalar) {
      throw fault_at(
          name_, line,
          "a key must be a name. If this is text that starts with { or [, put it in quotes.");
    }
    if (const auto [first, is_new] = parent.key_lines.try_emplace(node->text, line); !is_new) {
      throw fault_at(name_, line,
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
  Element::Pointer root_;
};

/// JSON writes a character past U+FFFF as two escapes, which the parser takes only as one.
void join_surrogates(std::string& text) {
  static const RE2 pair(R"(\\u([dD][89abAB][[:xdigit:]]{2})\\u([dD][c-fC-F][[:xdigit:]]{2}))");
  std::string joined;
  for (re2::StringPiece rest(text); !rest.empty();) {
    unsigned high = 0;
    unsigned low = 0;
    if (rest[0] == '\\' && RE2::Consume(&rest, pair, RE2::Hex(&high), RE2::Hex(&low))) {
      joined += fmt::format("\\U{:08x}", 0x10000 + ((high & 0x3ffU) << 10U) + (low & 0x3ffU));
      continue;
    }
    const std::size_t size = rest.starts_with("\\\\") ? 2 : 1;
    joined.append(rest.data(), size);
    rest.remove_prefix(size);
  }
  text = std::move(joined);
}

/// With LF alone, and with no byte-order mark. UTF-16 is left to the parser.
std::string normalized(std::string text, const std::string& name) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) return text;
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\r' || text[at + 1] != '\n') plain += text[at] == '\r' ? '\n' : text[at];
  }
  const std::size_t first = plain.find_first_not_of(" \t\n");
  const bool is_json = first != none && plain[first] == '{';
  if (is_json) {
    std::ranges::replace(plain, '\t', ' ');
    join_surrogates(plain);
  }
  for (int number = 1; const std::string_view line : lines_of(plain)) {
    const std::size_t start = line.find_first_not_of(" \t");
    const bool says_something = start != none && line[start] != '#';
    if (says_something && (!tune::detail::is_utf8(line) || line.find('\0') != none)) {
      throw fault_at(name, number, "this line is not UTF-8 text. Save the file as UTF-8.");
    }
    if (says_something && line.starts_with('\t')) {
      throw fault_at(name, number,
                     "this line is indented with a tab, which YAML forbids. Use spaces.");
    }
    if (says_something && line.substr(start).starts_with("\u00a0")) {
      throw fault_at(name, number,
                     "this line is indented with a no-break space. Use plain spaces.");
    }
    ++number;
  }
  return plain;
}

/// The parser takes 250 bytes for each open bracket before it tells of the first. Those in
/// texts and comments count here too, so only far more than the limit are refused.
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

std::string likely_fix(const std::string& problem, std::string_view line, std::string_view text) {
  if (line.starts_with("```")) return "Remove the ``` lines, which are Markdown.";
  if (text.find(":\u00a0") != none)
    return "A no-break space follows a colon, here or above. Type a plain space in its place.";
  if (line.substr(0, line.find_first_not_of(" \t")).find('\t') != none)
    return "Indent with spaces, not a tab.";
  if (problem.find("escape") != none || problem.find("hex") != none) {
    return "Put a text with backslashes in single quotes.";
  }
  if (problem.find("flow") != none) {
    return "Close each [ and {, here or above. In a list, put a word with braces in quotes.";
  }
  if (problem.find("anchor") != none || problem.find("alias") != none)
    return "Put a text that starts with * in quotes.";
  return "Check the indentation, and put a text in quotes if it holds \": \" or starts with {, [, "
         "% or @.";
}

}  // namespace

Error fault_at(const std::string& file, int line, const std::string& message) {
  return {ErrorCode::invalid_argument, fmt::format("{}:{}: {}", file, line, message)};
}

Element::Pointer parse_document(std::string text, const std::string& name) {
  text = normalized(std::move(text), name);
  check_brackets(text, name);
  std::istringstream stream(text);
  Builder builder(text, name);
  try {
    YAML::Parser parser(stream);
    // Not for ever: after a stray comma the parser finds empty documents without end.
    for (int documents = 0; parser.HandleNextDocument(builder); ++documents) {
      if (documents == 8)
        throw fault_at(name, 1, "something follows the end of the document. Remove it.");
    }
  } catch (const YAML::Exception& error) {
    const std::vector<std::string_view> lines = lines_of(text);
    const std::size_t index =
        std::min(static_cast<std::size_t>(std::max(error.mark.line, 0)), lines.size() - 1);
    throw fault_at(name, static_cast<int>(index) + 1,
                   fmt::format("this is not YAML: {}. {}", printable(error.msg),
                               likely_fix(error.msg, lines[index], text)));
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

}  // namespace tuned::file
