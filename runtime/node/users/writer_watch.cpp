#include "runtime/node/users/writer_watch.hpp"

#include <algorithm>
#include <cstring>
#include <ctime>
#include <iterator>
#include <tuple>
#include <utility>

#include "runtime/base/child/process_tree.hpp"
#include "runtime/base/files/disk.hpp"
#include "runtime/base/files/files.hpp"
#include "runtime/base/files/tree.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using store::DiskUse;

constexpr std::int64_t fastest_bytes_per_ms = std::int64_t{4} << 20U;
constexpr std::int64_t fastest_files_per_ms = 200;
constexpr std::int64_t shortest_pause_ms = 5;
constexpr std::int64_t longest_pause_ms = 1000;
/// Also walk the folders on a timer: in the free space, one user's deletes hide another's writes.
constexpr auto time_between_surveys = 2s;
constexpr int usual_gap_per_cost = 50;
constexpr int least_gap_per_cost = 3;
/// After a cleanup, other users' workers that hit the full disk report within this time.
constexpr auto aftermath = 2s;
/// A change below this fraction (1/N) of the capacity is not worth a walk.
constexpr int parts_worth_a_walk = 64;

/// Files get their times from this clock.
timespec file_time_now() {
  timespec time{};
  ::clock_gettime(CLOCK_REALTIME_COARSE, &time);
  return time;
}

/// The file that a link in /proc stands for, as the host names it.
fs::path target_of(const fs::path& link, const fs::path& state,
                   const std::vector<TemporaryMount>& mounts) {
  std::error_code gone;
  std::string target = fs::read_symlink(link, gone);
  if (is_within(target, moved_folders)) return target.substr(std::strlen(moved_folders));
  if (is_within(target, state)) return target;  // It may be mounted inside a temporary folder.
  for (const TemporaryMount& mount : mounts) {
    if (is_within(target, mount.path)) return mount.folder + target.substr(mount.path.size());
  }
  return target;
}

/// The files under `root` changed since `time`, and the new folders that hold nothing else.
std::vector<WrittenFile> written_since(const store::WritableFolder& root, const timespec& time) {
  std::vector<WrittenFile> files;
  std::set<fs::path> kept_folders;
  const auto note = [&](const std::string& path, const struct stat& file) {
    const bool is_folder = S_ISDIR(file.st_mode);
    const bool is_the_nodes = is_folder && std::ranges::count(path, '/') < root.levels_of_the_node;
    // A file that cannot be written, and has a second name, is the cache's.
    const bool is_shipped = !is_folder && file.st_nlink > 1 && (file.st_mode & S_IWUSR) == 0;
    if (!is_the_nodes && !is_shipped &&
        std::tie(file.st_ctim.tv_sec, file.st_ctim.tv_nsec) >=
            std::tie(time.tv_sec, time.tv_nsec)) {
      files.push_back({root.path, path, DiskUse::of(file), root.holds_scopes, is_folder});
      return;
    }
    fs::path above = fs::path(path).parent_path();
    while (kept_folders.insert(above).second) above = above.parent_path();
  };
  walk_folder(root.path, note, root.owner);
  std::erase_if(files, [&](const WrittenFile& file) { return kept_folders.contains(file.path); });
  return files;
}

}  // namespace

void WriterWatch::add_places(Writer& writer, const Worker& worker) const {
  const fs::path state = writer.scope_folder.parent_path().parent_path().parent_path();
  const std::vector<store::WritableFolder> counted = disk_.writable_folders(worker.user);
  std::set<ino_t> unnamed;
  for (const TreeMember& member : tree_of(worker.pid)) {
    const fs::path process = "/proc/" + std::to_string(member.pid);
    const fs::path inside =
        target_of(process / "cwd", state, worker.mounts).lexically_relative(writer.scope_folder);
    if (!inside.empty() && *inside.begin() != "." && *inside.begin() != "..") {
      writer.places.push_back(writer.scope_folder / *inside.begin());
    }
    for (const fs::path& fd : entries_of(process / "fd")) {
      struct stat link {};
      struct stat file {};
      // Filter by name first, since stat() on a network file system may hang.
      fs::path name = target_of(fd, state, worker.mounts);
      const auto holds_it = [&](const auto& folder) {
        return is_within(name, folder.path) && !(folder.owner && is_within(name, state));
      };
      if (std::ranges::none_of(counted, holds_it) || ::lstat(fd.c_str(), &link) != 0 ||
          (link.st_mode & S_IWUSR) == 0 || ::stat(fd.c_str(), &file) != 0) {
        continue;
      }
      if (file.st_nlink > 0) {
        writer.places.push_back(std::move(name));
      } else if (unnamed.insert(file.st_ino).second) {
        writer.unnamed = writer.unnamed + DiskUse::of(file);
      }
    }
  }
}

WriterWatch::WriterWatch(fs::path folder, store::DiskQuota& disk, OnOverrun on_overrun)
    : folder_(std::move(folder)), disk_(disk), on_overrun_(std::move(on_overrun)) {
  thread_.loop().post([this] { look(); });
}

void WriterWatch::add(const std::string& worker, const std::string& user, const fs::path& folder,
                      std::vector<TemporaryMount> mounts) {
  const std::lock_guard lock(mutex_);
  workers_[worker] = {.user = user, .folder = folder, .mounts = std::move(mounts)};
  thread_.loop().post([this, user, time = file_time_now()] {
    if (!baselines_.try_emplace(user, Baseline{{.capacity = disk_.capacity()}, time, false}).second)
      return;
    latest_survey_ = {};
    look();
  });
}

void WriterWatch::on_ready(const std::string& worker, pid_t pid) {
  const std::lock_guard lock(mutex_);
  if (const auto found = workers_.find(worker); found != workers_.end()) found->second.pid = pid;
}

void WriterWatch::remove(const std::string& worker, OnVerdict done) {
  const bool is_full = tuned::is_full(folder_);
  std::unique_lock lock(mutex_);
  const auto found = workers_.find(worker);
  if (found == workers_.end() || (!found->second.verdict && !is_full)) {
    workers_.erase(worker);
    lock.unlock();
    return done(std::nullopt);
  }
  found->second.pid = 0;
  const bool needs_survey = !found->second.verdict;
  thread_.loop().post([this, worker, needs_survey, done = std::move(done)] {
    if (needs_survey) survey();
    std::unique_lock again(mutex_);
    const std::shared_ptr<const Verdict> verdict = workers_.extract(worker).mapped().verdict;
    again.unlock();
    if (!verdict) return done(std::nullopt);
    clear_up(*verdict);
    // It wrote on until it was killed. The user's next worker must not be blamed for that.
    survey();
    done(verdict->refusal);
  });
}

bool WriterWatch::is_clearing_disk() {
  const bool is_unexplained = is_full(folder_) && !is_full_for_all_;
  const std::lock_guard lock(mutex_);
  return is_unexplained || open_verdicts_ > 0 || Clock::now() < last_cleared_ + aftermath;
}

void WriterWatch::look() {
  const Clock::time_point now = Clock::now();
  const DiskUse change = disk_.unaccounted();
  const DiskUse notable = disk_.capacity() / parts_worth_a_walk;
  const bool is_busy = !baselines_.empty();
  const bool is_due =
      is_full(folder_) != is_full_for_all_ || (DiskUse() - change).exceeds(notable) ||
      change.exceeds(is_busy ? headroom_ : notable) || (is_busy && now >= latest_survey_);
  if (is_due && now >= earliest_survey_) survey();
  const std::int64_t pause_ms =
      std::min(headroom_.bytes / fastest_bytes_per_ms, headroom_.files / fastest_files_per_ms);
  thread_.loop().cancel(timer_);
  timer_ = thread_.loop().after(
      std::chrono::milliseconds(
          baselines_.empty()
              ? longest_pause_ms
              : std::clamp(is_due ? 0 : pause_ms, shortest_pause_ms, longest_pause_ms)),
      [this] { look(); });
}

void WriterWatch::survey() {
  const Clock::time_point began = Clock::now();
  const timespec time = file_time_now();
  const bool was_full = is_full(folder_);
  std::unique_lock lock(mutex_);
  const std::map<std::string, Worker> workers = workers_;
  lock.unlock();

  std::map<std::string, std::vector<Writer>> writers;
  std::set<std::string> condemned;
  for (const auto& [id, worker] : workers) {
    Writer& writer = writers[worker.user].emplace_back(
        Writer{.id = id, .scope_folder = worker.folder.parent_path(), .places = {worker.folder}});
    if (worker.pid > 0) add_places(writer, worker);
    if (worker.verdict) condemned.insert(worker.user);
  }
  std::map<std::string, DiskUse> written;
  for (const auto& [user, baseline] : baselines_) {
    DiskUse unnamed;
    for (const Writer& writer : writers[user]) unnamed = unnamed + writer.unnamed;
    disk_.set_unnamed(user, unnamed);
    written[user] = disk_.measure(user) + unnamed;
  }
  // What has been freed may be that of users who have no workers here.
  if ((DiskUse() - disk_.unaccounted()).exceeds(disk_.capacity() / parts_worth_a_walk)) {
    disk_.measure_all();
  }
  disk_.update_capacity();

  headroom_ = disk_.capacity();
  for (const auto& [user, amount] : written) {
    if (!condemned.contains(user)) judge(user, writers[user], amount, time);
    if (writers[user].empty() && !has_workers(user)) baselines_.erase(user);
  }
  lock.lock();
  is_full_for_all_ = was_full && open_verdicts_ == 0;
  const Clock::duration cost = Clock::now() - began;
  earliest_survey_ = began + cost * least_gap_per_cost;
  latest_survey_ =
      began + std::max<Clock::duration>(time_between_surveys, cost * usual_gap_per_cost);
}

bool WriterWatch::has_workers(const std::string& user) {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(workers_,
                             [&](const auto& entry) { return entry.second.user == user; });
}

void WriterWatch::judge(const std::string& user, const std::vector<Writer>& writers,
                        DiskUse written, const timespec& time) {
  const auto read = [&] {
    return DiskReading{disk_.held_by(user), written, disk_.bound_of(user), disk_.capacity()};
  };
  Baseline& baseline = baselines_.at(user);
  if (!std::exchange(baseline.is_measured, true) && has_overrun(baseline.reading, read())) {
    // Files from before the user's first worker started do not count as that worker's writes.
    DiskUse& before = baseline.reading.written = written;
    for (const WrittenFile& file : files_since(user, baseline.time)) before = before - file.use;
  }
  if (has_overrun(baseline.reading, read())) disk_.reclaim(user);
  DiskReading now = read();
  const bool is_over = has_overrun(baseline.reading, now);
  const bool is_let_pass = is_over && is_only_starting_work(baseline.reading, now);
  if (is_over && !is_let_pass) {
    std::vector<WrittenFile> files = files_since(user, baseline.time);
    if (!explains(now.written - baseline.reading.written, writers, files)) {
      // A file in memory grows through a mapping with no change of its times.
      files = files_since(user, baseline.time, true);
    }
    const Blame blame =
        find_writers(writers, std::move(files), DiskUse() - headroom(now), is_full(folder_));
    condemn(user, blame, now.held);
    if (!blame.files.empty()) return;
    // Unlinked files go with their killed writers, and must not hide the next worker's writes.
    for (const Writer& writer : writers) {
      if (blame.workers.contains(writer.id)) now.written = now.written - writer.unnamed;
    }
  }
  if (!is_let_pass) baseline = {now, time};  // Otherwise it stays, so that small steps add up.
  const DiskUse least = now.bound / parts_worth_a_walk;
  const DiskUse room = headroom(now);
  headroom_ = {std::min(headroom_.bytes, std::max(room.bytes, least.bytes)),
               std::min(headroom_.files, std::max(room.files, least.files))};
}

void WriterWatch::condemn(const std::string& user, const Blame& blame, DiskUse held) {
  const auto verdict =
      std::make_shared<const Verdict>(Verdict{disk_.refusal(user, held), blame.files});
  std::vector<std::string> alive;
  {
    const std::lock_guard lock(mutex_);
    for (const std::string& id : blame.workers) {
      const auto worker = workers_.find(id);
      if (worker == workers_.end()) continue;
      worker->second.verdict = verdict;
      alive.push_back(id);
    }
    open_verdicts_ += std::max(1, static_cast<int>(alive.size()));
  }
  for (const std::string& id : alive) on_overrun_(id);
  if (alive.empty()) clear_up(*verdict);
}

void WriterWatch::clear_up(const Verdict& verdict) {
  for (const WrittenFile& file : verdict.files) remove_file_below(file.root, file.path);
  latest_survey_ = {};
  thread_.loop().post([this] { look(); });
  const std::lock_guard lock(mutex_);
  --open_verdicts_;
  last_cleared_ = Clock::now();
}

std::vector<WrittenFile> WriterWatch::files_since(const std::string& user, const timespec& time,
                                                  bool with_all_temporary) const {
  std::vector<WrittenFile> files;
  for (const store::WritableFolder& root : disk_.writable_folders(user)) {
    const bool takes_all = with_all_temporary && root.levels_of_the_node == 0;
    std::ranges::move(written_since(root, takes_all ? timespec{} : time),
                      std::back_inserter(files));
  }
  return files;
}

}  // namespace tuned::runtime
