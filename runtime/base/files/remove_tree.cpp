#include "runtime/base/files/remove_tree.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <string_view>

#include "net/fd.hpp"

namespace tuned {
namespace {

/// Each level takes a file descriptor.
constexpr int max_depth = 64;

/// Opens up a folder that a worker made read-only. By descriptor, since the worker could put a link
/// to another file in its place.
net::Fd force_open(int parent, const char* name) {
  const net::Fd folder(::openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!folder) return {};
  if (::geteuid() != 0) {
    std::array<char, 32> path{};
    std::snprintf(path.data(), path.size(), "/proc/self/fd/%d", folder.get());
    ::chmod(path.data(), S_IRWXU);
  }
  return net::Fd(::openat(folder.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

/// Empties a folder. Subfolders past max_depth move to the top, where the next pass finds them.
class Removal {
 public:
  explicit Removal(int top) : top_(top) {}

  void run() {
    do {
      needs_pass_ = false;
      empty(force_open(top_, "."), 0);
    } while (needs_pass_);
  }

 private:
  void empty(net::Fd fd, int depth) {
    DIR* folder = fd ? ::fdopendir(fd.get()) : nullptr;
    if (folder == nullptr) return;
    const int parent = fd.release();
    while (const dirent* entry = ::readdir(folder)) {
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") remove(parent, name.data(), depth + 1);
    }
    ::closedir(folder);
  }

  void remove(int parent, const char* name, int depth) {
    if (::unlinkat(parent, name, 0) == 0 || errno != EISDIR) return;
    // What is mounted here is not the tree's.
    if (::unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == EBUSY) return;
    net::Fd folder = force_open(parent, name);
    if (depth == max_depth) return lift(parent, name);
    empty(std::move(folder), depth);
    ::unlinkat(parent, name, AT_REMOVEDIR);
  }

  void lift(int parent, const char* name) {
    std::array<char, 32> number{};
    do {
      std::to_chars(number.data(), number.data() + number.size() - 1, ++lifted_);
      if (::renameat(parent, name, top_, number.data()) == 0) {
        needs_pass_ = true;
        return;
      }
    } while (errno == ENOTEMPTY || errno == EEXIST || errno == ENOTDIR);
  }

  int top_;
  unsigned long lifted_ = 0;
  bool needs_pass_ = false;
};

}  // namespace

bool remove_tree(int parent, const char* name) {
  if (::unlinkat(parent, name, 0) == 0 || errno == ENOENT) return true;
  if (errno != EISDIR) return false;
  if (const net::Fd top = force_open(parent, name)) Removal(top.get()).run();
  return ::unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT;
}

}  // namespace tuned
