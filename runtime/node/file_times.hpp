// The times of Env::files. The cache knows a file by its content alone, so the times travel as one
// more file of the launch: a line for each of the others, in nanoseconds since 1970.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

namespace tuned::runtime {

/// Of the launch's last file. No shipped file has an absolute name.
constexpr std::string_view times_file_name = "/times";

struct FileTime {
  std::int64_t written_ns = 0;
  bool is_shared = false;  ///< It has the time of its seal, whatever its own was.
};

/// Moves times back where that keeps their order, which `make` goes by. All then lie before
/// `now_ns`, so that whatever a worker writes is newer, also on a node whose clock is behind. Those
/// before the newest shared file's lie before its seal.
void fit_times(std::vector<FileTime>& files, std::int64_t now_ns);

/// Does nothing where the file system refuses.
void set_file_time(const std::filesystem::path& file, std::int64_t written_ns);

}  // namespace tuned::runtime
