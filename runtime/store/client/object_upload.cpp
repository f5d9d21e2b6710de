#include "runtime/store/client/object_upload.hpp"

#include <algorithm>
#include <tuned/error.hpp>

#include "net/thread.hpp"

namespace tuned::runtime::store {
namespace {

/// Smaller writes are gathered before they go to shared memory.
constexpr std::size_t gathered_bytes = std::size_t{64} << 10U;
/// Up to this size, asking for the store's limit would cost more than it could save.
constexpr std::uint64_t harmless_bytes = 16 * chunk_bytes;
/// One core cannot use all of the memory's bandwidth. A part of this size is worth a thread.
constexpr std::size_t shared_copy_bytes = std::size_t{4} << 20U;

void copy_side_by_side(std::string_view bytes, char* target) {
  const std::size_t parts =
      std::clamp<std::size_t>(bytes.size() / shared_copy_bytes, 1, net::usable_cores());
  const std::size_t step = bytes.size() / parts + 1;
  if (parts == 1) return static_cast<void>(bytes.copy(target, bytes.size()));
  net::side_by_side(parts,
                    [=](std::size_t part) { bytes.copy(target + part * step, step, part * step); });
}

}  // namespace

ObjectUpload::ObjectUpload(ChannelPool::Lease channel, const std::string& id,
                           const std::string& scope, RecentMemory* recent)
    : channel_(std::move(channel)), recent_(recent) {
  proto::StoreObject& object = *opening_.mutable_upload()->mutable_item()->mutable_object();
  object.set_id(id);
  object.set_scope(scope);
  if (channel_->is_local()) {
    memory_.emplace();
  } else {
    channel_->ask(opening_);
  }
}

Channel& ObjectUpload::channel() {
  if (!channel_) throw Error(ErrorCode::invalid_argument, "the object is already finished");
  return *channel_;
}

void ObjectUpload::write(const void* data, std::size_t size) {
  const std::string_view bytes(static_cast<const char*>(data), size);
  const std::size_t capacity = memory_ ? gathered_bytes : chunk_bytes;
  if (buffer_.size() + size > capacity) {
    pass_on(buffer_);
    buffer_.clear();
  }
  if (size > capacity) {
    pass_on(bytes);
  } else {
    buffer_.append(bytes);
  }
}

bool ObjectUpload::fits_in_memory(std::uint64_t size) {
  if (size <= harmless_bytes) return true;
  if (!memory_limit_) {
    proto::StoreRequest request;
    request.set_memory_limit(true);
    channel().ask(request);
    memory_limit_ = channel().await().answer.size();
  }
  return size <= *memory_limit_;
}

void ObjectUpload::pass_on(std::string_view bytes) {
  const std::size_t size = size_ + bytes.size();
  const bool fits = memory_ && fits_in_memory(size);
  if (reused_ && (!fits || size > reused_->bytes().size())) leave_reused(size_);
  size_ = size;
  if (memory_ && fits) return write_to_memory(bytes);
  if (memory_) {
    const int written = memory_->fd();
    channel().ask(opening_);
    read_chunks(written, 0, [this](std::string_view chunk) { channel().send_chunk(chunk, false); });
    memory_.reset();
  }
  for (std::size_t offset = 0; offset < bytes.size(); offset += chunk_bytes) {
    channel().send_chunk(bytes.substr(offset, chunk_bytes), false);
  }
}

void ObjectUpload::write_to_memory(std::string_view bytes) {
  const std::size_t before = size_ - bytes.size();
  if (recent_ != nullptr && before < RecentMemory::min_bytes && size_ >= RecentMemory::min_bytes) {
    reused_ = recent_->take(size_);
    if (reused_) read_at(memory_->fd(), 0, reused_->bytes().data(), before);
    if (reused_) memory_.emplace();
  }
  if (!reused_) return memory_->write(bytes);
  copy_side_by_side(bytes, reused_->bytes().data() + before);
}

void ObjectUpload::leave_reused(std::size_t size) {
  memory_->write({reused_->bytes().data(), size});
  reused_.reset();
}

void ObjectUpload::hand_over() {
  if (reused_ && size_ + buffer_.size() != reused_->bytes().size()) leave_reused(size_);
  if (reused_) {
    buffer_.copy(reused_->bytes().data() + size_, buffer_.size());
  } else {
    memory_->write(buffer_);
    if (recent_ != nullptr && size_ >= RecentMemory::min_bytes)
      reused_ = ReusableMemory::seal(*memory_);
  }
  const net::Fd sealed = reused_ ? net::Fd() : memory_->seal();
  memory_.reset();
  opening_.mutable_upload()->set_by_fd(true);
  channel().ask(opening_, reused_ ? reused_->fd() : sealed.get());
  channel().settle();
  if (reused_) recent_->on_put(opening_.upload().item().object().id(), std::move(reused_));
}

void ObjectUpload::finish() {
  if (memory_) {
    hand_over();
  } else {
    channel().send_chunk(buffer_, true);
  }
  channel_.reset();
}

}  // namespace tuned::runtime::store
