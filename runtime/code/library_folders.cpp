#include "runtime/code/library_folders.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <set>
#include <tuned/error.hpp>

#include "net/fd.hpp"
#include "runtime/base/files/hash.hpp"
#include "runtime/base/files/tree.hpp"
#include "runtime/code/elf_file.hpp"
#include "runtime/code/host_libraries.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;
using Paths = std::set<fs::path>;

/// Whether `folder` is a general library folder of the system, such as /usr/lib.
bool is_common(const fs::path& folder) {
  std::error_code unknown;
  return is_system_path(folder / "") &&
         (fs::exists(folder / "libc.so.6", unknown) || fs::equivalent(folder, "/usr/lib", unknown));
}

/// Such as libmkl_core.so.2 and libmkl_avx2.so.2, but not two versions of one library.
bool are_related(std::string_view one, std::string_view other) {
  const auto family = [](std::string_view name) {
    return name.substr(0, name.find_first_of("_-."));
  };
  const auto stem = [](std::string_view name) { return name.substr(0, name.find(".so")); };
  return family(one) == family(other) && stem(other) != other && stem(one) != stem(other);
}

Paths neighbours_of(const fs::path& library) {
  const bool takes_all = !is_common(library.parent_path());
  const std::string name = library.filename();
  Paths neighbours;
  // Not entries_of(), which would make a path of each of the thousands of names in /usr/lib.
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(library.parent_path().c_str()),
                                                   ::closedir);
  while (const dirent* entry = folder ? ::readdir(folder.get()) : nullptr) {
    const std::string_view other = entry->d_name;
    if (other == "." || other == ".." || other == name) continue;
    if (takes_all || are_related(name, other)) neighbours.insert(library.parent_path() / other);
  }
  return neighbours;
}

/// The shipped files beside `library`, as paths into each worker's working directory.
Paths shipped_neighbours_of(const proto::File& library, const proto::Launch& launch) {
  const auto copy = std::ranges::find(launch.files(), library.hash(), &proto::File::hash);
  if (copy == launch.files().end()) return {};
  const fs::path folder = fs::path(copy->name()).parent_path();
  Paths neighbours;
  for (const proto::File& file : launch.files()) {
    const fs::path inside = fs::path(file.name()).lexically_relative(folder);
    if (inside.empty() || *inside.begin() == "..") continue;
    neighbours.insert("/proc/self/cwd" / folder / *inside.begin());
  }
  return neighbours;
}

bool is_open_to_all(const fs::path& path, fs::perms needed) {
  std::error_code missing;
  fs::path real = fs::canonical(path, missing);
  for (; !missing; real = real.parent_path(), needed = fs::perms::others_exec) {
    if ((fs::status(real, missing).permissions() & needed) != needed) return false;
    if (!real.has_relative_path()) return !missing;
  }
  return false;
}

bool is_at_home(const proto::File& library, bool is_trusted) try {
  const fs::path home = library.home();
  if (!is_trusted &&
      !(is_open_to_all(home, fs::perms::others_read) &&
        is_open_to_all(home.parent_path(), fs::perms::others_read | fs::perms::others_exec))) {
    return false;
  }
  std::error_code missing;  // Also for anything but a regular file.
  if (!home.is_absolute() || fs::file_size(home, missing) != library.size() || missing) {
    return false;
  }
  const net::Fd file(::open(home.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  return file && hash_file(file.get()) == library.hash();
} catch (const Error&) {
  return false;
}

}  // namespace

bool may_load_from_its_folder(int fd, const fs::path& path) {
  return !path.filename().native().starts_with("libtuned.") && ElfFile(fd).names("dlopen") &&
         !neighbours_of(path).empty();
}

std::string link_library_folders(const proto::Launch& launch, const fs::path& code_folder,
                                 bool is_trusted) {
  std::set<std::string> taken;
  for (const proto::File& file : launch.code().files()) taken.insert(file.name());
  Paths missing;
  std::string advice;
  std::error_code ignored;  // Another thread may be making the same links.
  for (const proto::File& library : launch.code().files()) {
    if (library.home().empty()) continue;
    const fs::path home = library.home();
    Paths neighbours = shipped_neighbours_of(library, launch);
    if (neighbours.empty() && is_at_home(library, is_trusted)) neighbours = neighbours_of(home);
    if (neighbours.empty() && missing.insert(home.parent_path()).second) {
      advice += fmt::format(
          "\n{} may load more files from its folder {}, which this node lacks, or has in another "
          "version. Install it there for all users, or ship that folder with Env::files.",
          library.name(), home.parent_path().native());
    }
    for (const fs::path& neighbour : neighbours) {
      const std::string name = neighbour.filename();
      if (name.starts_with('.') || is_host_library(name) || !taken.insert(name).second) continue;
      if (fs::read_symlink(code_folder / name, ignored) == neighbour) continue;
      fs::remove(code_folder / name, ignored);
      fs::create_symlink(neighbour, code_folder / name, ignored);
    }
  }
  if (missing.empty()) return {};
  // The parts of another version must not be loaded through links that were made earlier.
  for (const fs::path& link : entries_of(code_folder)) {
    if (taken.contains(link.filename())) continue;
    if (missing.contains(fs::read_symlink(link, ignored).parent_path())) fs::remove(link, ignored);
  }
  return advice;
}

}  // namespace tuned::runtime
