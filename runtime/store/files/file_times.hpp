// The times that a worker sees on Env::files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace tuned::runtime {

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
