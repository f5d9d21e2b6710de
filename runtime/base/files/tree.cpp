#include "runtime/base/files/tree.hpp"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <tuple>

#include "runtime/base/files/file_error.hpp"

namespace tuned {

bool is_absent(int error) { return error == ENOENT || error == ENOTDIR || error == ELOOP; }

net::Fd enter(int folder, const std::string& name) {
  net::Fd inner(openat(folder, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (const int error = errno; !inner && !is_absent(error)) fail(error, "cannot open " + name);
  return inner;
}

std::vector<std::string> names_in(int folder) {
  net::Fd own = enter(folder, ".");
  if (!own) return {};
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(fdopendir(own.get()), &closedir);
  if (!stream) fail(errno, "cannot list a folder");
  std::ignore = own.release();
  std::vector<std::string> names;
  while (const dirent* entry = readdir(stream.get())) {
    std::string name(static_cast<const char*>(entry->d_name));
    if (name != "." && name != "..") names.push_back(std::move(name));
  }
  std::ranges::sort(names);
  return names;
}

std::vector<std::filesystem::directory_entry> entries_of(const std::filesystem::path& folder,
                                                         std::size_t limit) {
  std::vector<std::filesystem::directory_entry> entries;
  std::error_code gone;
  for (std::filesystem::directory_iterator entry(folder, gone);
       entry != end(entry) && entries.size() < limit; entry.increment(gone)) {
    entries.push_back(*entry);
  }
  return entries;
}

bool is_there(const std::filesystem::path& path) {
  std::error_code unreadable;
  return std::filesystem::exists(path, unreadable);
}

}  // namespace tuned
