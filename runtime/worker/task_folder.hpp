#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace tuned::runtime {

/// Records a task worker's working directory, so that it can be restored between tasks.
class TaskFolder {
 public:
  /// `files` are the names and sizes of those that were shipped to `folder`.
  TaskFolder(std::filesystem::path folder, const std::map<std::string, std::uint64_t>& files);

  /// Enters the directory again, puts back shipped files, and removes what has been added. Where
  /// nothing has changed it takes one system call for each file and folder. False where it cannot.
  [[nodiscard]] bool restore();

 private:
  /// Metadata that changes whenever a file or a folder's entries do. All 0 for a missing file.
  struct Stamp {
    dev_t device = 0;
    ino_t inode = 0;
    mode_t mode = 0;
    off_t size = 0;
    std::int64_t written_ns = 0;
    std::int64_t changed_ns = 0;

    friend bool operator==(const Stamp&, const Stamp&) = default;
  };

  struct Entry {
    [[nodiscard]] Stamp look() const;
    void watch();

    std::filesystem::path name;  ///< In the folder.
    std::filesystem::path path;  ///< From the working directory.
    std::uint64_t shipped_bytes = 0;
    bool is_shared = false;  ///< It is the node's own file, which other workers link too.
    Stamp stamp{};
    std::set<std::filesystem::path> children{};
  };

  static void restore_folder(const Entry& entry);
  void restore_file(const Entry& entry) const;

  std::filesystem::path folder_;
  std::filesystem::path start_;  ///< Empty unless a static initializer has left the folder.
  std::vector<Entry> entries_;   ///< Each folder before what it holds, so `folder_` first.
};

}  // namespace tuned::runtime
