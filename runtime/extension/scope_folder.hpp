#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "net/fd.hpp"

namespace tuned::runtime {

struct ScratchEntry {
  std::filesystem::path path;  ///< Relative to the folder that was listed.
  bool is_folder = false;
  bool executable = false;
  std::uint64_t size = 0;
  bool is_sparse = false;
  std::uint64_t inode = 0;
  std::uint32_t mode = 0;
  std::int64_t written_ns = 0;
  std::filesystem::path link{};  ///< The target of a symbolic link.
};

namespace store {

/// The folder in which one scope's workers keep their files. They can put anything there at any
/// time, so paths are walked one open folder at a time, and never through a symbolic link. Where it
/// belongs to another Unix user than this process, only what that user owns is read or changed.
/// For any thread. Members throw Error.
class ScopeFolder {
 public:
  /// A name in an open folder.
  struct Spot {
    int folder = -1;  ///< Negative where the way there is missing or barred.
    std::string name;
    net::Fd held{};
  };

  explicit ScopeFolder(net::Fd folder);

  [[nodiscard]] Spot find(const std::string& path) const;
  /// As find(), but makes the missing parent folders. They start in `workshop`, a private folder.
  [[nodiscard]] Spot make_way(const std::string& path, const std::filesystem::path& workshop) const;
  void make_folder(const std::string& path, const std::filesystem::path& workshop) const;
  /// Gives a new file or folder this folder's owner and group.
  void hand_over(int fd) const;

  /// Folders and regular files, parents first; nothing where `path` is missing. It makes them
  /// readable, and leaves out those that it cannot, and folders whose every entry is left out.
  [[nodiscard]] std::vector<ScratchEntry> list(const std::string& path,
                                               bool with_links = false) const;
  /// None where it is not a regular file that may be read.
  [[nodiscard]] net::Fd open(const std::string& path) const;
  void remove(const std::string& path) const;

 private:
  [[nodiscard]] Spot walk(std::vector<std::string> steps,
                          const std::filesystem::path* workshop) const;
  [[nodiscard]] net::Fd enter_own(int folder, const std::string& name) const;
  void add_folder(int folder, const std::string& name, const std::filesystem::path& workshop) const;
  bool open_up(int folder, const std::string& name, struct stat& status) const;
  bool list_tree(int folder, const std::string& prefix, int depth, bool with_links,
                 std::vector<ScratchEntry>& entries) const;

  net::Fd folder_;
  struct stat status_;
  bool is_foreign_;
};

}  // namespace store
}  // namespace tuned::runtime
