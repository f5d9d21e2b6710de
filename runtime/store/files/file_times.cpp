#include "runtime/store/files/file_times.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <functional>
#include <map>

#include "runtime/base/files/seal.hpp"

namespace tuned::runtime {

void fit_times(std::vector<FileTime>& files, std::int64_t now_ns) {
  constexpr std::int64_t step_ns = 1'000'000;
  constexpr std::int64_t sealed_ns = store::sealed_time_s * 1'000'000'000;
  std::map<std::int64_t, std::vector<FileTime*>, std::greater<>> newest_first;
  for (FileTime& file : files) newest_first[file.written_ns].push_back(&file);
  std::int64_t later_ns = now_ns;
  for (const auto& [own_ns, equals] : newest_first) {
    later_ns = own_ns < later_ns ? own_ns : later_ns - step_ns;
    if (std::ranges::any_of(equals, &FileTime::is_shared)) later_ns = std::min(later_ns, sealed_ns);
    for (FileTime* file : equals) file->written_ns = later_ns;
  }
}

void set_file_time(const std::filesystem::path& file, std::int64_t written_ns) {
  const std::chrono::nanoseconds written(written_ns);
  const auto whole = std::chrono::floor<std::chrono::seconds>(written);
  const std::array times{timespec{0, UTIME_OMIT},
                         timespec{whole.count(), (written - whole).count()}};
  ::utimensat(AT_FDCWD, file.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
}

}  // namespace tuned::runtime
