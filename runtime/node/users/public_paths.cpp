#include "runtime/node/users/public_paths.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <iterator>
#include <optional>
#include <tuned/error.hpp>

#include "net/fd.hpp"
#include "runtime/base/files/tree.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;
using KnownTree = PublicPaths::KnownTree;

/// Bounds the rules of the public trees in one folder. Past it, the largest get Right::read_listed.
constexpr std::size_t max_rules = 4096;
/// A folder with more entries is not covered, since each would be a mount.
constexpr std::size_t max_mounts = 4096;
constexpr std::size_t max_rules_of_a_small_tree = 16;
constexpr int max_depth = 100;
/// Once so many entries have been looked at, further trees must be small.
constexpr std::size_t max_entries = 2'000'000;
constexpr std::size_t max_entries_of_a_late_tree = 10'000;
constexpr std::size_t min_entries_to_remember = 256;
constexpr std::chrono::minutes least_time_to_remember{1};
constexpr int remembered_time_per_walking_time = 100;

/// Only packages put files in these folders, so they are allowed without a walk.
constexpr auto system_folders = std::to_array<std::string_view>(
    {"/bin", "/cvmfs", "/lib", "/lib32", "/lib64", "/nix", "/sbin", "/snap", "/sys", "/usr/bin",
     "/usr/include", "/usr/lib", "/usr/lib32", "/usr/lib64", "/usr/libexec", "/usr/sbin",
     "/usr/share", "/usr/src"});
/// Often open only to a group, and meant for the node's workers.
constexpr auto accelerators = std::to_array<std::string_view>(
    {"/dev/accel", "/dev/dri/", "/dev/dxg", "/dev/infiniband/", "/dev/kfd", "/dev/nvidia"});

std::set<std::string> mount_points() {
  std::set<std::string> points;
  FILE* const table = ::setmntent("/proc/self/mounts", "re");
  if (table == nullptr) return points;
  std::array<char, 4 * PATH_MAX> text{};
  for (mntent entry{}; ::getmntent_r(table, &entry, text.data(), text.size()) != nullptr;) {
    points.insert(entry.mnt_dir);
  }
  ::endmntent(table);
  return points;
}

void add_with_parents(const std::set<std::string>& paths, std::set<std::string>& all) {
  for (fs::path path : paths) {
    while (all.insert(path).second) path = path.parent_path();
  }
}

void append(std::vector<PathRule>& more, std::vector<PathRule>& all) {
  if (all.empty()) return all.swap(more);
  all.insert(all.end(), std::move_iterator(more.begin()), std::move_iterator(more.end()));
}

struct Entry {
  int parent = AT_FDCWD;
  std::string name;
  std::string path;
  struct stat status {};

  [[nodiscard]] bool anyone_may(mode_t what) const { return (status.st_mode & what) == what; }
  /// True for the file's owner in any case, who could change its mode.
  [[nodiscard]] bool owner_may(int what) const {
    return status.st_uid == ::geteuid() || ::faccessat(parent, name.c_str(), what, 0) == 0;
  }
  [[nodiscard]] bool owner_may_write() const {
    return (status.st_uid == ::geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) &&
           owner_may(W_OK);
  }
  [[nodiscard]] std::int64_t changed_ns() const {
    return status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec;
  }
};

/// What is known of a folder and all beneath it.
struct Tree {
  std::vector<PathRule> rules{};  ///< The first is the folder's own. None: it is out of reach.
  std::vector<PathRule> listed{};
  bool is_public = true;  ///< One read rule for the whole tree would expose nothing now.
  bool is_fixed = true;   ///< The node's owner and their groups cannot add files to it.
  bool has_sockets = false;
};

/// The state of the walk that a folder inherits from its parent.
struct Place {
  int depth = 0;
  dev_t device = 0;
  bool is_automounted = false;
  std::size_t last_entry = SIZE_MAX;  ///< The count of entries at which the walk leaves this tree.
};

class Walk {
 public:
  Walk(const PublicPaths::Options& options, std::map<std::string, KnownTree>& known)
      : options_(options), known_(known) {
    add_with_parents(options.hidden, above_hidden_);
    sought_ = above_hidden_;
    for (const auto& paths : {options.personal, options.sought, mount_points()}) {
      add_with_parents(paths, sought_);
    }
  }

  Tree visit(const Entry& folder, Place place) {
    const std::string& path = folder.path;
    if (path == "/proc" || path == "/dev/pts") return {.is_public = false};  // Mounted anew.
    if (options_.hidden.contains(path)) return closed(path);
    if (options_.skipped.contains(path)) return {.rules = {{path}}, .is_public = false};
    if (!folder.anyone_may(S_IXOTH)) {
      return folder.owner_may(R_OK) || folder.owner_may(X_OK) ? closed(path) : Tree();
    }
    const bool is_own = folder.owner_may_write();
    const bool is_on_another_disk = folder.status.st_dev != place.device;
    if (std::optional<Tree> tree = without_a_walk(folder, is_own, place)) return std::move(*tree);

    // With O_PATH, so that nothing is mounted on demand.
    const net::Fd opened(
        ::openat(folder.parent, folder.name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (struct statfs disk{}; is_on_another_disk && ::fstatfs(opened.get(), &disk) == 0) {
      place.is_automounted = disk.f_type == AUTOFS_SUPER_MAGIC;
    }
    place.device = folder.status.st_dev;
    ++place.depth;
    const std::size_t entries_before = entries_;
    const Clock::time_point start = Clock::now();
    Tree tree = look_into(folder, opened, is_own, place);
    if (!tree.is_public || !tree.is_fixed) return tree;
    if (entries_ - entries_before >= min_entries_to_remember) remember(folder, start, false);
    return whole(path);
  }

  std::vector<std::string> too_large;

 private:
  static Tree closed(const std::string& path) {
    return {.rules = {{path, Mount::closed}}, .is_public = false};
  }

  static Tree whole(const std::string& path) {
    return {.rules = {{path, Mount::none, Right::read_public_tree}}};
  }

  std::optional<Tree> without_a_walk(const Entry& folder, bool is_own, const Place& place) {
    const std::string& path = folder.path;
    if (above_hidden_.contains(path)) return std::nullopt;
    const auto known = known_.find(path);
    if (known != known_.end() && known->second.changed_ns == folder.changed_ns()) {
      return known->second.is_too_large ? closed(path) : whole(path);
    }
    if (!is_own && std::ranges::count(system_folders, path) > 0) return whole(path);
    if (sought_.contains(path)) return std::nullopt;
    if (place.depth > max_depth) return closed(path);
    return std::nullopt;
  }

  /// Lists `folder` into `names`. If it cannot, returns false and gives only the sought names.
  bool list(const net::Fd& folder, const std::string& prefix, std::vector<std::string>& names) {
    try {
      const net::Fd readable(::openat(folder.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
      if (readable) names = names_in(readable.get());
      if (readable) return true;
    } catch (const Error&) {
      names.clear();
    }
    for (auto path = sought_.upper_bound(prefix); path != sought_.end(); ++path) {
      if (!path->starts_with(prefix)) break;
      if (path->find('/', prefix.size()) == path->npos)
        names.push_back(path->substr(prefix.size()));
    }
    return false;
  }

  Tree look_into(const Entry& folder, const net::Fd& opened, bool is_own, const Place& place) {
    const std::string& path = folder.path;
    const std::string prefix = path == "/" ? path : path + '/';
    std::vector<std::string> names;
    const bool is_listed = list(opened, prefix, names);
    // The state of another head or node of the owner's.
    if (is_own && std::ranges::count(names, "node.id") > 0) return closed(path);

    const bool is_sticky = folder.anyone_may(S_ISVTX);
    Tree tree{.rules = {{path}},
              .is_public = is_listed && folder.anyone_may(S_IROTH) && !place.is_automounted &&
                           !(is_own && (is_sticky || options_.personal.contains(path))),
              .is_fixed = !is_own && ::group_member(folder.status.st_gid) == 0};
    std::vector<Tree> inner;
    for (std::string& name : names) {
      if (entries_ > place.last_entry && !sought_.contains(path)) return closed(path);
      Entry entry{.parent = opened.get(), .path = prefix + name};
      entry.name = std::move(name);
      ++entries_;
      if (::fstatat(entry.parent, entry.name.c_str(), &entry.status,
                    AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) != 0) {
        tree.is_public = tree.is_public && errno == ENOENT;
      } else if (S_ISDIR(entry.status.st_mode)) {
        inner.push_back(sought_.contains(path) ? visit_apart(entry, place) : visit(entry, place));
      } else {
        add_file(entry, tree);
      }
    }
    join(inner, tree);
    choose_mounts(folder, tree, inner);
    for (Tree& each : inner) {
      append(each.rules, tree.rules);
      append(each.listed, tree.listed);
    }
    return tree;
  }

  /// Visits a tree with its own entry limit, so that one huge tree does not starve the others.
  Tree visit_apart(const Entry& folder, Place place) {
    const bool is_late = entries_ >= max_entries;
    place.last_entry =
        entries_ + (is_late ? max_entries_of_a_late_tree : options_.max_entries_of_a_tree);
    const Clock::time_point start = Clock::now();
    Tree tree = visit(folder, place);
    if (entries_ <= place.last_entry || sought_.contains(folder.path)) return tree;
    too_large.push_back(folder.path);
    if (!is_late) remember(folder, start, true);
    return closed(folder.path);
  }

  void add_file(const Entry& file, Tree& tree) const {
    const mode_t mode = file.status.st_mode;
    const auto is_its_prefix = [&](std::string_view path) { return file.path.starts_with(path); };
    const bool is_secret = options_.hidden.contains(file.path) || file.name.ends_with(".ticket");
    if (S_ISLNK(mode) || (S_ISSOCK(mode) && harmless_sockets_.contains(file.path))) {
      tree.rules.push_back({file.path});
    } else if (S_ISSOCK(mode)) {
      if (!file.owner_may(W_OK)) return;
      tree.has_sockets = true;
      tree.is_public = false;
    } else if (!S_ISREG(mode) && (file.anyone_may(S_IROTH | S_IWOTH) ||
                                  std::ranges::any_of(accelerators, is_its_prefix))) {
      tree.rules.push_back({file.path, Mount::none, Right::write});
      tree.is_public = false;
    } else if (file.anyone_may(S_IROTH) && !is_secret && !S_ISFIFO(mode)) {
      tree.rules.push_back({file.path, Mount::none, Right::read_public_file, file.status.st_ino});
    } else if (file.owner_may(R_OK)) {
      tree.is_public = false;
    }
  }

  void remember(const Entry& folder, Clock::time_point start, bool is_too_large) {
    const Clock::time_point now = Clock::now();
    const Clock::duration time = std::max<Clock::duration>(
        least_time_to_remember, remembered_time_per_walking_time * (now - start));
    known_[folder.path] = {folder.changed_ns(), is_too_large, now + time};
  }

  /// Moves the tree's rules to `listed`, the shared ruleset, and leaves one Right::read_listed.
  static void list_files(Tree& tree) {
    PathRule own{tree.rules.front().path, Mount::none, Right::read_listed};
    std::erase_if(tree.rules, [](const PathRule& rule) {
      return rule.right == Right::none || rule.right == Right::read_listed;
    });
    append(tree.rules, tree.listed);
    tree.rules = {std::move(own)};
  }

  /// Takes the facts of the `inner` trees into `tree`, and bounds their rules.
  static void join(std::vector<Tree>& inner, Tree& tree) {
    std::vector<Tree*> open;
    std::size_t rules = 0;
    for (Tree& each : inner) {
      tree.is_public = tree.is_public && each.is_public;
      tree.is_fixed = tree.is_fixed && each.is_fixed;
      if (!each.is_public) continue;
      open.push_back(&each);
      rules += each.rules.size();
    }
    std::ranges::sort(open, std::greater(), [](const Tree* each) { return each->rules.size(); });
    for (Tree* each : open) {
      if (rules <= max_rules || each->rules.size() <= max_rules_of_a_small_tree) break;
      rules -= each->rules.size();
      list_files(*each);
    }
  }

  /// A folder is covered, and its public entries are mounted again, where Landlock cannot hide the
  /// others: their names, and sockets before Linux 7.1.
  static void choose_mounts(const Entry& folder, Tree& tree, std::vector<Tree>& inner) {
    const std::string& path = folder.path;
    const bool can_be_listed = folder.anyone_may(S_IROTH);
    const bool has_to_hide =
        tree.has_sockets || path == "/run" || (!can_be_listed && folder.owner_may(R_OK));
    const bool can_cover =
        path != "/" && path != "/dev" && tree.rules.size() + inner.size() <= max_mounts;
    if (!has_to_hide || !can_cover) return;
    for (PathRule& rule : tree.rules) rule.mount = Mount::read_only;
    for (Tree& each : inner) {
      if (!each.rules.empty() && each.rules.front().mount == Mount::none) {
        each.rules.front().mount = Mount::read_only;
      }
    }
    tree.rules.front().mount = can_be_listed ? Mount::listed : Mount::closed;
  }

  const PublicPaths::Options& options_;
  std::map<std::string, KnownTree>& known_;
  const std::set<std::string> harmless_sockets_ = harmless_sockets();
  std::set<std::string> above_hidden_;
  std::set<std::string> sought_;
  std::size_t entries_ = 0;
};

}  // namespace

std::set<std::string> harmless_sockets() {
  std::set<std::string> sockets;
  for (const char* path :
       {"/dev/log", "/run/nscd/socket", "/run/nslcd/socket", "/run/nvidia-persistenced/socket",
        "/run/systemd/resolve/io.systemd.Resolve", "/var/lib/sss/pipes/nss"}) {
    std::error_code missing;
    if (const fs::path real = fs::canonical(path, missing); !missing) sockets.insert(real);
  }
  return sockets;
}

PublicPaths::Scan PublicPaths::survey(const fs::path& root) {
  std::erase_if(known_, [now = Clock::now()](const auto& tree) { return tree.second.until < now; });
  Entry folder{.name = root, .path = root};
  ::stat(root.c_str(), &folder.status);
  Walk walk(options_, known_);
  Tree tree = walk.visit(folder, {});
  Scan survey{std::move(tree.rules), std::move(tree.listed), std::move(walk.too_large)};
  std::erase_if(survey.rules, [](const PathRule& rule) {
    return rule.mount == Mount::none && rule.right == Right::none;
  });
  return survey;
}

}  // namespace tuned::runtime
