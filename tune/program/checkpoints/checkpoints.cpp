#include "tune/program/checkpoints/checkpoints.hpp"

#include <fmt/format.h>
#include <sys/statvfs.h>

#include "runtime/base/files/files.hpp"
#include "runtime/base/text.hpp"
#include "tune/program/output/source.hpp"

namespace tuned::program {

namespace {

namespace fs = std::filesystem;

constexpr const char* order_key = "saves after it prints";
constexpr std::size_t max_files_checked = 64;

/// Opens the restored files and clears their access times. None where a read would not show.
std::vector<net::Fd> open_restored(const fs::path& dir) {
  std::vector<net::Fd> files;
  struct statvfs disk {};
  if (::statvfs(dir.c_str(), &disk) != 0 || (disk.f_flag & ST_NOATIME) != 0) return files;
  for (const auto& [name, stamp] : entries_below(dir)) {
    if (!S_ISREG(stamp.mode)) continue;
    const std::array<timespec, 2> times{{{0, 0}, {0, UTIME_OMIT}}};
    const net::Fd& file = files.emplace_back(::open((dir / name).c_str(), O_RDONLY | O_CLOEXEC));
    if (files.size() > max_files_checked || ::futimens(file.get(), times.data()) != 0) return {};
  }
  return files;
}

/// The folder has another path in each attempt. Lightning then takes last.ckpt for another run's,
/// and saves to last-v1.ckpt, which neither the program nor its user would read.
void restore_lightnings_name(const fs::path& folder) {
  for (const auto& entry : entries_below(folder)) {
    const fs::path file = folder / entry.first;
    if (file.filename() == "last-v1.ckpt") fs::rename(file, file.parent_path() / "last.ckpt");
  }
}

CheckpointOrder order_of(tune::detail::Attempt& attempt, CheckpointOrder declared) {
  const auto& known = attempt.begin().conventions();
  const bool trails = std::ranges::count(known, order_key, &tune::proto::Convention::key) > 0;
  return declared == CheckpointOrder::unknown && trails ? CheckpointOrder::print_then_save
                                                        : declared;
}

}  // namespace

std::string doubt_about(const std::string& file) {
  return fmt::format(
      "the command wrote {} between two lines with the metric, at a time that does not show "
      "whose state it is. Write one of these in the search file:\n"
      "  checkpoint_order: print_then_save   # That of the line before it.\n"
      "  checkpoint_order: save_then_print   # That of the line after it.\n"
      "  checkpoint_order: by_steps          # Neither's: only a save right at a line counts.",
      printable(file));
}

void require_certain(const std::string& doubtful_file) {
  if (!doubtful_file.empty()) throw Ambiguity(doubt_about(doubtful_file + " in {checkpoint_dir}"));
}

void make_checkpoint_folder(const fs::path& dir, const std::optional<fs::path>& restored) {
  remove_tree(dir);
  std::error_code cannot_move;
  if (restored) fs::rename(*restored, dir, cannot_move);
  if (cannot_move) copy_tree(*restored, dir);
  fs::create_directory(dir);
}

Checkpoints::Checkpoints(tune::detail::Attempt& attempt, const fs::path& dir,
                         CheckpointOrder declared)
    : attempt_(attempt),
      restored_(attempt.iteration() > 0 ? open_restored(dir) : std::vector<net::Fd>()),
      order_(order_of(attempt, declared)),
      watch_(
          dir, [dir] { return entries_below(dir); }, attempt.private_folder("checkpoints"),
          SaveWatch::Role::checkpoint, order_) {
  if (attempt.iteration() > 0) order_.halts().note_resumed();
}

bool Checkpoints::are_unread() {
  if (!are_unread_) {
    are_unread_ = !restored_.empty() && std::ranges::all_of(restored_, [](const net::Fd& file) {
      struct stat status {};
      return ::fstat(file.get(), &status) == 0 && status.st_atim.tv_sec == 0;
    });
    restored_.clear();
  }
  return *are_unread_;
}

void Checkpoints::hand_over(int save) {
  attempt_.save_late([&](const fs::path& folder) {
    watch_.hand_over(save, folder);
    if (attempt_.begin().iteration() > 0) restore_lightnings_name(folder);
  });
}

void Checkpoints::on_line(double time_s) {
  order_.on_line(time_s);
  if (order_.only_trails()) std::ignore = attempt_.agree(order_key, "yes");
  watch_.on_line(time_s);
}

bool Checkpoints::wants(const SaveOrder::Choice& choice) const {
  return choice.save > stored_ && attempt_.wants_a_checkpoint();
}

void Checkpoints::store(const SaveOrder::Choice& choice) {
  require_certain(choice.doubtful_file);
  if (!wants(choice)) return;
  hand_over(choice.save);
  stored_ = choice.save;
  stored_iteration_ = attempt_.iteration();
}

void Checkpoints::store_what_is_left(double now_s) {
  watch_.look(now_s);
  require_certain(order_.misjudged_file());
  if (order_.has_trained_since_saving()) return;
  // A save that is stored for an earlier iteration is not this iteration's state.
  if (watch_.is_empty() || (!order_.is_saving() && order_.copies() == stored_)) return;
  hand_over(watch_.copy());
}

}  // namespace tuned::program
