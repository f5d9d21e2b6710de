#include "tune/trainable/parent_folders.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "runtime/base/files/files.hpp"
#include "tune/storage/files/outputs.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;

/// An even number of seconds, which every file system can keep.
constexpr std::int64_t mark_ns = std::int64_t{1'000'000'000} * 1'000'000'000;

bool has_mark(const char* folder) {
  struct stat status {};
  return ::lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) &&
         (status.st_mode & S_IRWXU) == S_IRWXU &&
         status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec == mark_ns;
}

}  // namespace

void make_parent_folders(const fs::path& nest) {
  fs::path folder = nest;
  make_real_folder(folder);
  for (const fs::path& step : fs::path(work_in_nest)) {
    make_real_folder(folder / step);
    mark_untouched(folder);
    folder /= step;
  }
}

// With strings, since this runs several times for each trial, and a path parses itself anew.
fs::path highest_touched(const fs::path& nest) {
  std::string folder = nest.native();
  std::size_t size = 0;
  while (size < work_in_nest.size() && has_mark(folder.c_str())) {
    size = std::min(work_in_nest.find('/', size + 1), work_in_nest.size());
    folder.assign(nest.native()).append(1, '/').append(work_in_nest.substr(0, size));
  }
  return work_in_nest.substr(0, size);
}

bool is_untouched(const fs::path& folder) { return has_mark(folder.c_str()); }

void mark_untouched(const fs::path& folder) { set_written(folder, mark_ns); }

}  // namespace tuned::tune::detail
