#include "tune/storage/transfer/transfer.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstdio>
#include <limits>
#include <tuned/error.hpp>
#include <utility>

#include "runtime/base/files/disk.hpp"
#include "runtime/base/files/files.hpp"
#include "runtime/base/output_lines.hpp"
#include "tune/proto/layout.hpp"
#include "tune/storage/files/outputs.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_tail_bytes = 2048;

/// Replaces `whole` with `partial`, so that an incomplete folder never has the name `whole`.
void replace_folder(const fs::path& partial, const fs::path& whole) {
  if (!fs::exists(fs::symlink_status(whole))) return fs::rename(partial, whole);
  if (::renameat2(AT_FDCWD, partial.c_str(), AT_FDCWD, whole.c_str(), RENAME_EXCHANGE) != 0) {
    const fs::path aside = whole.parent_path() / std::string(partial_prefix).append("dropped");
    remove_tree(aside);
    fs::rename(whole, aside);
    fs::rename(partial, whole);
    fs::rename(aside, partial);
  }
  flush({whole.parent_path()});
  remove_tree(partial);
}

[[noreturn]] void refuse_vanished(const std::string& name) {
  throw Error(ErrorCode::not_found, name + " vanished from the node.");
}

}  // namespace

Transfer::Transfer(std::shared_ptr<Scratch> scratch, ScratchNames names, fs::path dir,
                   bool is_first, std::uint64_t max_log_bytes)
    : scratch_(std::move(scratch)),
      names_(std::move(names)),
      dir_(std::move(dir)),
      logs_{LogCopy(*scratch_, names_.stdout_log(), dir_ / "stdout.log", is_first, max_log_bytes),
            LogCopy(*scratch_, names_.stderr_log(), dir_ / "stderr.log", is_first, max_log_bytes)} {
}

bool Transfer::restore(int iteration, const TransferOptions& effort) {
  if (!effort.may_wait) return false;
  has_restored_ = true;
  scratch_->write_folder(dir_ / checkpoint_name(iteration), names_.restored(), effort.stop);
  send_files(effort.stop);
  return true;
}

void Transfer::send_files(const std::stop_token& stop) {
  const fs::path folder = names_.earlier();
  Notes notes;
  for (const fs::path& name : files().to_resume_with()) {
    const fs::path source = files().place_of(name);
    const std::optional<Stamp> stamp = Stamp::of(source);
    if (!stamp) {
      scratch_->make_folder(folder / name, stop);
      continue;
    }
    scratch_->write_file(source, folder / name, stop);
    notes.written_ns[name] = stamp->written_ns;
  }
  notes.links = files().links_to_resume_with();
  if (notes.empty()) return;
  const fs::path partial = dir_ / std::string(partial_prefix).append("file");
  OutputFile(partial, OutputFile::Keep::nothing).write(notes.text());
  scratch_->write_file(partial, folder / notes_name, stop);
  fs::remove(partial);
}

void Transfer::fetch_checkpoint(int iteration, int file_count, const std::stop_token& stop) {
  const fs::path partial = dir_ / std::string(partial_prefix).append("checkpoint");
  try {
    remove_tree(partial);
    fs::create_directory(partial);
    const std::vector<runtime::ScratchEntry> entries = scratch_->list(names_.saved(), false, stop);
    if (std::ranges::count(entries, false, &runtime::ScratchEntry::is_folder) < file_count) {
      refuse_vanished("a part of " + checkpoint_name(iteration));
    }
    for (const runtime::ScratchEntry& entry : entries) {
      take({names_.saved() + '/' + entry.path.native(), partial / entry.path, entry});
    }
    make_copies(stop);
    flush_tree(partial);
    // Only now, so that a node that is lost midway leaves the files of the checkpoint before.
    if (fs::is_directory(partial / changes_name)) files().accept(partial / changes_name);
  } catch (...) {
    copies_.clear();
    try_remove_tree(partial);
    throw;
  }
  replace_folder(partial, dir_ / checkpoint_name(iteration));
  if (files_) files_->flush();
  flush({dir_});
  if (!std::exchange(has_saved_, true)) flush({dir_.parent_path()});
}

bool Transfer::follow_logs(const TransferOptions& effort) {
  if (must_wait(effort)) return false;
  for (LogCopy& log : logs_) log.follow(effort.stop);
  return true;
}

void Transfer::adopt_scratch_folder() {
  has_adopted_ = scratch_->move_empty_folder(names_.dir(), dir_);
  has_nest_ = !has_adopted_;
}

bool Transfer::collect(const TransferOptions& effort) {
  if (must_wait(effort)) return false;
  try {
    if (!std::exchange(has_listed_, true)) {
      // First, so that no fault in the files costs the logs.
      bool has_logs = false;
      for (LogCopy& log : logs_) has_logs = log.finish(effort.stop) || has_logs;
      if (!has_adopted_) take_outputs(has_logs, effort.stop);
    }
    if (files_ && (files_->needs_flush() || !gone_.empty())) {
      if (!effort.may_wait) return false;
      make_copies(effort.stop);
      files_->drop(std::exchange(gone_, {}));
      files_->flush();
    }
  } catch (...) {
    clear_node(effort);
    throw;
  }
  return clear_node(effort);
}

std::string Transfer::error_tail() const {
  std::string tail = logs_[1].tail(max_tail_bytes);
  tail.erase(tail.find_last_not_of(" \r\n") + 1);
  runtime::OutputLines lines;
  static_cast<void>(lines.add(tail));
  return lines.tail();
}

bool Transfer::must_wait(const TransferOptions& effort) const {
  return !effort.may_wait && !scratch_->is_visible();
}

StoredFiles& Transfer::files() { return files_ ? *files_ : files_.emplace(dir_); }

void Transfer::take_outputs(bool has_logs, const std::stop_token& stop) {
  // In this order, since a worker that is being killed may still move files out of its nest.
  has_nest_ = salvage(stop);
  std::vector<runtime::ScratchEntry> entries = scratch_->list(names_.dir(), false, stop);
  if (entries.empty() && !has_logs && !has_nest_) refuse_vanished(names_.dir());
  take_gathered(std::move(entries), stop);
}

bool Transfer::salvage(const std::stop_token& stop) {
  const std::string nest = names_.nest();
  const std::vector<runtime::ScratchEntry> entries = scratch_->list(nest, true, stop);
  if (entries.empty()) return false;
  const Baseline baseline = Baseline::parse(read(fs::path(nest) / baseline_name, stop));
  const Outputs outputs = find_outputs(entries, baseline, nest);
  Notes::Links links;
  std::vector<fs::path> names;
  for (const auto& [name, output] : outputs) {
    if (!output.is_kept && !has_restored_ && !has_saved_) continue;  // No resume can need it.
    if (output.target) links[name] = *output.target;
    if (!output.target) names.push_back(name);
  }
  files().expect(names, links);
  for (const fs::path& name : names) {
    const runtime::ScratchEntry& entry = outputs.at(name).entry;
    take({fs::path(nest) / entry.path, files().make_place(name, entry.is_folder), entry, true});
  }
  return true;
}

void Transfer::take_gathered(std::vector<runtime::ScratchEntry> entries,
                             const std::stop_token& stop) {
  if (entries.empty()) return;
  const fs::path folder = names_.dir();
  Notes notes;
  if (std::erase_if(entries, [](const auto& entry) { return entry.path == notes_name; }) > 0) {
    notes = Notes::parse(read(folder / notes_name, stop));
  }
  entries = leaves_of(std::move(entries));
  std::vector<fs::path> names;
  names.reserve(entries.size());
  for (const runtime::ScratchEntry& entry : entries) names.push_back(entry.path);
  files().expect(names, notes.links);
  gone_ = std::move(notes.gone);
  for (const runtime::ScratchEntry& entry : entries) {
    take({folder / entry.path, files().make_place(entry.path, entry.is_folder), entry});
  }
}

std::string Transfer::read(const std::string& name, const std::stop_token& stop) {
  std::string text;
  Scratch::Progress progress;
  const auto append = [&text](std::string_view chunk) { text += chunk; };
  if (scratch_->fetch_rest(name, progress, append, stop) == Scratch::Arrival::differs) {
    refuse_changing(name);
  }
  return text;
}

void Transfer::take(Copy file) {
  if (file.entry.is_folder) return make_real_folder(file.target);
  if (scratch_->move(file.name, file.target, std::numeric_limits<std::uint64_t>::max())) return;
  copies_.push_back(std::move(file));
}

void Transfer::make_copies(const std::stop_token& stop) {
  for (const Copy& copy : std::exchange(copies_, {})) fetch(copy, stop);
}

void Transfer::fetch(const Copy& copy, const std::stop_token& stop) {
  const fs::path partial = dir_ / std::string(partial_prefix).append("file");
  try {
    for (int copies = 0; copies < runtime::max_copies_of_a_file; ++copies) {
      OutputFile file(partial, OutputFile::Keep::nothing, copy.entry.executable);
      const Scratch::Arrival arrival = scratch_->fetch(copy.name, copy.entry.is_sparse, file, stop);
      if (arrival == Scratch::Arrival::whole) {
        set_written(partial, copy.entry.written_ns);
        return fs::rename(partial, copy.target);
      }
      if (arrival != Scratch::Arrival::missing) continue;
      if (copy.may_vanish) return remove_tree(partial);
      refuse_vanished(copy.name);
    }
    refuse_changing(copy.name);
  } catch (...) {
    std::error_code ignored;
    fs::remove(partial, ignored);
    throw;
  }
}

bool Transfer::clear_node(const TransferOptions& effort) noexcept {
  if (must_wait(effort)) return false;
  try {
    for (const LogCopy& log : logs_) log.remove_from_node(effort.stop);
    if (!has_adopted_) scratch_->remove(names_.dir(), effort.stop);
    scratch_->remove(names_.saved(), effort.stop);
    if (has_nest_) scratch_->remove(names_.nest(), effort.stop);
    if (has_restored_) scratch_->remove(names_.restored(), effort.stop);
    if (has_restored_) scratch_->remove(names_.earlier(), effort.stop);
  } catch (const std::exception&) {
    return true;  // What is left goes when the experiment's scope ends.
  }
  return true;
}

}  // namespace tuned::tune::detail
