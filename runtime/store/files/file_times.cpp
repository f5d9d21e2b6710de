#include "runtime/store/files/file_times.hpp"

#include <algorithm>
#include <functional>
#include <map>

#include "runtime/base/files/seal.hpp"

namespace tuned::runtime {

void fit_times(std::vector<FileTime>& files, std::int64_t now_ns) {
  constexpr std::int64_t step_ns = 1'000'000;
  std::map<std::int64_t, std::vector<FileTime*>, std::greater<>> newest_first;
  for (FileTime& file : files) newest_first[file.written_ns].push_back(&file);
  std::int64_t later_ns = now_ns;
  bool is_sealed = false;
  for (const auto& [own_ns, equals] : newest_first) {
    later_ns = own_ns < later_ns ? own_ns : later_ns - step_ns;
    is_sealed = is_sealed || std::ranges::any_of(equals, &FileTime::is_shared);
    for (FileTime* file : equals)
      file->written_ns = is_sealed ? store::sealed_ns(own_ns) : later_ns;
  }
}

}  // namespace tuned::runtime
