#pragma once

#include <filesystem>
#include <functional>
#include <tuned/tune/options.hpp>

#include "runtime/config/field.hpp"
#include "tune/config/shipped_folder.hpp"

namespace tuned::config {

/// Sets the options that the command line gives in place of the file's.
using Overrides = std::function<void(tune::Options&)>;

/// All that a search file says. Relative paths start at `folder`.
struct Search {
  std::filesystem::path folder;
  tune::Space space;
  tune::Options options;
  program::Spec spec;
  std::vector<program::Run> runs;  ///< Empty without instances or repeats.
  Words after_sync;
  runtime::NamedPaths files;
  std::map<std::string, std::string> left_out;  ///< As in ShippedFolder.
  std::vector<std::string> warnings;
  bool settles_gpus = false;  ///< It has `gpus`, even 0, or its command chooses the devices.
  int repeats = 0;            ///< The last seed of `runs`.
  Words instances;            ///< Those of `runs` that a trial gets to, in their order.
  Words holdout;              ///< Shuffled.
  /// By the name of a shipped file, the text that is watched for a change in place of its content.
  std::map<std::string, std::string> fingerprints;
};

/// Throws bad input with the file, the line and the likely fix.
[[nodiscard]] Search read_search(const std::filesystem::path& file,
                                 const Overrides& overrides = {});
/// The same for a document that has been parsed. `folder` is canonical.
[[nodiscard]] Search read_search(const Field& root, const std::filesystem::path& folder,
                                 const Overrides& overrides = {});

// The steps of read_search().

/// From the keys `space`, `forbid`, `try_first` and `baseline`.
void read_space(const Field& root, Search& search);
/// Reads every option but `baseline`, and `after_sync`, which is a command.
void read_options(const Field& root, tune::Options& options);
/// `keys`, and then those that read_options() reads.
[[nodiscard]] Names with_option_keys(Names keys);
/// These two read a name, or `{name: {its options}}`.
[[nodiscard]] tune::MakeSearcher read_searcher(const Field& field);
[[nodiscard]] tune::MakeScheduler read_scheduler(const Field& field);
/// From the keys that say what runs, and how its output is read. Needs the space and the options.
void read_command(const Field& root, Search& search);
/// Reads the keys that say which files are shipped, and `instances`, `holdout` and `repeats`.
void read_files(const Field& root, Search& search);
/// Reads `protocol`, and settles whether a process may serve several trials. Needs the two above.
void read_protocol(const Field& root, Search& search);
/// Refuses a placeholder that names nothing, or that would drop unrelated text where its parameter
/// does not apply. Call it after the readers above.
void check_placeholders(const Field& root, Search& search);
/// Refuses a command that chooses other GPUs than those that its trial is given.
void check_gpus(const Field& root, Search& search);
/// Makes absolute those paths in the command and the variables that a trial's folder lacks. For
/// inherited variables, it changes this process's own.
void anchor_paths(Search& search);

/// What follows a one-letter option in the same word, as in -I../lib. Otherwise empty.
[[nodiscard]] inline std::string_view attached_value(std::string_view word) {
  return word.starts_with('-') && word.size() > 2 ? word.substr(2) : "";
}

}  // namespace tuned::config
