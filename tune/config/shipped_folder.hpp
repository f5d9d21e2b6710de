// Which files are shipped to the trials. Relative paths start at the search file's folder.
#pragma once

#include <filesystem>

#include "runtime/extension/shipped_files.hpp"
#include "tune/program/arguments/spec.hpp"

namespace tuned::config {

class ShippedFolder {
 public:
  /// What matches `exclude`, or lies in one of `own_folders`, is shipped only if it is named.
  ShippedFolder(std::filesystem::path folder, Words exclude,
                const std::vector<std::filesystem::path>& own_folders);

  /// A file, or a folder with what is in it. One outside the search file's folder arrives under the
  /// last part of its path. Gives its path in a trial's folder. Throws Error.
  std::filesystem::path add(const std::filesystem::path& path);
  /// From here on, that file of results is shipped only if it is named.
  void leave_out(const std::filesystem::path& file) {
    own_files_.push_back(file.lexically_normal());
  }
  /// Links the Python environments at the top of the folder, which are used in place.
  void link_environments();

  [[nodiscard]] runtime::NamedPaths files() const;
  [[nodiscard]] const program::Layout& layout() const { return layout_; }
  /// What was left out, each with the reason.
  [[nodiscard]] const std::map<std::string, std::string>& left_out() const { return left_out_; }

 private:
  void add_folder(const std::filesystem::path& source, const std::filesystem::path& name,
                  std::vector<std::filesystem::path> above);
  [[nodiscard]] const char* why_not(const std::filesystem::path& source,
                                    const std::filesystem::path& name, bool is_folder) const;

  std::filesystem::path folder_;
  Words exclude_;
  std::vector<std::filesystem::path> own_folders_;
  std::vector<std::filesystem::path> own_files_;
  std::map<std::filesystem::path, std::filesystem::path> sources_;  ///< By name.
  program::Layout layout_;
  std::map<std::string, std::string> left_out_;
};

/// What a shell's pattern matches, in order and spelt as in the pattern; or a path of that name.
[[nodiscard]] Words expand(const std::filesystem::path& folder, const std::string& pattern);

}  // namespace tuned::config
