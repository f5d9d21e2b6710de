// What tells one kind of line from another: its words, less those that change from line to line.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "tune/program/output/text/documents.hpp"

namespace tuned::program {

using LineKind = std::set<std::string>;

/// The kind of the line with `pair`: the free words before its name, and a data split after it.
/// With `counts_steps`, a line that counts steps or batches differs from one that does not.
[[nodiscard]] LineKind kind_of(std::string_view line, const Pair& pair, bool counts_steps);
/// The same for an entry of a document, which the text `lead` precedes.
[[nodiscard]] LineKind kind_of(std::string_view lead, const Entry& entry, bool counts_steps);

/// Whether `more` is `fewer` with some remark, such as "(best)", that says nothing of the data.
[[nodiscard]] bool only_adds_a_remark(const LineKind& more, const LineKind& fewer);
/// Whether either only adds a remark to the other, and `kind` does not look back.
[[nodiscard]] bool differs_by_a_remark(const LineKind& kind, const LineKind& source);
/// Whether a word of the line, or the `name` in it, has a data split.
[[nodiscard]] bool names_a_split(const LineKind& kind, std::string_view name);
/// Whether `kind` speaks of a mean or a total, and `parts` does not.
[[nodiscard]] bool sums_up(const LineKind& kind, const LineKind& parts);
/// Whether `kind` refers to an earlier value, as "best" or "resumed" do.
[[nodiscard]] bool looks_back(const LineKind& kind);

/// The epoch that a line names. `count` is a further word for that, or empty. Where the line is
/// still being written, a number at its very end does not count.
[[nodiscard]] std::optional<double> epoch_in(std::string_view line, std::string_view count,
                                             bool is_whole = true);

/// The step that a line names, or the round with which it starts, as in `[12]`.
[[nodiscard]] std::optional<double> step_in(std::string_view line);
[[nodiscard]] std::optional<double> round_in(std::string_view line);
/// Of a line that is nothing but a heading: "Epoch 3/10" gives 3, and "Validation:" that word.
[[nodiscard]] std::optional<double> epoch_heading(std::string_view line);
[[nodiscard]] std::string split_heading(std::string_view line);
/// Any other heading that has no count, such as "Random forest:" or "=== Baseline ===".
[[nodiscard]] bool is_a_title(std::string_view line);

/// Such as `epoch` or `step`.
[[nodiscard]] bool is_a_count(std::string_view name);
/// Whether a document's text under `name` says what the document is about.
[[nodiscard]] bool is_a_tag(std::string_view name, std::string_view text);

}  // namespace tuned::program
