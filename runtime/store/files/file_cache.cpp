#include "runtime/store/files/file_cache.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <chrono>
#include <thread>
#include <tuned/error.hpp>
#include <vector>

#include "runtime/base/files/file_io.hpp"
#include "runtime/base/files/files.hpp"
#include "runtime/base/files/hash.hpp"
#include "runtime/base/files/remove_tree.hpp"
#include "runtime/base/files/seal.hpp"
#include "runtime/base/files/tree.hpp"
#include "runtime/store/names.hpp"

namespace tuned::runtime::store {
namespace {

constexpr mode_t readable = S_IRUSR | S_IRGRP | S_IROTH;
constexpr mode_t runnable = readable | S_IXUSR | S_IXGRP | S_IXOTH;
constexpr int max_waits_for_writers = 50;
constexpr std::chrono::milliseconds wait_for_writers{2};
constexpr int max_rewrites = 10;

/// Closes `file`, and returns whether all copies of its descriptor closed in time. A forked child
/// may hold one, which keeps a program from running. The flock lasts exactly as long as they do.
bool close_for_good(TemporaryFile& file) {
  flock(file.fd(), LOCK_EX | LOCK_NB);
  file.close();
  const net::Fd reader = open_to_read(file.path());
  for (int wait = 0; wait < max_waits_for_writers; ++wait) {
    if (flock(reader.get(), LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK) return true;
    std::this_thread::sleep_for(wait_for_writers);
  }
  return false;
}

std::array<std::int64_t, 5> identity_of(const struct stat& status) {
  return {static_cast<std::int64_t>(status.st_dev), static_cast<std::int64_t>(status.st_ino),
          status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

struct Candidate {
  std::string path;
  struct stat status {};
};

/// Whether anyone may pass each folder above the real path `file`, and so no worker can learn of
/// what only root may see, nor put a link in its place.
bool has_public_way(const std::filesystem::path& file) {
  std::filesystem::path folder;
  for (const std::filesystem::path& step : file.parent_path()) {
    struct stat status {};
    folder /= step;
    if (stat(folder.c_str(), &status) != 0 || (status.st_mode & (S_IXOTH | S_IWOTH)) != S_IXOTH) {
      return false;
    }
  }
  return true;
}

/// What is at the file's `system_path`, if it might be identical and anyone may read it.
std::optional<Candidate> candidate_for(const proto::File& file) {
  if (!is_system_path(file.system_path())) return std::nullopt;
  std::error_code error;
  Candidate found{.path = std::filesystem::canonical(file.system_path(), error)};
  const mode_t needed = file.executable() ? S_IROTH | S_IXOTH : S_IROTH;
  if (error || !is_system_path(found.path) || stat(found.path.c_str(), &found.status) != 0 ||
      !S_ISREG(found.status.st_mode) ||
      (found.status.st_mode & (needed | S_ISUID | S_ISGID)) != needed ||
      static_cast<std::uint64_t>(found.status.st_size) != file.size() ||
      !has_public_way(found.path)) {
    return std::nullopt;
  }
  return found;
}

}  // namespace

class FileCache::Arrival final : public Intake {
 public:
  Arrival(FileCache& cache, std::string user, proto::File file, bool is_trusted)
      : cache_(cache), user_(std::move(user)), file_(std::move(file)), is_trusted_(is_trusted) {}

  void write(std::string_view bytes) override {
    throw_if_stopped(cache_.stop_, node_is_stopping);
    size_ += bytes.size();
    if (size_ > file_.size()) refuse();
    hasher_.add(bytes);
    draft().write(bytes);
  }

  void finish() override {
    if (size_ != file_.size() || hasher_.finish() != file_.hash()) refuse();
    publish();
  }

  void take_whole(net::Fd source) override {
    if (cache_.system_.vouch(user_, file_, source.get()) || cache_.find(user_, file_)) return;
    if (is_trusted_) {
      copy_unchecked(source.get());
    } else {
      read_chunks(source.get(), 0, [this](std::string_view chunk) { write(chunk); });
      finish();
    }
  }

  void copy_unchecked(int source) {
    draft().copy(source, cache_.stop_);
    if (size_of(draft().fd()) != file_.size()) refuse();
    publish();
  }

 private:
  TemporaryFile& draft() {
    if (!draft_) {
      if (cache_.disk_ != nullptr && !room_)
        room_ = cache_.disk_->take_to_start_work(user_, file_.size());
      make_private_folder(cache_.folder_);
      draft_ = std::make_unique<TemporaryFile>(cache_.incoming_,
                                               file_.executable() ? runnable : readable);
    }
    return *draft_;
  }

  void publish() {
    for (int rewrites = 0; file_.executable() && !close_for_good(draft()); ++rewrites) {
      if (rewrites == max_rewrites) break;
      // A forked child still has the file open for writing, so copy the content to a new file.
      const std::unique_ptr<TemporaryFile> held = std::move(draft_);
      draft().copy(open_to_read(held->path()).get(), cache_.stop_);
    }
    const std::filesystem::path path = cache_.path_of(user_, file_);
    make_private_folder(path.parent_path());
    // Whatever the umask: workers of another Unix user read it under other names.
    ::chmod(draft().path().c_str(), file_.executable() ? runnable : readable);
    if (file_.size() >= min_uncopied_bytes)
      set_written(draft().path(), sealed_ns(file_.written_ns()));
    draft().move_to(AT_FDCWD, path);
    if (room_) cache_.disk_->keep(std::move(*room_));
    if (cache_.on_stored_) cache_.on_stored_(path);
  }

  [[noreturn]] void refuse() const {
    throw Error(ErrorCode::invalid_argument,
                "the content of " + file_.name() +
                    " does not match its hash. If it changed while it was being sent, try again.");
  }

  FileCache& cache_;
  std::string user_;
  proto::File file_;
  bool is_trusted_;
  Hasher hasher_;
  std::uint64_t size_ = 0;
  std::optional<DiskQuota::Room> room_;
  std::unique_ptr<TemporaryFile> draft_;
};

FileCache::FileCache(std::filesystem::path folder, const std::stop_token& stop, OnStored on_stored,
                     DiskQuota* disk)
    : folder_(std::move(folder)),
      incoming_(folder_ / ".incoming"),
      stop_(stop),
      on_stored_(std::move(on_stored)),
      disk_(disk),
      system_(stop) {
  try_remove_tree(incoming_);
}

std::filesystem::path FileCache::path_of(const std::string& user, const proto::File& file) const {
  check_name(user, "user");
  check_hash(file.hash());
  std::string name = file.hash();
  // Workers see a large file's own inode, which has only one time.
  if (file.size() >= min_uncopied_bytes) name += '-' + std::to_string(sealed_ns(file.written_ns()));
  return folder_ / user / (file.executable() ? name + ".x" : name);
}

std::optional<std::filesystem::path> FileCache::find(const std::string& user,
                                                     const proto::File& file) {
  // The size gives away a file that a loss of power cut short.
  std::filesystem::path path = path_of(user, file);
  if (is_intact(path, file.size())) return path;
  if (auto identical = system_.find(user, file)) return identical;
  // The same content may be here with another mode or time.
  std::vector twins{std::filesystem::path(path).replace_extension(file.executable() ? "" : ".x")};
  if (file.size() >= min_uncopied_bytes) {
    const auto entries = entries_of(path.parent_path());
    twins.assign(entries.begin(), entries.end());
  }
  for (const std::filesystem::path& twin : twins) {
    if (!twin.filename().native().starts_with(file.hash())) continue;
    const net::Fd content(
        ::open(twin.c_str(), O_RDONLY | O_CLOEXEC));  // It may be evicted any time.
    if (!content || !is_intact(twin, file.size())) continue;
    Arrival(*this, user, file, true).copy_unchecked(content.get());
    return path;
  }
  return std::nullopt;
}

std::unique_ptr<Intake> FileCache::receive(const std::string& user, const proto::File& file,
                                           bool is_trusted) {
  check_hash(file.hash());
  return std::make_unique<Arrival>(*this, user, file, is_trusted);
}

void FileCache::remove_user(const std::string& user) {
  system_.forget(user);
  if (is_name(user)) try_remove_tree(folder_ / user);
}

std::optional<std::string> SystemFiles::recall(const std::string& user, const std::string& path,
                                               const Identity& identity) {
  const std::lock_guard lock(mutex_);
  for (const std::string& witness : {std::string(), user}) {
    const auto found = known_.find({witness, path});
    if (found != known_.end() && found->second.identity == identity) return found->second.hash;
  }
  return std::nullopt;
}

std::optional<std::filesystem::path> SystemFiles::find(const std::string& user,
                                                       const proto::File& file) {
  const std::optional<Candidate> own = candidate_for(file);
  if (!own) return std::nullopt;
  const auto if_identical = [&](const std::string& hash) {
    return hash == file.hash() ? std::optional<std::filesystem::path>(own->path) : std::nullopt;
  };
  if (const auto hash = recall(user, own->path, identity_of(own->status))) {
    return if_identical(*hash);
  }
  const net::Fd fd(open(own->path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) return std::nullopt;
  const Identity identity = identity_of(status_of(fd.get()));
  Hasher hasher;
  read_chunks(fd.get(), 0, [&](std::string_view chunk) {
    throw_if_stopped(stop_, node_is_stopping);
    hasher.add(chunk);
  });
  const std::string hash = hasher.finish();
  const std::lock_guard lock(mutex_);
  known_[{"", own->path}] = {identity, hash};
  return if_identical(hash);
}

bool SystemFiles::vouch(const std::string& user, const proto::File& file, int fd) {
  const std::optional<Candidate> own = candidate_for(file);
  const Identity identity = identity_of(status_of(fd));
  if (!own || identity_of(own->status) != identity) return false;
  if (const auto hash = recall(user, own->path, identity)) return *hash == file.hash();
  const std::lock_guard lock(mutex_);
  known_[{user, own->path}] = {identity, file.hash()};
  return true;
}

void SystemFiles::forget(const std::string& user) {
  const std::lock_guard lock(mutex_);
  std::erase_if(known_, [&user](const auto& entry) { return entry.first.first == user; });
}

}  // namespace tuned::runtime::store
