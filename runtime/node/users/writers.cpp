#include "runtime/node/users/writers.hpp"

#include <algorithm>
#include <array>

#include "runtime/base/files/files.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;
using store::DiskUse;

constexpr int parts_of_a_bound = 8;

void blame_for(WrittenFile file, const std::vector<Writer>& workers, bool is_full, Blame& blame) {
  const fs::path path = file.root / file.path;
  const auto holds_it = [&path](const fs::path& place) { return is_within(path, place); };
  bool is_known = false;
  for (const Writer& worker : workers) {
    if (std::ranges::none_of(worker.places, holds_it)) continue;
    blame.workers.insert(worker.id);
    is_known = true;
  }
  for (const Writer& worker : workers) {
    if (!is_known && (!file.is_in_scope || holds_it(worker.scope_folder))) {
      blame.workers.insert(worker.id);
    }
  }
  if (is_known || !file.is_in_scope || is_full) blame.files.push_back(std::move(file));
}

}  // namespace

bool has_overrun(const DiskReading& before, const DiskReading& now) {
  return std::ranges::any_of(std::array{&DiskUse::bytes, &DiskUse::files}, [&](const auto kind) {
    const std::int64_t taken_by_others =
        before.bound.*kind == now.bound.*kind ? 0 : before.capacity.*kind - now.capacity.*kind;
    return now.held.*kind > now.bound.*kind &&
           now.written.*kind > now.bound.*kind / parts_of_a_bound &&
           now.written.*kind - before.written.*kind > std::max<std::int64_t>(taken_by_others, 0);
  });
}

bool is_only_starting_work(const DiskReading& before, const DiskReading& now) {
  constexpr DiskUse folder_of_a_trial{std::int64_t{1} << 20U, 160};
  return !(now.written - before.written).exceeds(folder_of_a_trial) &&
         !(now.held - now.bound).exceeds(now.bound / parts_of_a_bound);
}

DiskUse headroom(const DiskReading& now) {
  const DiskUse to_bound = now.bound - now.held;
  const DiskUse always = now.bound / parts_of_a_bound - now.written;
  return {std::max(to_bound.bytes, always.bytes), std::max(to_bound.files, always.files)};
}

bool explains(DiskUse growth, const std::vector<Writer>& workers,
              const std::vector<WrittenFile>& recent) {
  DiskUse seen;
  for (const Writer& worker : workers) seen = seen + worker.unnamed;
  for (const WrittenFile& file : recent) seen = seen + file.use;
  return seen.bytes >= growth.bytes / 2;
}

Blame find_writers(const std::vector<Writer>& workers, std::vector<WrittenFile> recent,
                   DiskUse excess, bool is_full) {
  Blame blame;
  std::ranges::sort(recent, std::greater(), [](const WrittenFile& file) {
    return file.is_folder ? std::pair(0, std::ssize(file.path.native()))
                          : std::pair(1, std::ptrdiff_t{file.use.bytes});
  });
  const std::int64_t largest = recent.empty() ? 0 : recent.front().use.bytes;
  for (const Writer& worker : workers) {
    if (worker.unnamed.bytes <= largest) continue;
    blame.workers.insert(worker.id);
    excess = excess - worker.unnamed;
  }
  for (WrittenFile& file : recent) {
    if (!excess.exceeds({})) break;
    excess = excess - file.use;
    blame_for(std::move(file), workers, is_full, blame);
  }
  if (blame.workers.empty() && excess.exceeds({})) {
    for (const Writer& worker : workers) blame.workers.insert(worker.id);
  }
  return blame;
}

}  // namespace tuned::runtime
