#include "tune/program/checkpoints/save_watch.hpp"

#include <re2/re2.h>

#include "runtime/base/files/files.hpp"
#include "runtime/base/text.hpp"

namespace tuned::program {
namespace {

namespace fs = std::filesystem;
using tune::detail::Stamp;

/// A file that is appended to this often in one iteration is a log.
constexpr int appends_of_a_log = 5;

/// Backdates a fresh file, so that a write in the same tick of the file system's clock shows.
void watch_closely(const fs::path& file, Stamp& stamp) {
  constexpr double longest_tick_s = 2;
  if (stamp.age_s() < longest_tick_s) stamp = Stamp::to_watch(file).value_or(stamp);
}

/// Such as epoch_3.pt beside epoch_2.pt: a program writes those once, so a link is as good as a
/// copy.
bool is_one_of_a_series(const SaveWatch::Stamps& files, SaveWatch::Stamps::const_iterator file) {
  const auto family = [](auto entry) { return without_digits(entry->first); };
  const auto is_newer = [&](auto other) {
    constexpr std::int64_t apart_ns = 1'000'000'000;
    return family(other) == family(file) &&
           other->second.written_ns > file->second.written_ns + apart_ns;
  };
  constexpr off_t large_bytes = off_t{64} << 20U;
  return file->second.size >= large_bytes && std::next(file) != files.end() &&
         is_newer(std::next(file));
}

}  // namespace

SaveWatch::SaveWatch(fs::path dir, std::function<Stamps()> list, fs::path store, Role role,
                     SaveOrder& order)
    : dir_(std::move(dir)),
      list_(std::move(list)),
      store_(std::move(store)),
      role_(role),
      order_(order),
      files_(list_()) {
  for (auto& [file, stamp] : files_) {
    if (!S_ISREG(stamp.mode)) continue;
    if (is_being_written(dir_ / file)) {
      if (!is_a_log(file)) kept_open_.insert(file);
      unfinished_[file] = 0;
      order_.on_found_open(file);
    } else {
      watch_closely(dir_ / file, stamp);
    }
  }
}

SaveWatch::~SaveWatch() { try_remove_tree(store_); }

struct SaveWatch::Writes {
  double first_s = 0;
  double last_s = 0;
  std::set<std::string> files{};
  std::string state_file{};
};

void SaveWatch::look(double now_s) {
  Stamps files = list_();
  Writes writes{.first_s = now_s, .last_s = looked_at_s_};
  for (const auto& [file, stamp] : files) look_at(file, stamp, now_s, writes);
  bool has_removed = false;
  for (const auto& [file, stamp] : files_) {
    if (files.contains(file) || S_ISDIR(stamp.mode) || is_a_log(file)) continue;
    open_.erase(file);
    kept_open_.erase(file);
    if (writes.files.empty()) changed_at_s_ = writes.last_s = now_s;
    has_removed = true;
  }
  files_ = std::move(files);
  looked_at_s_ = now_s;
  if (has_removed || !writes.files.empty())
    order_.on_write(writes.first_s, writes.last_s, writes.files, writes.state_file);
}

void SaveWatch::look_at(const fs::path& file, const Stamp& stamp, double now_s, Writes& writes) {
  const auto known = files_.find(file);
  const bool has_changed = known == files_.end() || known->second != stamp;
  const bool was_open = open_.contains(file) || kept_open_.contains(file);
  if (S_ISDIR(stamp.mode) || (!has_changed && !was_open)) return;
  bool is_open = S_ISREG(stamp.mode) && is_being_written(dir_ / file);
  if (!is_open && kept_open_.erase(file) > 0 && unfinished_.contains(file))
    unfinished_[file] = order_.copies();
  if (kept_open_.contains(file)) {
    // Of the outputs, one that grows may have been caught in mid-save, or is a log.
    if (!has_changed || (role_ == Role::outputs && is_an_append(file, stamp))) return;
    unfinished_.erase(file);  // It is changed in place, as a database is.
    is_open = false;
  }
  if (turns_out_a_log(file, stamp, is_open)) {
    open_.erase(file);
    return;
  }
  const double time_s = has_changed ? time_of(stamp, now_s) : now_s;
  const double began_s = is_open                ? open_.try_emplace(file, time_s).first->second
                         : open_.contains(file) ? open_.extract(file).mapped()
                                                : time_s;
  if (has_changed) changed_at_s_ = std::max(changed_at_s_, time_s);
  if (is_open && role_ == Role::outputs) return;
  writes.files.insert(file);
  // A row more or less in a history is not worth stopping a search for.
  if (role_ == Role::checkpoint || was_open || !has_only_grown(file, stamp))
    writes.state_file = file;
  writes.first_s = std::min(writes.first_s, began_s);
  writes.last_s = std::max(writes.last_s, is_open ? now_s : time_s);
}

void SaveWatch::note_files_kept_open(double now_s, bool is_at_a_line) {
  std::erase_if(open_at_the_line_, [this](const fs::path& file) { return !open_.contains(file); });
  const double quiet_s = now_s - std::max(changed_at_s_, line_s_);
  if (open_at_the_line_.empty() || (!is_at_a_line && quiet_s < order_.time_to_settle_s())) return;
  for (const fs::path& file : std::exchange(open_at_the_line_, {})) {
    open_.erase(file);
    (appends_[file] >= appends_of_a_log ? logs_ : kept_open_).insert(file);
  }
  if (open_.empty()) order_.redate(changed_at_s_);
}

bool SaveWatch::turns_out_a_log(const fs::path& file, const Stamp& stamp, bool is_open) {
  const bool is_a_write = kept_open_.contains(file) || has_only_grown(file, stamp);
  if (is_a_write && ++appends_[file] >= appends_of_a_log && !is_open && !open_.contains(file))
    logs_.insert(file);
  // A table that is kept open, as a CSV logger's is, must not stand in a checkpoint's way.
  const bool is_a_table = file.extension() == ".csv" || file.extension() == ".jsonl";
  return is_a_log(file) || (is_open && is_a_table && role_ == Role::checkpoint);
}

/// Whether it has grown, and still starts as its first copy does. Never for SQLite's log, which is
/// the database's state.
bool SaveWatch::is_an_append(const fs::path& file, const Stamp& stamp) const {
  if (copies_.empty() || file.native().ends_with("-wal")) return false;
  const auto& [save, then] = *copies_.begin();
  if (!then.contains(file) || then.at(file).size >= stamp.size) return false;
  constexpr std::size_t compared_bytes = std::size_t{64} << 10U;
  const fs::path copy = folder_of(save) / file;
  return !Stamp::of(copy) ||
         read_part(dir_ / file, 0, compared_bytes).starts_with(read_part(copy, 0, compared_bytes));
}

/// When the file was written. Its own time is more accurate where this poll came late.
double SaveWatch::time_of(const Stamp& stamp, double now_s) const {
  const double stamped_s = now_s - stamp.age_s();
  if (stamped_s <= looked_at_s_ - save_gap_s) return now_s;
  return std::clamp(stamped_s, std::min(looked_at_s_ + 1e-6, now_s), now_s);
}

bool SaveWatch::has_a_save(double now_s, bool is_at_a_line) const {
  const bool passes_over = role_ == Role::outputs;
  return order_.is_saving() && (open_.empty() || passes_over) &&
         (is_at_a_line || now_s - changed_at_s_ >= save_gap_s || (passes_over && !open_.empty()));
}

int SaveWatch::copy() {
  const fs::path unfinished = store_ / "new";
  fs::create_directories(unfinished);
  Stamps copied;
  for (const auto& entry : files_) copy_entry(entry.first, unfinished, copied);
  const int save = order_.on_copied();
  fs::rename(unfinished, folder_of(save));
  copies_[save] = std::move(copied);
  std::erase_if(copies_, [this](const auto& entry) {
    if (!order_.needs(entry.first)) remove_tree(folder_of(entry.first));
    return !order_.needs(entry.first);
  });
  return save;
}

void SaveWatch::copy_entry(const fs::path& file, const fs::path& folder, Stamps& copied) {
  Stamp& stamp = files_.at(file);
  const bool is_an_output = role_ == Role::outputs;
  if (is_an_output && is_a_log(file)) return;
  fs::create_directories(S_ISDIR(stamp.mode) ? folder / file : (folder / file).parent_path());
  if (S_ISLNK(stamp.mode)) {
    // The folder has another place in the next attempt.
    const fs::path target = fs::read_symlink(dir_ / file);
    const bool is_inside = !is_an_output && target.is_absolute() && is_within(target, dir_);
    fs::create_symlink(is_inside ? target.lexically_relative((dir_ / file).parent_path()) : target,
                       folder / file);
    copied[file] = stamp;
  }
  if (!S_ISREG(stamp.mode)) return;
  const auto newest = copies_.rbegin();
  const bool has_a_copy = newest != copies_.rend() && newest->second.contains(file) &&
                          fs::exists(folder_of(newest->first) / file);
  std::error_code cannot_link;
  // A write to mapped memory need not change the stamp.
  if (has_a_copy && !kept_open_.contains(file) &&
      (newest->second.at(file) == stamp || open_.contains(file))) {
    fs::create_hard_link(folder_of(newest->first) / file, folder / file, cannot_link);
    if (cannot_link) copy_regular_file(folder_of(newest->first) / file, folder / file);
    copied[file] = newest->second.at(file);
    return;
  }
  if (!open_.contains(file)) {
    const bool links =
        is_an_output && !kept_open_.contains(file) && is_one_of_a_series(files_, files_.find(file));
    if (links) fs::create_hard_link(dir_ / file, folder / file, cannot_link);
    if (!links || cannot_link) copy_regular_file(dir_ / file, folder / file);
    if (!is_a_log(file)) watch_closely(dir_ / file, stamp);
  }
  copied[file] = stamp;
}

void SaveWatch::on_line(double time_s) {
  line_s_ = time_s;
  appends_.clear();
  open_at_the_line_.clear();
  for (const auto& entry : open_) open_at_the_line_.insert(entry.first);
}

void SaveWatch::hand_over(int save, const fs::path& folder) {
  fs::rename(folder_of(save), folder);
  copies_.erase(save);
}

std::vector<fs::path> SaveWatch::restore(int save) {
  std::vector<fs::path> left;
  const Stamps& then = copies_.at(save);
  const Stamps now = list_();
  for (const auto& entry : now) {
    if (!then.contains(entry.first) && !is_a_log(entry.first)) remove_tree(dir_ / entry.first);
  }
  for (const auto& [file, stamp] : then) {
    const fs::path copy = folder_of(save) / file;
    const std::optional<Stamp> last = Stamp::of_any(dir_ / file);
    const bool is_as_it_should_be =
        kept_open_.contains(file) ? last && is_an_append(file, *last) : last == stamp;
    // One that was being written has no copy, and stays as it has ended.
    if (is_as_it_should_be || is_a_log(file) || !Stamp::of_any(copy)) continue;
    if (unfinished_.contains(file) && unfinished_.at(file) >= save) {
      left.push_back(file);
      continue;
    }
    fs::create_directories((dir_ / file).parent_path());
    remove_tree(dir_ / file);
    fs::rename(copy, dir_ / file);
  }
  return left;
}

bool SaveWatch::is_a_log(const fs::path& file) const {
  return logs_.contains(file) || is_named_as_a_log(file);
}

bool is_named_as_a_log(const fs::path& file) {
  static const RE2 name(
      R"((?i).*\.(?:log|err|wandb)|.*tfevents.*|(?:.*[-_.])?logs?(?:[-_.].*)?\.txt|nohup\.out)",
      RE2::Latin1);
  return RE2::FullMatch(file.filename().native(), name);
}

bool SaveWatch::has_only_grown(const fs::path& file, const Stamp& stamp) const {
  const auto known = files_.find(file);
  return known != files_.end() && stamp.has_grown_from(known->second);
}

SaveWatch::Stamps entries_below(const fs::path& dir) {
  SaveWatch::Stamps stamps;
  std::error_code gone;  // The program may be removing an older checkpoint just now.
  for (fs::recursive_directory_iterator entry(dir, gone); entry != end(entry);
       entry.increment(gone)) {
    if (const auto stamp = Stamp::of_any(entry->path()))
      stamps[entry->path().lexically_relative(dir)] = *stamp;
  }
  return stamps;
}

}  // namespace tuned::program
