#include "tune/trainable/trial_folder.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <tuned/error.hpp>
#include <utility>

#include "runtime/base/files/files.hpp"
#include "runtime/base/files/tree.hpp"
#include "runtime/base/text.hpp"
#include "runtime/extension/scope_folder.hpp"
#include "runtime/extension/shared_files.hpp"
#include "runtime/extension/shipped_files.hpp"
#include "tune/proto/layout.hpp"
#include "tune/trainable/node_fault.hpp"
#include "tune/trainable/parent_folders.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;
using runtime::ScratchEntry;

/// The state of the worker's own folder between trials. A worker runs one trial at a time.
enum class Resting { shipped_files, clean_nest, marked_nest, unknown };
Resting resting = Resting::shipped_files;

std::vector<ScratchEntry> list(const fs::path& folder) {
  net::Fd above = enter(AT_FDCWD, folder.parent_path());
  if (!above) throw NodeFault("the experiment's folder vanished from the node.");
  return runtime::store::ScopeFolder(std::move(above)).list(folder.filename(), true);
}

/// False where the trial, which may still be running, has just removed it.
bool put(const fs::path& source, const fs::path& target, bool moves) try {
  if (moves && is_own(source) && ::rename(source.c_str(), target.c_str()) == 0) return true;
  copy_regular_file(source, target);
  return true;
} catch (const std::exception& error) {
  if (!errno_of(error) || Stamp::of(source)) throw;
  return false;
}

/// False where `file` is no plain file with one name. A new file costs ten times as much.
bool overwrite_baseline(const fs::path& file, std::string text) {
  const net::Fd fd(::open(file.c_str(), O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  constexpr std::size_t max_padding_bytes = 4096;
  if (!fd || ::fstat(fd.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink != 1 ||
      std::cmp_greater(status.st_size, text.size() + max_padding_bytes)) {
    return false;
  }
  // Padded and not truncated, so that one write replaces all of it.
  text.resize(std::max(text.size(), static_cast<std::size_t>(status.st_size)), '\n');
  return ::write(fd.get(), text.data(), text.size()) == std::ssize(text);
}

void save_baseline(const fs::path& nest, const Baseline& baseline) {
  const std::string text = baseline.text();
  if (overwrite_baseline(nest / baseline_name, text)) return;
  const bool was_untouched = is_untouched(nest);
  OutputFile(nest / baseline_name, OutputFile::Keep::nothing).write(text);
  if (was_untouched) mark_untouched(nest);
}

std::string broken_link(const Output& link) {
  const bool is_inside = is_plain_name(link.target.value());
  return "could not keep what its link " +
         printable(link.entry.path.lexically_relative(work_in_nest).native()) +
         " leads to: " + printable(link.target->native()) +
         (is_inside ? " is an input that is too large to copy for each trial, or an environment."
                    : " is outside its folder.");
}

}  // namespace

TrialFolder::TrialFolder(const runtime::SessionHost& host, ScratchNames names, bool resumes,
                         OnLoss on_loss)
    : scope_folder_(host.scope_folder()),
      files_folder_(host.files_folder()),
      names_(std::move(names)),
      nest_(scope_folder_ / names_.nest()),
      dir_(nest_ / work_in_nest),
      shipped_(host),
      on_loss_(std::move(on_loss)),
      has_checkpoint_(resumes) {
  take_nest();
  if (resumes) take_earlier_files();
  fs::current_path(dir_);
}

// The nest has the attempt's name only with its baseline in it, or storage would take the shipped
// files for outputs if the worker died.
void TrialFolder::take_nest() {
  fs::path draft = files_folder_;
  const Resting found = std::exchange(resting, Resting::unknown);
  if (found == Resting::unknown) remove_tree(draft);
  if (found == Resting::shipped_files) {
    draft += ".nest";
    fs::create_directory(draft);
    std::error_code missing;  // Then the copies are made anew.
    fs::rename(files_folder_, make_way(draft, work_in_nest), missing);
  }
  if (found != Resting::marked_nest) make_parent_folders(draft);
  baseline_.given = shipped_.restore(draft);
  if (!shipped_.empty()) save_baseline(draft, baseline_);
  fs::rename(draft, nest_);
  // Static initializers, and the defaults for what the trial starts, know the files by that path.
  // A relative link is short enough to fit in its inode.
  if (shipped_.empty()) return;
  fs::create_directory_symlink(dir_.lexically_relative(files_folder_.parent_path()), files_folder_);
}

void TrialFolder::take_earlier_files() {
  const fs::path earlier = scope_folder_ / names_.earlier();
  const std::vector<ScratchEntry> entries = leaves_of(list(earlier));
  if (entries.empty()) return;
  const fs::path notes_file = earlier / notes_name;
  const Notes notes = Notes::parse(fs::exists(notes_file) ? read_whole(notes_file) : "");
  for (const ScratchEntry& entry : entries) {
    if (entry.path == notes_name) continue;
    const fs::path path = path_in_nest(entry.path);
    if (entry.is_folder) {
      if (!fs::is_directory(nest_ / path)) make_real_folder(make_way(nest_, path));
      stored_[entry.path] = {};
    } else {
      fs::rename(earlier / entry.path, make_way(nest_, path));
    }
  }
  for (const auto& [name, written_ns] : notes.written_ns) {
    const fs::path file = nest_ / path_in_nest(name);
    set_written(file, written_ns);  // Many a program resumes from its newest file.
    const std::optional<Stamp> stamp = Stamp::to_watch(file);
    if (!stamp)
      throw NodeFault("the trial's earlier file " + name.native() + " vanished from the node.");
    stored_[name] = *stamp;
  }
  for (const auto& [name, target] : notes.links) {
    const fs::path link = make_way(nest_, path_in_nest(name));
    const bool is_inside = target == "." || is_plain_name(target);
    fs::remove(link);
    fs::create_symlink(
        is_inside ? (nest_ / path_in_nest(target)).lexically_relative(link.parent_path()) : target,
        link);
    stored_[name] = Stamp::of_any(link).value_or(Stamp{});
  }
}

fs::path TrialFolder::shared_dir() const {
  return (runtime::originals_of(files_folder_) / runtime::shared_files_folder).parent_path();
}

void TrialFolder::furnish(Extras extras) {
  baseline_.keep = std::move(extras.keep);
  if (baseline_.keep) baseline_.keep->emplace_back(doubt_name);
  extras_ = std::move(extras);
  add_extras();
}

void TrialFolder::add_extras() {
  const auto give = [this](const fs::path& name, const std::optional<Stamp>& stamp) {
    baseline_.given[(work_in_nest / name).lexically_normal()] = stamp.value_or(Stamp{});
  };
  const Extras& extras = extras_.value();
  // Where a file is in the way, the trial has put it there before it was paused.
  std::error_code in_the_way;
  for (const std::string& name : extras.empty_folders) {
    fs::create_directories(dir_ / name, in_the_way);
    give(name, {});
  }
  for (const auto& [name, target] : extras.links) {
    fs::create_directories((dir_ / name).parent_path(), in_the_way);
    if (fs::exists(fs::symlink_status(dir_ / name)) || in_the_way) continue;
    fs::create_directory_symlink(target, dir_ / name);
    give(name, Stamp::of_any(dir_ / name));
  }
  if (const std::string name = "params.json"; !shipped_.contains(name)) {
    OutputFile(dir_ / name, OutputFile::Keep::nothing).write(extras.params_json + '\n');
    give(name, Stamp::to_watch(dir_ / name));
  }
  save_baseline(nest_, baseline_);
}

void TrialFolder::fill_template(const std::string& name,
                                const std::function<std::string(const std::string&)>& fill) const {
  const fs::path original = shipped_.original(name);
  const bool is_a_program =
      (fs::status(original).permissions() & fs::perms::owner_exec) != fs::perms::none;
  OutputFile(make_way(dir_, name), OutputFile::Keep::nothing, is_a_program)
      .write(fill(read_whole(original)));
}

void TrialFolder::begin_run(std::string name) {
  if (!baseline_.run.empty()) hand_over(scope_folder_ / names_.dir(), true, false);
  if (std::exchange(baseline_.run, std::move(name)).empty()) return save_baseline(nest_, baseline_);
  if (!clean(nest_)) make_parent_folders(nest_);
  baseline_.given = shipped_.restore(nest_);
  add_extras();
}

Outputs TrialFolder::find() const {
  const fs::path top = highest_touched(nest_);
  std::vector<ScratchEntry> entries = list(top.empty() ? nest_ : nest_ / top);
  // An empty listing would make storage remove its copies too.
  if (top.empty() && entries.empty()) throw NodeFault("the trial's folder vanished from the node.");
  for (ScratchEntry& entry : entries) entry.path = top / entry.path;
  shipped_.check(entries, baseline_);
  return find_outputs(entries, baseline_, names_.nest());
}

bool TrialFolder::clean(const fs::path& nest) {
  const fs::path top = highest_touched(nest);
  const std::string lost = shipped_.remove_the_rest(nest, top, baseline_);
  if (!lost.empty() && !std::exchange(has_named_unreadable_, true)) {
    on_loss_("could not keep " + printable(lost) +
             ": another user owns it, and keeps it unreadable.");
  }
  return top == work_in_nest;
}

bool TrialFolder::is_empty() const {
  std::error_code closed;
  return shipped_.empty() && !extras_ && stored_.empty() &&
         highest_touched(nest_) == work_in_nest && fs::is_empty(dir_, closed) && !closed;
}

std::map<fs::path, Stamp> TrialFolder::outputs() const {
  Stamps stamps;
  for (const auto& [name, output] : find()) {
    const fs::path path = output.entry.path.lexically_relative(work_in_nest);
    if (!output.is_kept || output.entry.is_folder || is_within(path, checkpoint_dir_name)) continue;
    const fs::path file = (dir_ / path).lexically_normal();
    if (const auto stamp = Stamp::of_any(file)) stamps[file.relative_path()] = *stamp;
  }
  return stamps;
}

TrialFolder::Stamps TrialFolder::hand_over(const fs::path& folder, bool moves, bool with_unkept) {
  check_inputs();
  const Outputs outputs = find();
  Stamps stamps;
  Notes notes;
  for (const auto& [name, stamp] : stored_) {
    if (outputs.contains(name)) {
      stamps[name] = stamp;
    } else {
      notes.gone.insert(name);
    }
  }
  for (const auto& [name, output] : outputs) {
    const fs::path source = nest_ / output.entry.path;
    if (moves && output.breaks && !std::exchange(has_named_link_, true))
      on_loss_(broken_link(output));
    Stamp stamp = stamp_of(output.entry);
    const auto known = stamps.find(name);
    if ((known != stamps.end() && known->second == stamp) || !(output.is_kept || with_unkept))
      continue;
    // Half a new model must not replace a whole one. A log that is held open only grows.
    if (!moves && known != stamps.end() && stamp.size < known->second.size &&
        is_being_written(source))
      continue;
    if (output.target) {
      notes.links[name] = *output.target;
    } else if (output.entry.is_folder) {
      fs::create_directories(folder / name);
    } else {
      fs::create_directories((folder / name).parent_path());
      if (!moves && !is_as_given(output.entry, baseline_))
        stamp = Stamp::to_watch(source).value_or(stamp);
      if (!put(source, folder / name, moves)) continue;
    }
    stamps[name] = stamp;
  }
  if (!notes.empty()) {
    fs::create_directories(folder);
    OutputFile(folder / notes_name, OutputFile::Keep::contents).write(notes.text());
  }
  return stamps;
}

void TrialFolder::copy_changes(const fs::path& checkpoint) {
  if (!fs::is_directory(open_up(checkpoint))) return;
  has_checkpoint_ = true;
  if (baseline_.run.empty()) {
    under_way_ = hand_over(checkpoint / changes_name, false, true);
    return;
  }
  // Runs that have ended have no more use for their files.
  const fs::path home = scope_folder_ / names_.dir();
  hand_over(home, true, false);
  if (fs::exists(home)) fs::rename(home, checkpoint / changes_name);
}

void TrialFolder::on_changes_stored() { stored_ = std::exchange(under_way_, {}); }

void TrialFolder::gather(bool may_resume) {
  if (std::exchange(is_gathered_, true)) return;
  const fs::path home = scope_folder_ / names_.dir();
  hand_over(home, true, may_resume && has_checkpoint_);
  put_to_rest(false);
}

void TrialFolder::gather_nothing() {
  if (!std::exchange(is_gathered_, true)) put_to_rest(true);
}

void TrialFolder::put_to_rest(bool is_clean) {
  if (const fs::path stray = stray_files_.find(scope_folder_); !stray.empty()) {
    on_loss_("could not keep " + printable(stray.lexically_relative(dir_).native()) +
             ", which it or a trial beside it wrote: that is too far up to be collected, and the "
             "node may remove it. Write to a nearer folder, or to an absolute path.");
  }
  fs::create_directory(scope_folder_ / names_.dir());
  // Storage has all that it needs. After a fault from here on, the next trial builds a new nest.
  try {
    if (!shipped_.empty()) fs::remove(files_folder_);
    fs::rename(nest_, files_folder_);
    if (!is_clean && !fs::is_directory(open_up(files_folder_))) return;
    resting = is_clean || clean(files_folder_) ? Resting::marked_nest : Resting::clean_nest;
  } catch (const std::exception& error) {
    if (!errno_of(error)) throw;
    resting = Resting::unknown;
  }
}

}  // namespace tuned::tune::detail
