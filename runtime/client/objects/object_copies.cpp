#include "runtime/client/objects/object_copies.hpp"

#include <unistd.h>

#include "runtime/base/files/file_io.hpp"

namespace tuned::runtime {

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
  const std::optional<std::uint64_t> offset = file_->allot(bytes.size());
  if (offset) extents_.emplace_back(*offset, bytes.size());
  has_failed_ = !offset || ::pwrite(file_->fd(), bytes.data(), bytes.size(),
                                    static_cast<off_t>(*offset)) != std::ssize(bytes);
  if (has_failed_) discard();
}

void ObjectCopies::Copy::discard() {
  for (const auto& [offset, size] : std::exchange(extents_, {})) file_->release(offset, size);
}

void ObjectCopies::Copy::read(const std::function<void(std::string_view)>& take) const {
  std::string piece;
  for (const auto& [offset, size] : extents_) {
    piece.resize(size);
    if (read_at(file_->fd(), offset, piece.data(), size) != size) {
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
