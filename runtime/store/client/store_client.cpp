#include "runtime/store/client/store_client.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <limits>
#include <utility>

#include "runtime/base/files/file_io.hpp"
#include "runtime/base/files/hash.hpp"
#include "runtime/proto/convert.hpp"
#include "runtime/store/client/channel.hpp"
#include "runtime/store/client/object_upload.hpp"
#include "runtime/store/names.hpp"

namespace tuned::runtime {
namespace {

using store::Channel;

/// A smaller object is copied: that is faster, and a process has only so many mappings.
constexpr std::uint64_t min_mapped_bytes = std::uint64_t{16} << 10U;
constexpr std::size_t max_files_per_offer = 1024;
constexpr std::size_t max_fds_under_way = 32;
static_assert(__STDCPP_DEFAULT_NEW_ALIGNMENT__ >= 16);

proto::StorePath place_of(const std::string& scope, const std::filesystem::path& path) {
  proto::StorePath place;
  place.set_scope(scope);
  place.set_path(path.string());
  return place;
}

Channel::Reply begin_download(Channel& channel, const proto::StoreItem& item, std::uint64_t offset,
                              bool hashed = false) {
  proto::StoreRequest request;
  request.mutable_download()->set_hashed(hashed);
  *request.mutable_download()->mutable_item() = item;
  request.mutable_download()->set_offset(offset);
  channel.ask(request);
  Channel::Reply reply = channel.await();
  if (channel.is_local() && !reply.fd) fail(EMFILE, "cannot read from the node's store");
  return reply;
}

/// Gives the hash that came with the last chunk, if any.
std::string end_download(Channel& channel, const Channel::Reply& first, std::uint64_t offset,
                         const TakeChunk& take) {
  if (first.fd) {
    read_chunks(first.fd.get(), offset, [&](std::string_view chunk) {
      channel.check_wanted();
      take(chunk);
    });
    return {};
  }
  const std::uint64_t size = first.answer.size() - std::min(offset, first.answer.size());
  std::uint64_t chunks_to_ask = size == 0 ? 0 : (size - 1) / chunk_bytes;
  proto::StoreRequest next;
  next.set_next_chunk(true);
  const auto ask_ahead = [&] {
    for (; chunks_to_ask > 0 && channel.unanswered() < store::window; --chunks_to_ask) {
      channel.ask(next);
    }
  };
  ask_ahead();
  if (!first.answer.data().empty()) take(first.answer.data());
  std::string hash = first.answer.hash();
  while (channel.unanswered() > 0) {
    const Channel::Reply reply = channel.await();
    ask_ahead();
    if (!reply.answer.data().empty()) take(reply.answer.data());
    hash = reply.answer.hash();
  }
  return hash;
}

ObjectBytes map_object(int fd, std::size_t size) {
  // Older kernels refuse a shared mapping of sealed memory. Unwritten pages are shared either way.
  void* memory = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0);
  if (memory == MAP_FAILED) fail(errno, "cannot map an object");
  return {{static_cast<const char*>(memory), size},
          std::shared_ptr<void>(memory, [size](void* mapped) { munmap(mapped, size); })};
}

ObjectBytes copy_object(Channel& channel, const Channel::Reply& first) {
  const std::size_t size = first.answer.size();
  const std::shared_ptr<void> memory(operator new(size, std::nothrow),
                                     [](void* block) { operator delete(block); });
  if (!memory) fail(ENOMEM, "cannot hold an object of " + std::to_string(size) + " bytes");
  char* const start = static_cast<char*>(memory.get());
  std::size_t received = 0;
  end_download(channel, first, 0, [&](std::string_view chunk) {
    if (received + chunk.size() <= size) std::ranges::copy(chunk, start + received);
    received += chunk.size();
  });
  if (received != size) throw Error(ErrorCode::unavailable, "an object arrived with another size");
  return {{start, size}, memory};
}

/// Over a local link, the answer is left to be awaited.
void upload_file(Channel& channel, proto::StoreRequest request, int fd) {
  request.mutable_upload()->set_by_fd(channel.is_local());
  if (channel.is_local()) {
    channel.ask(request, fd);
    return;
  }
  channel.ask(request);
  read_chunks(fd, 0, [&](std::string_view chunk) { channel.send_chunk(chunk, false); });
  channel.send_chunk({}, true);
}

void upload_file(Channel& channel, const OpenFile& file) {
  std::ignore = status_of(file.fd);  // A bad descriptor would cost the link.
  proto::StoreRequest request;
  *request.mutable_upload()->mutable_item()->mutable_file() = file.file;
  upload_file(channel, std::move(request), file.fd);
}

void upload_hashed(Channel& channel, proto::StoreRequest request, int fd,
                   StoreClient::Sending& sending) {
  const bool resumes = std::exchange(sending.has_begun, true);
  request.mutable_upload()->set_resumes(resumes);
  channel.ask(request);
  if (resumes) sending.bytes = channel.await().answer.size();
  std::uint64_t sent = sending.bytes;
  Hasher hasher;
  hash_start(fd, sent, hasher);
  read_chunks(fd, sent, [&](std::string_view chunk) {
    hasher.add(chunk);
    channel.send_chunk(chunk, false);
    sent += chunk.size();
    const std::uint64_t under_way = std::min<std::uint64_t>(sent, store::window * chunk_bytes);
    sending.bytes = std::max(sending.bytes, sent - under_way);
  });
  channel.send_chunk({}, true, hasher.finish());
}

/// The answers are left to be awaited.
void ask_to_pin(Channel& channel, std::span<const OpenFile> files, const std::string& scope,
                const std::string& creator = {}) {
  proto::StoreRequest request;
  proto::StorePin& pin = *request.mutable_pin();
  pin.set_scope(scope);
  pin.set_creator(creator);
  for (const OpenFile& file : files) {
    *pin.add_files() = file.file;
    if (std::cmp_less(pin.files_size(), max_files_per_offer) && &file != &files.back()) continue;
    channel.settle(store::window);
    channel.ask(request);
    pin.clear_files();
  }
}

void offer_some(Channel& channel, std::span<const OpenFile> files) {
  proto::StoreRequest request;
  for (const OpenFile& file : files) *request.mutable_offer()->add_files() = file.file;
  channel.ask(request);
  channel.settle(1);
  const Channel::Reply reply = channel.await();
  for (const std::uint32_t index : reply.answer.lacking()) {
    if (index < files.size()) upload_file(channel, files[index]);
  }
}

}  // namespace

struct StoreClient::State {
  std::shared_ptr<store::ChannelPool> channels;
  std::stop_token stop{};

  /// Runs `transfer` on a channel, and where that is cut, once more through the relay.
  template <class Transfer>
  auto with_channel(const Transfer& transfer) const {
    for (bool is_first = true;; is_first = false) {
      const auto channel = channels->lease(stop);
      try {
        return transfer(*channel);
      } catch (const Error&) {
        if (!is_first || !channel->was_cut()) throw;
      }
    }
  }

  void download(const proto::StoreItem& item, std::uint64_t offset, const TakeChunk& take) const {
    with_channel([&](Channel& channel) {
      end_download(channel, begin_download(channel, item, offset), offset,
                   [&](std::string_view chunk) {
                     take(chunk);
                     offset += chunk.size();
                   });
    });
  }

  [[nodiscard]] proto::StoreAnswer exchange(const proto::StoreRequest& request) const {
    return with_channel([&request](Channel& channel) {
      channel.ask(request);
      return channel.await().answer;
    });
  }
};

StoreClient::StoreClient(net::Endpoint store, net::KeyPair user_keys)
    : state_(std::make_unique<State>(
          State{std::make_shared<store::ChannelPool>(std::move(store), std::move(user_keys))})) {}

StoreClient::StoreClient(const StoreClient& other, std::stop_token stop)
    : state_(std::make_unique<State>(State{other.state_->channels, std::move(stop)})) {}

StoreClient::~StoreClient() = default;

bool StoreClient::is_local() { return state_->channels->lease()->is_local(); }

void StoreClient::cancel() { state_->channels->cancel(); }

std::unique_ptr<StoreClient::Upload> StoreClient::put(const std::string& id,
                                                      const std::string& scope,
                                                      store::RecentMemory* recent) {
  return std::make_unique<store::ObjectUpload>(state_->channels->lease(), id, scope, recent);
}

ObjectBytes StoreClient::get(const ObjectName& name) {
  proto::StoreItem item;
  item.mutable_object()->set_id(name.id);
  item.mutable_object()->set_scope(name.scope);
  *item.mutable_object()->mutable_origin() = to_proto(name.origin);
  return state_->with_channel([&item](Channel& channel) {
    const Channel::Reply first = begin_download(channel, item, 0);
    if (first.fd && first.answer.size() >= min_mapped_bytes) {
      return map_object(first.fd.get(), first.answer.size());
    }
    return copy_object(channel, first);
  });
}

bool StoreClient::has_object(const std::string& id) {
  proto::StoreItem item;
  item.mutable_object()->set_id(id);
  try {
    state_->with_channel([&item](Channel& channel) { begin_download(channel, item, UINT64_MAX); });
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) throw;
    return false;
  }
  return true;
}

void StoreClient::drop(const std::string& id) noexcept {
  try {
    proto::StoreRequest request;
    request.set_drop(id);
    state_->channels->lease()->tell(request);
  } catch (const std::exception&) {
    return;  // The object then ends with its scope.
  }
}

void StoreClient::offer(std::span<const OpenFile> files, const std::string& scope) {
  state_->with_channel([&](Channel& channel) {
    if (!scope.empty()) ask_to_pin(channel, files, scope);
    if (channel.is_local()) {
      // Passing a descriptor costs no more than asking whether it is needed.
      for (const OpenFile& file : files) {
        upload_file(channel, file);
        channel.settle(max_fds_under_way);
      }
      channel.settle();
      return;
    }
    for (std::size_t done = 0; done < files.size(); done += max_files_per_offer) {
      offer_some(channel, files.subspan(done, std::min(max_files_per_offer, files.size() - done)));
    }
  });
}

void StoreClient::pin(const proto::Launch& launch, const std::string& scope,
                      const std::string& creator) {
  std::vector<OpenFile> files;
  for (const proto::File& file : launch.code().files()) files.push_back({file});
  for (const proto::File& file : launch.files()) files.push_back({file});
  state_->with_channel([&](Channel& channel) {
    ask_to_pin(channel, files, scope, creator);
    channel.settle();
  });
}

void StoreClient::read_object(const std::string& id, const TakeChunk& take) {
  proto::StoreItem item;
  item.mutable_object()->set_id(id);
  state_->download(item, 0, take);
}

void StoreClient::read_file(const proto::File& file, const TakeChunk& take) {
  proto::StoreItem item;
  *item.mutable_file() = file;
  state_->download(item, 0, take);
}

std::vector<ScratchEntry> StoreClient::list(const std::string& scope,
                                            const std::filesystem::path& path, bool with_links) {
  proto::StoreRequest request;
  *request.mutable_list() = place_of(scope, path);
  request.mutable_list()->set_with_links(with_links);
  const proto::StoreAnswer answer = state_->exchange(request);
  std::vector<ScratchEntry> entries;
  for (const proto::StoreEntry& entry : answer.entries()) {
    std::ignore = store::steps_of(entry.path());  // The caller will join it to a folder of its own.
    entries.push_back({entry.path(), entry.is_folder(), entry.executable(), entry.size(),
                       entry.is_sparse(), entry.inode(), entry.mode(), entry.written_ns(),
                       entry.link()});
  }
  return entries;
}

void StoreClient::read(const std::string& scope, const std::filesystem::path& path,
                       std::uint64_t offset, const TakeChunk& take) {
  proto::StoreItem item;
  *item.mutable_scratch() = place_of(scope, path);
  state_->download(item, offset, take);
}

std::uint64_t StoreClient::size_of(const std::string& scope, const std::filesystem::path& path) {
  proto::StoreItem item;
  *item.mutable_scratch() = place_of(scope, path);
  const auto channel = state_->channels->lease(state_->stop);
  return begin_download(*channel, item, std::numeric_limits<std::uint64_t>::max()).answer.size();
}

StoreClient::Digest StoreClient::read_hashed(const std::string& scope,
                                             const std::filesystem::path& path,
                                             std::uint64_t offset, const TakeChunk& take) {
  proto::StoreItem item;
  *item.mutable_scratch() = place_of(scope, path);
  const auto channel = state_->channels->lease(state_->stop);
  const Channel::Reply first = begin_download(*channel, item, offset, true);
  return {end_download(*channel, first, offset, take), first.answer.size() < offset};
}

void StoreClient::write(const std::string& scope, const std::filesystem::path& path,
                        const std::filesystem::path& source) {
  Sending sending;
  write(scope, path, source, sending);
}

void StoreClient::write(const std::string& scope, const std::filesystem::path& path,
                        const std::filesystem::path& source, Sending& sending) {
  const net::Fd file = open_to_read(source);
  const mode_t mode = status_of(file.get()).st_mode;
  if (!S_ISREG(mode)) {
    throw Error(ErrorCode::invalid_argument, source.string() + " is not a regular file");
  }
  proto::StoreRequest request;
  *request.mutable_upload()->mutable_item()->mutable_scratch() = place_of(scope, path);
  request.mutable_upload()->set_executable((mode & S_IXUSR) != 0);
  const auto channel = state_->channels->lease(state_->stop);
  if (!channel->is_local()) return upload_hashed(*channel, std::move(request), file.get(), sending);
  upload_file(*channel, std::move(request), file.get());
  channel->settle();
}

void StoreClient::make_folder(const std::string& scope, const std::filesystem::path& path) {
  proto::StoreRequest request;
  *request.mutable_make_folder() = place_of(scope, path);
  std::ignore = state_->exchange(request);
}

void StoreClient::remove(const std::string& scope, const std::filesystem::path& path) {
  proto::StoreRequest request;
  *request.mutable_remove() = place_of(scope, path);
  std::ignore = state_->exchange(request);
}

}  // namespace tuned::runtime
