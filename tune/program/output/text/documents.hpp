// JSON in a program's output, on one line or on several. Python's dicts count as JSON.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tune/program/output/text/pairs.hpp"

namespace tuned::program {

/// The numbers of one object or table row. An inner name is `outer/inner`, or `list/0/inner`.
struct Entry {
  std::vector<Pair> pairs{};
  std::string tags{};        ///< The texts in it that say what it is about, such as its "split".
  Words blanks{};            ///< The names that have `null`, or an empty cell.
  std::string unreadable{};  ///< What the metric has, where that is no number and no blank.
};

enum class Lists {
  of_output,  ///< A list is a series of entries only where its objects count epochs or steps.
  of_a_file,  ///< So is the outermost list, and an object whose metric is a list.
};

/// One entry, or one for each row of a history. Nothing where `text` is not one document.
[[nodiscard]] std::optional<std::vector<Entry>> entries_of(std::string_view text,
                                                           const Reading& reading, Lists lists);

/// Whether `path` is `name`, or has it as its inner name.
[[nodiscard]] inline bool is_named(std::string_view path, const std::string& name) {
  return path == name || path.ends_with('/' + name);
}
/// Whether a cell or a JSON string stands for no value, as `n/a` does.
[[nodiscard]] bool is_a_blank(std::string_view text);

/// Where the document starts with which `line` may end, or which it may open.
[[nodiscard]] std::optional<std::size_t> document_start(std::string_view line);
/// Whether `line` has nothing but JSON's tokens.
[[nodiscard]] bool may_be_in_a_document(std::string_view line);
/// How many more brackets it opens than it closes.
[[nodiscard]] int depth_of(std::string_view text);

}  // namespace tuned::program
