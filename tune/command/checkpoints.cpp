#include "tune/command/checkpoints.hpp"

#include <fmt/core.h>

#include "tune/command/source.hpp"
#include "tune/disk/files.hpp"
#include "tune/space/text.hpp"

namespace tuned::command {

namespace fs = std::filesystem;

void make_checkpoint_folder(const fs::path& dir, const std::optional<fs::path>& restored) {
  tune::detail::remove_tree(dir);
  std::error_code cannot_move;
  if (restored) fs::rename(*restored, dir, cannot_move);
  if (cannot_move) tune::detail::copy_tree(*restored, dir);
  fs::create_directory(dir);
}

Checkpoints::Checkpoints(tune::detail::Attempt& attempt, const fs::path& dir,
                         CheckpointOrder declared)
    : attempt_(attempt),
      order_(declared),
      watch_(
          dir, [dir] { return entries_below(dir); }, attempt.private_folder("checkpoints"),
          SaveWatch::OpenFiles::wait_for, order_) {}

void Checkpoints::on_line(double time_s) {
  order_.on_line(time_s);
  watch_.on_line();
  const fs::path former = std::exchange(open_file_, watch_.open_file());
  if (former.empty() || former != open_file_ || is_current() || std::exchange(has_warned_, true))
    return;
  fmt::print(stderr, "[tuned: no checkpoint is taken while {} is open for writing]\n",
             former.native());
}

bool Checkpoints::wants(const SaveOrder::Choice& choice) const {
  return choice.save > stored_ && attempt_.wants_a_checkpoint();
}

void Checkpoints::store(const SaveOrder::Choice& choice) {
  if (!choice.doubtful_file.empty()) {
    throw Ambiguity(fmt::format(
        "after printing iteration {0}, the command wrote {1} in {{checkpoint_dir}}. When it did "
        "so does not show which state that is. Write one of these in the search file:\n"
        "  checkpoint_order: print_then_save   # It is the state of iteration {0}.\n"
        "  checkpoint_order: save_then_print   # It is the state of iteration {2}.",
        attempt_.iteration(), tune::detail::printable(choice.doubtful_file),
        attempt_.iteration() + 1));
  }
  if (!wants(choice)) return;
  attempt_.save_late([&](const fs::path& folder) { watch_.hand_over(choice.save, folder); });
  stored_ = choice.save;
  stored_iteration_ = attempt_.iteration();
}

void Checkpoints::store_what_is_left(double now_s) {
  watch_.look(now_s);
  // A copy that an earlier iteration has had is that iteration's state.
  if (watch_.is_empty() || (!order_.is_saving() && order_.copies() == stored_)) return;
  const int save = watch_.copy();
  attempt_.save_late([&](const fs::path& folder) { watch_.hand_over(save, folder); });
}

}  // namespace tuned::command
