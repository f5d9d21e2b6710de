#include "tune/storage/transfer.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstdio>
#include <limits>
#include <set>
#include <tuned/error.hpp>
#include <utility>

#include "runtime/node/output_lines.hpp"
#include "tune/disk/disk.hpp"
#include "tune/disk/files.hpp"
#include "tune/disk/layout.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_tail_bytes = 2048;

bool is_reserved(const std::string& name) {
  return name == "params.json" || name == "result.json" || name == "progress.csv" ||
         name == "stdout.log" || name == "stderr.log" || name == "error.txt" ||
         name.starts_with(partial_prefix) || checkpoint_iteration(name).has_value();
}

/// The first parts of those paths that go under outputs/.
std::set<fs::path> displaced(const std::vector<runtime::ScratchEntry>& entries) {
  std::set<fs::path> names;
  for (const runtime::ScratchEntry& entry : entries) {
    if (is_reserved(*entry.path.begin())) names.insert(*entry.path.begin());
  }
  const auto is_in_the_way = [&names](const runtime::ScratchEntry& entry) {
    return (entry.path == "outputs" && !entry.is_folder) ||
           (entry.path.parent_path() == "outputs" && names.contains(entry.path.filename()));
  };
  if (!names.empty() && std::ranges::any_of(entries, is_in_the_way)) names.insert("outputs");
  return names;
}

/// At no moment does half of either folder have the name `whole`.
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
  throw Error(ErrorCode::unavailable, name + " vanished from the node.");
}

}  // namespace

Transfer::Transfer(std::shared_ptr<Scratch> scratch, ScratchNames names, fs::path dir,
                   bool is_first, std::uint64_t max_log_bytes)
    : scratch_(std::move(scratch)),
      names_(std::move(names)),
      dir_(std::move(dir)),
      is_first_(is_first),
      logs_{LogCopy(*scratch_, names_.stdout_log(), dir_ / "stdout.log", is_first, max_log_bytes),
            LogCopy(*scratch_, names_.stderr_log(), dir_ / "stderr.log", is_first, max_log_bytes)} {
}

bool Transfer::send_checkpoint(int iteration, const Effort& effort) {
  if (!effort.may_wait) return false;
  has_restored_ = true;
  scratch_->write_folder(dir_ / checkpoint_name(iteration), names_.restored(), effort.stop);
  return true;
}

void Transfer::fetch_checkpoint(int iteration, int files, const std::stop_token& stop) {
  const fs::path partial = dir_ / std::string(partial_prefix).append("checkpoint");
  try {
    remove_tree(partial);
    fs::create_directory(partial);
    const std::vector<runtime::ScratchEntry> entries = scratch_->list(names_.saved(), stop);
    if (std::ranges::count(entries, false, &runtime::ScratchEntry::is_folder) < files) {
      refuse_vanished("a part of " + checkpoint_name(iteration));
    }
    for (const runtime::ScratchEntry& entry : entries) {
      take(names_.saved(), entry, partial / entry.path);
    }
    make_copies(stop);
    flush_tree(partial);
  } catch (...) {
    copies_.clear();
    std::error_code ignored;
    remove_tree(partial, ignored);
    throw;
  }
  replace_folder(partial, dir_ / checkpoint_name(iteration));
  flush({dir_});
  if (!std::exchange(has_saved_, true)) flush({dir_.parent_path()});
}

bool Transfer::follow_logs(const Effort& effort) {
  if (must_wait(effort)) return false;
  for (LogCopy& log : logs_) log.follow(effort.stop);
  return true;
}

void Transfer::adopt_scratch_folder() {
  has_adopted_ = scratch_->move_empty_folder(names_.dir(), dir_);
}

bool Transfer::collect(const Effort& effort) {
  if (must_wait(effort)) return false;
  try {
    if (outputs_.empty()) {
      // First, so that no fault in the files costs the logs.
      bool has_logs = false;
      for (LogCopy& log : logs_) has_logs = log.finish(effort.stop) || has_logs;
      if (!has_adopted_) take_outputs(has_logs, effort.stop);
    }
    if (!outputs_.empty() && !effort.may_wait) return false;
    make_copies(effort.stop);
    flush(std::exchange(outputs_, {}));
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

bool Transfer::must_wait(const Effort& effort) const {
  return !effort.may_wait && !scratch_->is_visible();
}

void Transfer::take_outputs(bool has_logs, const std::stop_token& stop) {
  const std::vector<runtime::ScratchEntry> entries = scratch_->list(names_.dir(), stop);
  if (entries.empty() && !has_logs) refuse_vanished(names_.dir());
  if (entries.empty()) return;
  const std::set<fs::path> moved = displaced(entries);
  if (!moved.empty()) make_real_folder(dir_ / "outputs");
  outputs_ = {dir_, dir_.parent_path()};
  if (!moved.empty()) outputs_.push_back(dir_ / "outputs");
  for (const runtime::ScratchEntry& entry : entries) {
    const fs::path target =
        (moved.contains(*entry.path.begin()) ? dir_ / "outputs" : dir_) / entry.path;
    if (!is_first_ && !entry.is_folder && fs::is_directory(fs::symlink_status(target))) {
      remove_tree(target);
    }
    take(names_.dir(), entry, target);
    outputs_.push_back(target);
  }
}

void Transfer::take(const std::string& folder, const runtime::ScratchEntry& entry,
                    const fs::path& target) {
  if (entry.is_folder) return make_real_folder(target);
  std::string name = folder + '/' + entry.path.native();
  if (scratch_->move(name, target, std::numeric_limits<std::uint64_t>::max())) return;
  copies_.push_back({std::move(name), target, entry.executable});
}

void Transfer::make_copies(const std::stop_token& stop) {
  for (const Copy& copy : std::exchange(copies_, {})) fetch(copy, stop);
}

void Transfer::fetch(const Copy& copy, const std::stop_token& stop) {
  const fs::path partial = dir_ / std::string(partial_prefix).append("file");
  try {
    for (int copies = 0; copies < runtime::max_copies_of_a_file; ++copies) {
      OutputFile file(partial, OutputFile::Keep::nothing, copy.executable);
      const Scratch::Arrival arrival = scratch_->fetch(copy.name, file, stop);
      if (arrival == Scratch::Arrival::whole) return fs::rename(partial, copy.target);
      if (arrival == Scratch::Arrival::missing) refuse_vanished(copy.name);
    }
    refuse_changing(copy.name);
  } catch (...) {
    std::error_code ignored;
    fs::remove(partial, ignored);
    throw;
  }
}

bool Transfer::clear_node(const Effort& effort) noexcept {
  if (must_wait(effort)) return false;
  try {
    for (const LogCopy& log : logs_) log.remove_from_node(effort.stop);
    if (!has_adopted_) scratch_->remove(names_.dir(), effort.stop);
    scratch_->remove(names_.saved(), effort.stop);
    if (has_restored_) scratch_->remove(names_.restored(), effort.stop);
  } catch (const std::exception&) {
    return true;  // What is left goes when the experiment's scope ends.
  }
  return true;
}

}  // namespace tuned::tune::detail
