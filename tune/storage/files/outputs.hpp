// Which files are a trial's outputs, and under which names storage keeps them. No I/O.
//
// A trial runs some levels down in a private folder, its "nest", so that `../` is private too. An
// output's "home name" is its path from the working directory, with tuned_parent for each `..`.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/extension/scope_folder.hpp"
#include "tune/storage/files/notes.hpp"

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
