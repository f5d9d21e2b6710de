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
  if (file.size() >= min_uncopied_bytes) twins = entries_of(path.parent_path());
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

}  // namespace tuned::runtime::store
