#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tune/program/output/text/documents.hpp"
#include "tune/storage/files/stamp.hpp"

namespace tuned::program {

/// Finds the new entries in the text of a metrics file, which may grow or be written anew.
class MetricsText {
 public:
  explicit MetricsText(Reading reading) : reading_(std::move(reading)) {}

  /// `text` is all of the file: JSON, JSON Lines or CSV. Unless `is_final`, a part that cannot be
  /// read is taken to be unfinished; otherwise it throws `failed`.
  [[nodiscard]] std::vector<Entry> new_entries(std::string_view text, bool is_final);

 private:
  struct Parsed {
    std::vector<Entry> entries{};
    std::size_t size = 0;  ///< How much of the text they cover.
    bool is_one_document = false;
  };

  [[nodiscard]] Parsed parse_json(std::string_view text, std::size_t start, bool is_final) const;
  [[nodiscard]] Parsed parse_csv(std::string_view text, std::size_t start, bool is_final) const;
  /// Tells an iteration's entry from another's. Empty for one without the metric.
  [[nodiscard]] std::string signature_of(const Entry& entry) const;

  Reading reading_;
  std::string read_;  ///< The start of the file, up to the last entry returned.
  std::vector<std::string> signatures_;
};

/// The `metrics_file` of one run.
class MetricsFile {
 public:
  /// `name` may be a shell pattern. What the file holds now is an earlier attempt's, or else is
  /// removed.
  MetricsFile(const std::filesystem::path& folder, const std::string& name, const Reading& reading,
              bool is_resumed);

  [[nodiscard]] std::vector<Entry> new_entries(bool is_final);
  /// For how long the file has not been written.
  [[nodiscard]] double age_s() const { return stamp_ ? stamp_->age_s() : 0; }

 private:
  /// The newest that the pattern matches.
  [[nodiscard]] std::optional<std::filesystem::path> find() const;

  std::string pattern_;
  MetricsText text_;
  std::optional<tune::detail::Stamp> stamp_;
  bool is_this_runs_ = false;
};

}  // namespace tuned::program
