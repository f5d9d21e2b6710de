#include "runtime/store/client/recent_memory.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <utility>

namespace tuned::runtime::store {
namespace {

// What is kept here stays in memory even where the store has moved it to disk.
constexpr std::size_t max_entries = 2;
constexpr std::chrono::seconds lifetime{1};

/// How often this process has forked. A child may be reading any object that was there before.
unsigned forks_made() {
  static std::atomic<unsigned> forks = 0;
  [[maybe_unused]] static const int counting = pthread_atfork([] { ++forks; }, nullptr, nullptr);
  return forks;
}

}  // namespace

std::unique_ptr<ReusableMemory> ReusableMemory::seal(MemoryFile& file) {
  const std::size_t size = size_of(file.fd());
  void* mapping = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.fd(), 0);
  if (mapping == MAP_FAILED) return nullptr;
  auto memory =
      std::make_unique<ReusableMemory>(net::Fd(), std::span(static_cast<char*>(mapping), size));
  if (madvise(mapping, size, MADV_DONTFORK) == 0) memory->fd_ = file.seal_beside_mappings();
  return memory->fd_ ? std::move(memory) : nullptr;
}

ReusableMemory::~ReusableMemory() { munmap(bytes_.data(), bytes_.size()); }

void RecentMemory::on_put(std::string object, std::unique_ptr<ReusableMemory> memory) {
  const std::lock_guard lock(mutex_);
  if (entries_.size() == max_entries) entries_.pop_front();
  entries_.push_back(
      {std::move(object), std::move(memory), net::Loop::Clock::now() + lifetime, forks_made()});
  if (!std::exchange(has_timer_, true)) loop_.post([this] { expire(); });
}

void RecentMemory::on_exported(const std::string& object) {
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [&object](const Entry& entry) { return entry.object == object; });
}

void RecentMemory::on_freed(const std::string& object) {
  const std::lock_guard lock(mutex_);
  const auto entry = std::ranges::find(entries_, object, &Entry::object);
  if (entry != entries_.end()) entry->is_free = true;
}

std::unique_ptr<ReusableMemory> RecentMemory::take(std::size_t size) {
  const std::lock_guard lock(mutex_);
  auto best = entries_.end();
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
    const std::size_t room = entry->memory->bytes().size();
    if (!entry->is_free || entry->forks != forks_made() || room < size) continue;
    if (best == entries_.end() || room < best->memory->bytes().size()) best = entry;
  }
  if (best == entries_.end()) return nullptr;
  std::unique_ptr<ReusableMemory> memory = std::move(best->memory);
  entries_.erase(best);
  return memory;
}

void RecentMemory::expire() {
  const std::lock_guard lock(mutex_);
  const auto now = net::Loop::Clock::now();
  while (!entries_.empty() && entries_.front().expiry <= now) entries_.pop_front();
  has_timer_ = !entries_.empty();
  if (has_timer_) loop_.after(entries_.front().expiry - now, [this] { expire(); });
}

}  // namespace tuned::runtime::store
