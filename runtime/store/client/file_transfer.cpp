#include "runtime/extension/file_transfer.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <tuned/error.hpp>

#include "runtime/base/files/file_error.hpp"
#include "runtime/store/client/store_client.hpp"

namespace tuned::runtime {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds first_pause{20};
constexpr std::chrono::milliseconds longest_pause{2'000};

FileTransfer::Take counting(FileTransfer::Progress& progress, const FileTransfer::Take& take) {
  return [&progress, &take](std::string_view chunk) {
    take(chunk);
    progress.hasher.add(chunk);
    progress.bytes += chunk.size();
  };
}

}  // namespace

bool NodeStore::is_local() const { return client->is_local(); }

FileTransfer::FileTransfer(const StoreClient& store, Options options)
    : options_(std::move(options)), store_(std::make_shared<StoreClient>(store, options_.stop)) {}

std::vector<ScratchEntry> FileTransfer::list(const std::string& path, bool with_links) {
  std::vector<ScratchEntry> entries;
  persist([&] { entries = store_->list(options_.scope, path, with_links); });
  return entries;
}

std::uint64_t FileTransfer::size_of(const std::string& path) {
  return store_->size_of(options_.scope, path);
}

void FileTransfer::follow(const std::string& path, Progress& progress, const Take& take) {
  store_->read(options_.scope, path, progress.bytes, counting(progress, take));
}

bool FileTransfer::fetch_rest(const std::string& path, Progress& progress, const Take& take) {
  StoreClient::Digest digest;
  const auto read = [&] {
    digest = store_->read_hashed(options_.scope, path, progress.bytes, counting(progress, take));
  };
  persist(read, progress.bytes);
  if (digest.hash.empty()) return !digest.has_shrunk;
  return digest.hash == progress.hasher.so_far();
}

void FileTransfer::send(const std::string& path, const std::filesystem::path& source) {
  for (int copies = 1;; ++copies) {
    StoreClient::Sending sending;
    try {
      return persist([&] { store_->write(options_.scope, path, source, sending); }, sending.bytes);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::failed || copies == max_copies_of_a_file) throw;
    }
  }
}

void FileTransfer::make_folder(const std::string& path) {
  persist([&] { store_->make_folder(options_.scope, path); });
}

void FileTransfer::remove(const std::string& path) { store_->remove(options_.scope, path); }

void FileTransfer::persist(const std::function<void()>& work, const std::uint64_t& bytes) {
  std::uint64_t furthest = bytes;
  std::optional<Clock::time_point> stuck_since;
  std::chrono::milliseconds length = first_pause;
  while (true) {
    try {
      return work();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unavailable) throw;
      if (!stuck_since || bytes > furthest) {
        furthest = bytes;
        stuck_since = Clock::now();
        length = first_pause;
      }
      if (Clock::now() - *stuck_since >= options_.patience || !options_.is_node_alive()) throw;
    }
    pause(length);
    length = std::min(2 * length, longest_pause);
  }
}

void FileTransfer::pause(std::chrono::milliseconds length) const {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, options_.stop, length, [] { return false; });
  throw_if_stopped(options_.stop, "it was cancelled");
}

}  // namespace tuned::runtime
