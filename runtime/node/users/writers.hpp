// Decides whose writing has taken a user past their bound on a node's disk.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "runtime/store/disk_quota.hpp"

namespace tuned::runtime {

/// One user's part of the disk, at one time.
struct DiskReading {
  store::DiskUse held;
  store::DiskUse written;  ///< The part that is in folders of workers.
  store::DiskUse bound;
  store::DiskUse capacity;
};

/// Whether the user is past the bound through their workers' writing since `before`, and not since
/// something else has filled the disk. Workers may always write an eighth of the bound, so that a
/// user whose objects fill it can still run work.
[[nodiscard]] bool has_overrun(const DiskReading& before, const DiskReading& now);
/// Whether the overrun is no more than a new trial's folders and logs. A user at the bound must be
/// able to run the work that frees some of it.
[[nodiscard]] bool is_only_starting_work(const DiskReading& before, const DiskReading& now);
/// How much the user's workers can write before has_overrun() may hold.
[[nodiscard]] store::DiskUse headroom(const DiskReading& now);

struct Writer {
  std::string id;
  std::filesystem::path scope_folder;
  /// Its own folder, the one in which it works, and the files that it has open to write.
  std::vector<std::filesystem::path> places;
  store::DiskUse unnamed{};  ///< Files that it has removed, and holds open.
};

struct WrittenFile {
  std::filesystem::path root;  ///< One of the user's folders.
  std::filesystem::path path;  ///< Inside that.
  store::DiskUse use;
  bool is_in_scope = false;  ///< Otherwise it would outlast its job.
  bool is_folder = false;
};

struct Blame {
  std::set<std::string> workers;   ///< To be ended.
  std::vector<WrittenFile> files;  ///< To be removed after that.
};

/// Whether the `recent` files and the unnamed ones can account for most of `growth`.
[[nodiscard]] bool explains(store::DiskUse growth, const std::vector<Writer>& workers,
                            const std::vector<WrittenFile>& recent);

/// Picks the largest `recent` files, then the innermost folders, until they add up to `excess`, and
/// blames their writers. If a file's writer is unknown, it blames every worker that could be. Such
/// a file may be a successful trial's output, so in a scope's folder it is kept, unless the disk
/// `is_full`.
[[nodiscard]] Blame find_writers(const std::vector<Writer>& workers,
                                 std::vector<WrittenFile> recent, store::DiskUse excess,
                                 bool is_full);

}  // namespace tuned::runtime
