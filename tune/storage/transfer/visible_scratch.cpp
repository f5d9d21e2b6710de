#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <tuned/error.hpp>
#include <utility>

#include "runtime/base/files/file_io.hpp"
#include "runtime/base/files/tree.hpp"
#include "runtime/extension/scope_folder.hpp"
#include "tune/storage/transfer/scratch.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;
namespace store = runtime::store;

bool is_file(int folder, const char* name, struct stat& status) {
  return ::fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode);
}

class VisibleScratch final : public Scratch {
 public:
  VisibleScratch(fs::path root, net::Fd folder)
      : root_(std::move(root)), folder_(std::move(folder)) {}

  [[nodiscard]] bool is_visible() const override { return true; }

  [[nodiscard]] bool is_stale() const override {
    return status_of(folder_.find("").folder).st_nlink == 0;
  }

  std::uint64_t size_of(const std::string& name, const std::stop_token& /*stop*/) override {
    const net::Fd file = folder_.open(name);
    return file ? tuned::size_of(file.get()) : 0;
  }

  std::vector<runtime::ScratchEntry> list(const std::string& name, bool with_links,
                                          const std::stop_token& /*stop*/) override {
    std::vector<runtime::ScratchEntry> entries = folder_.list(name, with_links);
    if (entries.empty()) check_root();
    return entries;
  }

  void follow(const std::string& name, Progress& progress, const Take& take,
              const std::stop_token& stop) override {
    fetch_rest(name, progress, take, stop);
  }

  Arrival fetch_rest(const std::string& name, Progress& progress, const Take& take,
                     const std::stop_token& stop) override {
    const net::Fd file = folder_.open(name);
    if (!file) return Arrival::missing;
    if (tuned::size_of(file.get()) < progress.bytes) return Arrival::differs;
    read_chunks(file.get(), progress.bytes, [&](std::string_view chunk) {
      throw_if_stopped(stop);
      take(chunk);
      progress.bytes += chunk.size();
    });
    return Arrival::whole;
  }

  Arrival fetch(const std::string& name, bool /*is_sparse*/, OutputFile& target,
                const std::stop_token& stop) override {
    const net::Fd file = folder_.open(name);
    if (!file) return Arrival::missing;
    copy_contents(file.get(), target, stop);
    return Arrival::whole;
  }

  void write_folder(const fs::path& source, const std::string& name,
                    const std::stop_token& stop) override {
    check_root();
    folder_.remove(name);
    // Through a link, a trial that works in place would ruin the checkpoint that it needs next.
    link_tree(
        source, root_ / name, [](const fs::path& /*file*/) { return false; }, stop);
  }

  void write_file(const fs::path& source, const std::string& name,
                  const std::stop_token& stop) override {
    check_root();
    copy_regular_file(source, make_way(root_, name), stop);
  }

  void make_folder(const std::string& name, const std::stop_token& /*stop*/) override {
    check_root();
    make_real_folder(make_way(root_, name));
  }

  void remove(const std::string& name, const std::stop_token& /*stop*/) override {
    folder_.remove(name);
  }

  bool move(const std::string& name, const fs::path& target, std::uint64_t max_bytes) override {
    const store::ScopeFolder::Spot spot = folder_.find(name);
    struct stat status {};
    // A file with other names could still change, or be someone's outside the trial. Two mounts of
    // one file system refuse the rename.
    if (!is_file(spot.folder, spot.name.c_str(), status) || status.st_nlink != 1 ||
        std::cmp_greater(status.st_size, max_bytes) ||
        ::renameat(spot.folder, spot.name.c_str(), AT_FDCWD, target.c_str()) != 0) {
      return false;
    }
    struct stat moved {};
    if (is_file(AT_FDCWD, target.c_str(), moved) && moved.st_ino == status.st_ino) return true;
    remove_tree(target);  // It was swapped between the two steps.
    return false;
  }

  bool link(const std::string& name, const fs::path& target) override {
    const net::Fd file = folder_.open(name);
    return file && status_of(file.get()).st_nlink == 1 &&
           ::linkat(AT_FDCWD, path_of(file.get()).c_str(), AT_FDCWD, target.c_str(),
                    AT_SYMLINK_FOLLOW) == 0;
  }

  bool move_empty_folder(const std::string& name, const fs::path& target) override {
    const fs::path source = root_ / name;
    struct stat folder {};
    struct stat parent {};
    std::error_code error;
    if (::lstat(source.c_str(), &folder) != 0 ||
        ::stat(target.parent_path().c_str(), &parent) != 0 || folder.st_mode != parent.st_mode ||
        folder.st_gid != parent.st_gid || !fs::is_empty(source, error) ||
        std::rename(source.c_str(), target.c_str()) != 0) {
      return false;
    }
    make_real_folder(target);  // It may have been swapped for a link between the steps.
    return true;
  }

 private:
  void check_root() const {
    if (fs::exists(root_) && !is_stale()) return;
    throw Error(ErrorCode::unavailable, "the node has removed the experiment's folder.");
  }

  fs::path root_;
  store::ScopeFolder folder_;
};

}  // namespace

std::shared_ptr<Scratch> visible_scratch(const NodeStore& store, const fs::path& scope_folder,
                                         const fs::path& storage) {
  struct stat scratch {};
  struct stat results {};
  if (::stat(scope_folder.c_str(), &scratch) != 0 || ::stat(storage.c_str(), &results) != 0 ||
      scratch.st_dev != results.st_dev || scratch.st_uid != ::geteuid()) {
    return nullptr;
  }
  try {
    // A network file system may not yet show what another host wrote.
    net::Fd folder = store.is_local() ? enter(AT_FDCWD, scope_folder) : net::Fd();
    return folder ? std::make_shared<VisibleScratch>(scope_folder, std::move(folder)) : nullptr;
  } catch (const Error&) {
    return nullptr;  // The first transfer meets the same fault, and reports it.
  }
}

}  // namespace tuned::tune::detail
