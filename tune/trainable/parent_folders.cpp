#include "tune/trainable/parent_folders.hpp"

#include "runtime/base/files/files.hpp"
#include "tune/storage/files/outputs.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;

/// An even number of seconds, which every file system can keep.
constexpr std::int64_t mark_ns = std::int64_t{1'000'000'000} * 1'000'000'000;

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

fs::path highest_touched(const fs::path& nest) {
  fs::path folder = nest;
  fs::path name;
  for (const fs::path& step : fs::path(work_in_nest)) {
    if (!is_untouched(folder)) break;
    folder /= step;
    name /= step;
  }
  return name;
}

bool is_untouched(const fs::path& folder) {
  const std::optional<Stamp> stamp = Stamp::of_any(folder);
  return stamp && S_ISDIR(stamp->mode) && (stamp->mode & S_IRWXU) == S_IRWXU &&
         stamp->written_ns == mark_ns;
}

void mark_untouched(const fs::path& folder) { set_written(folder, mark_ns); }

}  // namespace tuned::tune::detail
