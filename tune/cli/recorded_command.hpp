#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "tune/config/search_file.hpp"

namespace tuned::cli {

/// What the record keeps of a run of `tuned run`, to give a trial's command later. It has no
/// variables, since those may be secrets.
struct RecordedCommand {
  std::filesystem::path search_file;
  std::filesystem::path search_file_from_storage;  ///< For a project that was moved or copied.
  Words words;
  program::Spellings spellings;
  program::Run first_run;

  /// `file` is the search file's name in its folder.
  [[nodiscard]] static RecordedCommand of(const config::Search& search,
                                          const std::filesystem::path& file);
  /// Nothing for an empty text, which C++ and earlier releases leave.
  [[nodiscard]] static std::optional<RecordedCommand> parse(const std::string& json);
  [[nodiscard]] std::string json() const;

  /// The command of the trial's first run, as it would be typed in the search file's folder.
  [[nodiscard]] Words words_for(const tune::TrialResult& trial) const;
};

}  // namespace tuned::cli
