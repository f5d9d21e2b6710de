// Metadata that is sent with a trial's files, as lines of text.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tune/storage/files/stamp.hpp"

namespace tuned::tune::detail {

/// What a folder of files cannot say about them. All names are home names (see outputs.hpp).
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

/// What tells a trial's outputs from the other files in its nest (see outputs.hpp).
struct Baseline {
  /// What the trial was given, by its path in the nest. A folder's stamp is all zeros.
  std::map<std::string, Stamp> given{};
  std::optional<std::vector<std::string>> keep{};  ///< Patterns. Unset: all is kept.
  std::string run{};  ///< With instances or repeats, the name of the present run.

  [[nodiscard]] std::string text() const;
  [[nodiscard]] static Baseline parse(const std::string& text);
};

}  // namespace tuned::tune::detail
