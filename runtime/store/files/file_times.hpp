// The times that a worker sees on Env::files.
#pragma once

#include <cstdint>
#include <vector>

namespace tuned::runtime {

struct FileTime {
  std::int64_t written_ns = 0;
  bool is_shared = false;  ///< It has the time of its seal.
};

/// Moves times back where that keeps their order, which `make` goes by. All then lie before
/// `now_ns`, so that whatever a worker writes is newer, also on a node whose clock is behind. Those
/// no newer than a shared file move back as far as a seal does.
void fit_times(std::vector<FileTime>& files, std::int64_t now_ns);

}  // namespace tuned::runtime
