#include "runtime/store/objects/object_store.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <tuned/error.hpp>
#include <vector>

#include "runtime/base/descriptors.hpp"
#include "runtime/store/names.hpp"

namespace tuned::runtime::store {
namespace {

std::string key_of(const std::string& user, const std::string& id) { return user + '/' + id; }

std::string user_of(const std::string& key) { return key.substr(0, key.find('/')); }

}  // namespace

class ObjectStore::Arrival final : public Intake {
 public:
  Arrival(ObjectStore& object_store, std::string key, std::string scope, Kind kind)
      : object_store_(object_store),
        key_(std::move(key)),
        scope_(std::move(scope)),
        kind_(kind),
        in_memory_(object_store.arriving_, user_of(key_)) {}

  void write(std::string_view bytes) override {
    size_ += bytes.size();
    if (!file_ && (size_ > object_store_.memory_bytes() || !in_memory_.try_add(bytes.size()))) {
      room_ = object_store_.disk_.take(user_of(key_), size_ - bytes.size());
      file_ = std::make_unique<TemporaryFile>(object_store_.options_.spill_folder);
      if (memory_) file_->copy(memory_->fd(), object_store_.options_.stop);
      memory_.reset();
      in_memory_.set(0);
    }
    if (file_) {
      object_store_.disk_.extend(room_, bytes.size());
      file_->write(bytes);
    } else {
      memory().write(bytes);
    }
  }

  void finish() override {
    if (file_) {
      file_->close();
      object_store_.add(key_, scope_, kind_, {.room = std::move(room_), .file = std::move(file_)});
    } else {
      take_whole(memory().seal());
    }
  }

  void take_whole(net::Fd source) override {
    // If its sender could shrink it, every reader could be killed by SIGBUS.
    if (!MemoryFile::is_sealed(source.get())) {
      throw Error(ErrorCode::invalid_argument, "an object's shared memory has to be sealed");
    }
    object_store_.add(key_, scope_, kind_, {.memory = std::move(source)});
  }

 private:
  MemoryFile& memory() { return memory_ ? *memory_ : memory_.emplace(); }

  ObjectStore& object_store_;
  std::string key_;
  std::string scope_;
  Kind kind_;
  std::uint64_t size_ = 0;
  Charge in_memory_;
  DiskQuota::Room room_;
  std::optional<MemoryFile> memory_;
  std::unique_ptr<TemporaryFile> file_;
};

ObjectStore::ObjectStore(Options options, DiskQuota& disk)
    : options_(std::move(options)),
      disk_(disk),
      order_(options_.memory_bytes, max_objects_in_memory) {
  arriving_.set_terms({.bound = options_.user_memory_bytes});
  arriving_.set_capacity(options_.memory_bytes);
}

std::uint64_t ObjectStore::memory_bytes() const {
  return std::min(options_.memory_bytes, arriving_.bound());
}

std::unique_ptr<Intake> ObjectStore::receive(const std::string& user, const std::string& id,
                                             const std::string& scope, Kind kind) {
  check_name(id, "stored object");
  check_name(scope, "scope");
  return std::make_unique<Arrival>(*this, key_of(user, id), scope, kind);
}

void ObjectStore::add(const std::string& key, const std::string& scope, Kind kind,
                      Content content) {
  const auto shared = std::make_shared<const Content>(std::move(content));
  const std::uint64_t memory_size = shared->memory ? size_of(shared->memory.get()) : 0;
  {
    // Held until the scope has been announced, so that no other object of it gets ahead.
    const std::lock_guard one_at_a_time(announcing_);
    std::unique_lock lock(mutex_);
    if (kind == Kind::original && !takes_originals_) {
      throw Error(ErrorCode::unavailable, "the node has drained, and takes no more objects");
    }
    const auto [object, is_new] = objects_.try_emplace(key, Object{scope, shared, kind});
    if (kind == Kind::original) object->second.kind = kind;
    if (!is_new) return;
    if (shared->memory) order_.on_added(key, memory_size, user_of(key));
    const bool is_new_scope = !scopes_.contains(scope);
    scopes_[scope].insert(key);
    lock.unlock();
    if (is_new_scope && options_.on_scope_used) options_.on_scope_used(scope);
  }
  // The sender waits for this, so that it cannot fill memory faster than the disk empties it.
  try {
    make_room(user_of(key));
  } catch (const Error&) {
    erase(key);
    throw;
  }
}

void ObjectStore::make_room(const std::string& user) {
  // If another user's objects cannot spill, as at their disk quota, spill this user's own.
  for (bool may_move_others = true;;) {
    std::unique_lock lock(mutex_);
    std::optional<std::string> key = order_.take_beyond(user, memory_bytes());
    if (!key) key = may_move_others ? order_.take_next() : order_.take_next_of(user);
    if (!key) return;
    try {
      spill(*key, lock);
    } catch (const Error&) {
      if (user_of(*key) == user) throw;
      may_move_others = false;
    }
  }
}

void ObjectStore::spill(const std::string& key, std::unique_lock<std::mutex>& lock) {
  const std::shared_ptr<const Content> content = objects_.at(key).content;
  lock.unlock();

  const auto is_still_here = [&] {
    const auto found = objects_.find(key);
    return found != objects_.end() && found->second.content == content;
  };
  const std::uint64_t size = size_of(content->memory.get());
  const auto on_disk = std::make_shared<Content>();
  try {
    on_disk->room = disk_.take(user_of(key), size);
    on_disk->file = std::make_unique<TemporaryFile>(options_.spill_folder);
    on_disk->file->copy(content->memory.get(), options_.stop);
    on_disk->file->close();
  } catch (const Error& error) {
    const std::lock_guard again(mutex_);
    if (is_still_here()) order_.on_added(key, size, user_of(key));
    const bool had_room = on_disk->room.files.amount() > 0;
    throw Error(error.code(), std::string("the node's memory for objects is used up, and ") +
                                  (had_room ? "it " : "") + error.what());
  }
  const std::lock_guard again(mutex_);
  if (is_still_here()) objects_.at(key).content = on_disk;
}

net::Fd ObjectStore::open(const std::string& user, const std::string& id) {
  std::unique_lock lock(mutex_);
  const auto found = objects_.find(key_of(user, id));
  if (found == objects_.end()) return {};
  order_.on_used(found->first);
  const std::shared_ptr<const Content> content = found->second.content;
  lock.unlock();

  if (content->file) return open_to_read(content->file->path());
  net::Fd copy(fcntl(content->memory.get(), F_DUPFD_CLOEXEC, 0));
  if (const int error = errno; !copy) fail(error, "cannot open an object");
  return copy;
}

void ObjectStore::refuse_originals() {
  const std::lock_guard lock(mutex_);
  takes_originals_ = false;
}

bool ObjectStore::has_originals() {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(objects_,
                             [](const auto& entry) { return entry.second.kind == Kind::original; });
}

std::vector<StoredObject> ObjectStore::originals() {
  std::vector<StoredObject> found;
  const std::lock_guard lock(mutex_);
  for (const auto& [key, object] : objects_) {
    if (object.kind != Kind::original) continue;
    const std::size_t slash = key.find('/');
    found.push_back({key.substr(0, slash), key.substr(slash + 1), object.scope});
  }
  return found;
}

void ObjectStore::drop(const std::string& user, const std::string& id) { erase(key_of(user, id)); }

void ObjectStore::drop_user(const std::string& user) {
  const std::string prefix = key_of(user, "");
  std::vector<std::string> keys;
  std::unique_lock lock(mutex_);
  for (const auto& [key, object] : objects_) {
    if (key.starts_with(prefix)) keys.push_back(key);
  }
  lock.unlock();
  for (const std::string& key : keys) erase(key);
}

void ObjectStore::erase(const std::string& key) {
  std::unique_lock lock(mutex_);
  const auto entry = objects_.extract(key);
  if (!entry) return;
  order_.on_removed(key);
  scopes_.at(entry.mapped().scope).erase(key);
  lock.unlock();  // Freeing it may take a while.
}

std::shared_ptr<void> ObjectStore::drop_scope(const std::string& scope) {
  const std::lock_guard lock(mutex_);
  const auto keys = scopes_.extract(scope);
  if (!keys) return nullptr;
  auto dropped = std::make_shared<std::vector<Object>>();
  for (const std::string& key : keys.mapped()) {
    order_.on_removed(key);
    dropped->push_back(std::move(objects_.extract(key).mapped()));
  }
  return dropped;
}

}  // namespace tuned::runtime::store
