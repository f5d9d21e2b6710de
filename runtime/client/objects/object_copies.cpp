#include "runtime/client/objects/object_copies.hpp"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <filesystem>

#include "runtime/base/files/file_io.hpp"

namespace tuned::runtime {
namespace {

/// Each piece starts on a block of its own, since only whole blocks can be freed.
constexpr std::uint64_t block_bytes = 4096;
/// A copy is a precaution, so it never takes the last tenth of a disk.
constexpr std::uint64_t spared_part = 10;

std::uint64_t in_blocks(std::uint64_t size) {
  return (size + block_bytes - 1) / block_bytes * block_bytes;
}

net::Fd open_nameless() {
  std::error_code unusable;
  std::string name = std::filesystem::temp_directory_path(unusable) / "tuned-objects-XXXXXX";
  net::Fd file(unusable ? -1 : ::mkostemp(name.data(), O_CLOEXEC));
  if (file) ::unlink(name.c_str());
  return file;
}

}  // namespace

std::optional<std::uint64_t> ObjectCopies::allot(std::uint64_t size) {
  const std::lock_guard lock(mutex_);
  if (!file_) file_ = open_nameless();
  struct statvfs disk {};
  if (::fstatvfs(file_.get(), &disk) != 0 ||
      disk.f_bavail < disk.f_blocks / spared_part + size / block_bytes) {
    return std::nullopt;
  }
  return std::exchange(end_, end_ + in_blocks(size));
}

void ObjectCopies::Copy::write(std::string_view bytes) {
  if (buffer_.size() + bytes.size() > chunk_bytes) store(std::exchange(buffer_, {}));
  for (; bytes.size() > chunk_bytes; bytes.remove_prefix(chunk_bytes)) {
    store(bytes.substr(0, chunk_bytes));
  }
  buffer_.append(bytes);
}

bool ObjectCopies::Copy::finish() {
  store(std::exchange(buffer_, {}));
  return !has_failed_;
}

void ObjectCopies::Copy::store(std::string_view bytes) {
  if (has_failed_ || bytes.empty()) return;
  const std::optional<std::uint64_t> offset = owner_.allot(bytes.size());
  if (offset) extents_.emplace_back(*offset, bytes.size());
  has_failed_ = !offset || ::pwrite(owner_.file_.get(), bytes.data(), bytes.size(),
                                    static_cast<off_t>(*offset)) != std::ssize(bytes);
  if (has_failed_) discard();
}

void ObjectCopies::Copy::discard() {
  for (const auto& [offset, size] : std::exchange(extents_, {})) {
    ::fallocate(owner_.file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                static_cast<off_t>(offset), static_cast<off_t>(in_blocks(size)));
  }
}

void ObjectCopies::Copy::read(const std::function<void(std::string_view)>& take) const {
  std::string piece;
  for (const auto& [offset, size] : extents_) {
    piece.resize(size);
    if (read_at(owner_.file_.get(), offset, piece.data(), size) != size) {
      fail(EIO, "cannot read the copy of an object");
    }
    take(piece);
  }
}

void ObjectCopies::add(const std::string& id, Entry entry) {
  const std::lock_guard lock(mutex_);
  entries_[id] = std::move(entry);
}

std::optional<ObjectCopies::Entry> ObjectCopies::find(const std::string& id) {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(id);
  return entry == entries_.end() ? std::nullopt : std::optional(entry->second);
}

void ObjectCopies::on_moved(const std::string& id, const net::Endpoint& store) {
  const std::lock_guard lock(mutex_);
  if (const auto entry = entries_.find(id); entry != entries_.end()) entry->second.store = store;
}

std::optional<net::Endpoint> ObjectCopies::drop(const std::string& id) {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.extract(id);
  return entry ? std::optional(entry.mapped().store) : std::nullopt;
}

void ObjectCopies::drop_scope(const std::string& scope) {
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [&scope](const auto& entry) { return entry.second.scope == scope; });
}

}  // namespace tuned::runtime
