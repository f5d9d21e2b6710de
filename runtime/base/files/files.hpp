// Files by path, through descriptors that close on exec. Catch their failures by errno_of().
#pragma once

#include <cstdint>
#include <filesystem>
#include <stop_token>
#include <string>
#include <string_view>

#include "net/fd.hpp"
#include "runtime/base/files/file_error.hpp"
#include "runtime/base/files/remove_tree.hpp"

namespace tuned {

/// Starts the names of files that are still being written.
constexpr std::string_view partial_prefix = ".tuned-";

/// A file to write. A symbolic link, hard link or pipe at `path` is replaced, not written through.
class OutputFile {
 public:
  enum class Keep { nothing, contents };

  OutputFile(std::filesystem::path path, Keep keep, bool executable = false);
  void write(std::string_view bytes);
  [[nodiscard]] int fd() const { return fd_.get(); }

 private:
  std::filesystem::path path_;
  net::Fd fd_;
};

/// A file that takes the place of `path` all at once, at finish().
class Replacement {
 public:
  explicit Replacement(std::filesystem::path path);
  void write(std::string_view bytes);
  void finish();

 private:
  std::filesystem::path path_;
  std::filesystem::path partial_;
  OutputFile file_;
  std::string unwritten_;
};

/// Copies into a new file. Holes stay holes, and blocks are shared where the file system can.
void copy_contents(int source, OutputFile& target, const std::stop_token& stop);
/// Keeps the file's permissions and times.
void copy_regular_file(const std::filesystem::path& source, const std::filesystem::path& target,
                       const std::stop_token& stop = {});
/// Copies a file, or a folder with all that is in it. Symbolic links are copied as links.
void copy_tree(const std::filesystem::path& source, const std::filesystem::path& target);
/// Makes the folder `target` with a hard link to each file below `source`, or else a copy.
/// Without `may_link`, any may be linked.
void link_tree(const std::filesystem::path& source, const std::filesystem::path& target,
               bool (*may_link)(const std::filesystem::path&) = nullptr,
               const std::stop_token& stop = {});
/// Whether `path` is `folder` or lies in it, by their names alone.
[[nodiscard]] bool is_within(const std::filesystem::path& path,
                             const std::filesystem::path& folder);
/// Makes `folder`, replacing a file or a link of that name. Its parent must exist.
void make_real_folder(const std::filesystem::path& folder);
/// Prepares `root / name` as the target of a rename, and returns it: makes real folders on the way,
/// and removes a folder of that name.
std::filesystem::path make_way(const std::filesystem::path& root,
                               const std::filesystem::path& name);
/// Sets the modification time, where the file system keeps one.
void set_written(const std::filesystem::path& file, std::int64_t written_ns);

/// Up to `max_bytes` from `offset`. Nothing where the file is missing. It refuses a link.
[[nodiscard]] std::string read_part(const std::filesystem::path& path, std::uint64_t offset,
                                    std::size_t max_bytes);
/// For files that a user names, which may be links.
[[nodiscard]] std::string read_whole(const std::filesystem::path& path);

/// Whether this Unix user owns it. A node under another user passes on only what its worker owns.
[[nodiscard]] bool is_own(const std::filesystem::path& path);
/// Whether any process has it open for writing. False where the file system cannot tell.
[[nodiscard]] bool is_being_written(const std::filesystem::path& file);

/// Gives a file or folder the permissions that its owner needs to read or remove it, and returns
/// its status. That is `none` for a link, a special file, or another user's unreadable file.
std::filesystem::file_status open_up(const std::filesystem::path& path);

/// Removes the entries of `folder` whose names start with partial_prefix.
void remove_partial_files(const std::filesystem::path& folder);
/// As try_remove_tree(), but throws FileError.
void remove_tree(const std::filesystem::path& path);

}  // namespace tuned
