// Which files are a trial's outputs, and under which names storage keeps them. No I/O.
//
// A trial runs some levels down in a private folder, its "nest", so that `../` is private too. An
// output's "home name" is its path from the working directory, with tuned_parent for each `..`.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/extension/scope_folder.hpp"
#include "tune/storage/files/stamp.hpp"

namespace tuned::tune::detail {

// Paths in the nest. The working directory is deeper than nearly any `../..` path climbs.
constexpr std::string_view work_in_nest = "_/_/_/_/_/_/_/_/_/_/_/_";
constexpr std::string_view baseline_name = ".tuned-baseline";
/// In the working directory: a command's `{checkpoint_dir}`.
constexpr std::string_view checkpoint_dir_name = ".tuned-checkpoint";
/// In a checkpoint that is on its way to storage: the outputs that have changed.
constexpr std::string_view changes_name = ".tuned-changes";

// Reserved home names. A trial's own file with such a name gets one more `_` at its end.
constexpr std::string_view parent_name = "tuned_parent";
constexpr std::string_view runs_name = "tuned_runs";
/// For what `keep` leaves out, until the trial has finished.
constexpr std::string_view unkept_name = "tuned_unkept";
constexpr std::string_view notes_name = "tuned_notes";  ///< Holds Notes.

// These two are sent with a trial's files, as lines of text.

/// What a folder of files cannot say about them. All names are home names.
struct Notes {
  using Names = std::set<std::filesystem::path>;
  using Links = std::map<std::filesystem::path, std::filesystem::path>;

  /// Symbolic links. A target inside the trial's folder is a home name, or "." for that folder. Any
  /// other is absolute or starts with "..".
  Links links{};
  /// What the trial has removed. In storage's index, also what it left before it started afresh.
  Names gone{};
  /// In storage's index: the names at the top that lie under outputs/.
  Names displaced{};
  std::map<std::filesystem::path, std::int64_t> written_ns{};

  [[nodiscard]] bool empty() const {
    return links.empty() && gone.empty() && displaced.empty() && written_ns.empty();
  }
  [[nodiscard]] std::string text() const;
  [[nodiscard]] static Notes parse(const std::string& text);
};

/// What tells a trial's outputs from the other files in its nest.
struct Baseline {
  /// What the trial was given, by its path in the nest. A folder's stamp is all zeros.
  std::map<std::string, Stamp> given{};
  std::optional<std::vector<std::string>> keep{};  ///< Patterns. Unset: all is kept.
  std::string run{};  ///< With instances or repeats, the name of the present run.

  [[nodiscard]] std::string text() const;
  [[nodiscard]] static Baseline parse(const std::string& text);
};

/// A regular file, a symbolic link or an empty folder.
struct Output {
  runtime::ScratchEntry entry;                    ///< With its path in the nest.
  std::optional<std::filesystem::path> target{};  ///< Of a link, as in Notes.
  bool is_kept = true;
  /// A link that will not work in storage: it leads out, or to an input that stays on the node.
  bool breaks = false;
};
/// By home name.
using Outputs = std::map<std::filesystem::path, Output>;

/// The new or changed files among `entries`, a listing of the nest that is called `nest`; and the
/// targets of the links among them, so that those work in storage.
[[nodiscard]] Outputs find_outputs(const std::vector<runtime::ScratchEntry>& entries,
                                   const Baseline& baseline, std::string_view nest);
[[nodiscard]] std::filesystem::path path_in_nest(const std::filesystem::path& home_name);
/// Whether the trial was given this entry, and has left it as it was.
[[nodiscard]] bool is_as_given(const runtime::ScratchEntry& entry, const Baseline& baseline);
[[nodiscard]] Stamp stamp_of(const runtime::ScratchEntry& entry);
/// A listing without the folders that hold something.
[[nodiscard]] std::vector<runtime::ScratchEntry> leaves_of(
    std::vector<runtime::ScratchEntry> entries);
/// Whether it is relative, and has no step that is empty, `.` or `..`.
[[nodiscard]] bool is_plain_name(const std::filesystem::path& name);

}  // namespace tuned::tune::detail
