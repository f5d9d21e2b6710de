#include "tune/storage/scratch.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <tuned/error.hpp>

#include "tune/storage/files.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t chunk_bytes = std::size_t{1} << 20U;

/// False where the folder holds something, but nothing that is listed.
bool list_tree(const fs::path& folder, const fs::path& prefix,
               std::vector<runtime::ScratchEntry>& entries) {
  const std::size_t before = entries.size();
  bool is_empty = true;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    is_empty = false;
    const fs::file_status status = open_up(entry.path());
    if (!fs::exists(status)) continue;
    const fs::path name = prefix / entry.path().filename();
    entries.push_back(
        {.path = name,
         .is_folder = fs::is_directory(status),
         .executable = (status.permissions() & fs::perms::owner_exec) != fs::perms::none});
    if (fs::is_directory(status) && !list_tree(entry.path(), name, entries)) entries.pop_back();
  }
  return is_empty || entries.size() > before;
}

class VisibleScratch final : public Scratch {
 public:
  explicit VisibleScratch(fs::path root) : root_(std::move(root)) {}

  std::vector<runtime::ScratchEntry> list(const std::string& name) override {
    const fs::path folder = root_ / name;
    std::vector<runtime::ScratchEntry> entries;
    if (!fs::is_directory(open_up(folder))) {
      if (fs::exists(root_)) return entries;
      throw Error(ErrorCode::unavailable, "the node has removed the experiment's folder.");
    }
    list_tree(folder, {}, entries);
    return entries;
  }

  bool read(const fs::path& name, std::uint64_t offset,
            const std::function<void(std::string_view)>& take) override {
    while (true) {
      const std::string chunk = read_part(root_ / name, offset, chunk_bytes);
      if (!chunk.empty()) take(chunk);
      if (chunk.size() < chunk_bytes) return !chunk.empty() || fs::exists(root_ / name);
      offset += chunk.size();
    }
  }

  bool move(const fs::path& name, const fs::path& target) override {
    const fs::path source = root_ / name;
    struct stat status {};
    // A file with other names could still change. Two mounts of one file system refuse the rename.
    return ::lstat(source.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
           status.st_nlink == 1 && std::rename(source.c_str(), target.c_str()) == 0;
  }

  bool move_empty_folder(const std::string& name, const fs::path& target) override {
    const fs::path source = root_ / name;
    struct stat folder {};
    struct stat parent {};
    if (::lstat(source.c_str(), &folder) != 0 ||
        ::stat(target.parent_path().c_str(), &parent) != 0) {
      return false;
    }
    std::error_code error;
    return folder.st_mode == parent.st_mode && folder.st_gid == parent.st_gid &&
           fs::is_empty(source, error) && std::rename(source.c_str(), target.c_str()) == 0;
  }

  void write_folder(const fs::path& source, const std::string& name) override {
    fs::create_directories(root_ / name);
    fs::copy(source, root_ / name, fs::copy_options::recursive | fs::copy_options::skip_symlinks);
  }

  void remove(const std::string& name) override {
    const fs::path path = root_ / name;
    if (::rmdir(path.c_str()) != 0 && errno != ENOENT) remove_tree(path);
  }

 private:
  fs::path root_;
};

class DistantScratch final : public Scratch {
 public:
  DistantScratch(std::shared_ptr<runtime::StoreClient> store, std::string scope, fs::path storage)
      : store_(std::move(store)), scope_(std::move(scope)), storage_(std::move(storage)) {}

  std::vector<runtime::ScratchEntry> list(const std::string& name) override {
    std::vector<runtime::ScratchEntry> entries = store_->list(scope_, name);
    const auto leads_out = [](const fs::path& part) { return part == ".." || part == "."; };
    for (const runtime::ScratchEntry& entry : entries) {
      if (entry.path.empty() || entry.path.is_absolute() ||
          entry.path.native().find('\0') != std::string::npos ||
          std::any_of(entry.path.begin(), entry.path.end(), leads_out)) {
        throw Error(ErrorCode::permission_denied,
                    "the node named a file outside the trial's folder.");
      }
    }
    return entries;
  }

  bool read(const fs::path& name, std::uint64_t offset,
            const std::function<void(std::string_view)>& take) override {
    try {
      store_->read(scope_, name, offset, take);
      return true;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::not_found) throw;
      return false;
    }
  }

  bool move(const fs::path& /*name*/, const fs::path& /*target*/) override { return false; }
  bool move_empty_folder(const std::string& /*name*/, const fs::path& /*target*/) override {
    return false;
  }

  void write_folder(const fs::path& source, const std::string& name) override {
    if (fs::is_empty(source)) return make_folder(name);
    for (const fs::directory_entry& entry : fs::directory_iterator(source)) {
      const std::string inner = name + "/" + entry.path().filename().native();
      const fs::file_status status = entry.symlink_status();
      if (fs::is_directory(status)) write_folder(entry.path(), inner);
      if (fs::is_regular_file(status)) store_->write(scope_, inner, entry.path());
    }
  }

  void remove(const std::string& name) override { store_->remove(scope_, name); }

 private:
  /// A store makes folders only above a file.
  void make_folder(const std::string& name) {
    const fs::path empty = storage_ / (std::string(partial_prefix) + "empty");
    const OutputFile file(empty, OutputFile::Keep::nothing);
    store_->write(scope_, name + "/empty", empty);
    fs::remove(empty);
    store_->remove(scope_, name + "/empty");
  }

  std::shared_ptr<runtime::StoreClient> store_;
  std::string scope_;
  fs::path storage_;
};

bool is_visible(runtime::StoreClient& store, const fs::path& scope_folder,
                const fs::path& storage) {
  struct stat scratch {};
  struct stat results {};
  if (::stat(scope_folder.c_str(), &scratch) != 0 || ::stat(storage.c_str(), &results) != 0) {
    return false;
  }
  if (scratch.st_dev != results.st_dev || scratch.st_uid != ::geteuid()) return false;
  try {
    return store.is_local();  // A network file system may not yet show what another host wrote.
  } catch (const Error&) {
    return false;  // The first transfer meets the same fault, and reports it.
  }
}

}  // namespace

std::shared_ptr<Scratch> reach_scratch(std::shared_ptr<runtime::StoreClient> store,
                                       const std::string& scope, const fs::path& scope_folder,
                                       const fs::path& storage) {
  if (is_visible(*store, scope_folder, storage))
    return std::make_shared<VisibleScratch>(scope_folder);
  return std::make_shared<DistantScratch>(std::move(store), scope, storage);
}

}  // namespace tuned::tune::detail
