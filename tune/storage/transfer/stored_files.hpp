#pragma once

#include <filesystem>
#include <set>
#include <vector>

#include "tune/storage/files/outputs.hpp"

namespace tuned::tune::detail {

/// A trial's outputs in its folder in storage, by home name (see outputs.hpp). Names that clash
/// with storage's own lie under outputs/. The index file tuned_notes has what the files alone do
/// not tell. Nothing here follows a symbolic link, or makes one that leads out. Members throw.
class StoredFiles {
 public:
  explicit StoredFiles(std::filesystem::path dir);

  [[nodiscard]] std::filesystem::path place_of(const std::filesystem::path& name) const;
  /// The regular files and empty folders that a resumed trial finds,
  [[nodiscard]] std::vector<std::filesystem::path> to_resume_with() const;
  /// and the links.
  [[nodiscard]] Notes::Links links_to_resume_with() const;

  /// Moves in the contents of a folder that a worker has filled on storage's own file system.
  void accept(const std::filesystem::path& folder);
  /// Makes the links, and prepares for files and empty folders with these names to arrive.
  void expect(const std::vector<std::filesystem::path>& names, const Notes::Links& links);
  /// Makes room for one expected file or folder, and returns its path.
  [[nodiscard]] std::filesystem::path make_place(const std::filesystem::path& name, bool is_folder);
  /// Removes what the trial has removed.
  void drop(const Notes::Names& names);
  [[nodiscard]] bool needs_flush() const { return !unflushed_.empty(); }
  /// Syncs all that has arrived to disk.
  void flush();

  /// For a trial that starts again from its first iteration. Its files stay until later ones
  /// replace them, but it will not find them.
  void start_afresh();
  /// Gives a clone, whose folder is `dir`, what the trial would resume with.
  void link_into(const std::filesystem::path& dir) const;
  /// Drops what only a further attempt would need. `has_mirror` keeps the list for
  /// removed_places().
  void finish(bool has_mirror);

  // For a mirror. Places are relative to the folder.

  /// Where the files and links were that the trial has removed.
  [[nodiscard]] std::vector<std::filesystem::path> removed_places() const;
  /// Where its links are.
  [[nodiscard]] std::vector<std::filesystem::path> link_places() const;
  /// Where the index is not, but may once have been.
  [[nodiscard]] std::vector<std::filesystem::path> former_index_places() const;
  /// Makes this new folder replace `old`, all of whose files then count as removed.
  void succeed(const StoredFiles& old);

 private:
  [[nodiscard]] std::filesystem::path relative_place(const std::filesystem::path& name) const;
  [[nodiscard]] std::vector<std::filesystem::path> names() const;
  [[nodiscard]] bool is_current(const std::filesystem::path& name) const;
  [[nodiscard]] bool has(const std::filesystem::path& name) const;
  /// For a finished trial, or one that starts afresh.
  void drop_unkept();
  void remove(const std::filesystem::path& name);
  /// Brings the folder into line with `index_`.
  void update(const std::vector<std::filesystem::path>& arriving);
  void displace(const std::vector<std::filesystem::path>& names);
  void displace_outputs();
  void make_links();
  void write_index();

  std::filesystem::path dir_;
  // The index as the disk has it: where it is, if anywhere, and its text.
  std::filesystem::path index_place_;
  std::string index_text_;
  Notes index_;
  std::set<std::filesystem::path> unflushed_;
};

}  // namespace tuned::tune::detail
