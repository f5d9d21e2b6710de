#pragma once

#include <map>
#include <tuned/tune/trial.hpp>

#include "tune/disk/stamp.hpp"

namespace tuned::command {

using tune::detail::Stamp;

/// The folder in which a program keeps its state: `{checkpoint_dir}`.
class CheckpointFolder {
 public:
  /// Makes `dir` anew, with what is in `restored`, which it takes away.
  CheckpointFolder(std::filesystem::path dir, const std::optional<std::filesystem::path>& restored);

  [[nodiscard]] const std::filesystem::path& dir() const { return dir_; }
  [[nodiscard]] bool is_empty() const;
  /// While the program is halted: the way to save the folder, or nothing unless it is complete.
  /// That is, it has changed since it last was, and no file in it is open for writing.
  [[nodiscard]] tune::Trial::Save if_complete(bool needs_no_change = false);

 private:
  using Stamps = std::map<std::filesystem::path, std::optional<Stamp>>;

  [[nodiscard]] Stamps stamps() const;
  void watch(Stamps stamps);

  std::filesystem::path dir_;
  Stamps known_;
  bool has_warned_ = false;
};

}  // namespace tuned::command
