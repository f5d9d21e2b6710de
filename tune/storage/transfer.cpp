#include "tune/storage/transfer.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <tuned/error.hpp>

#include "runtime/node/output_lines.hpp"
#include "tune/storage/files.hpp"
#include "tune/storage/layout.hpp"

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

/// An earlier attempt may have left a file under this name.
void make_folder(const fs::path& folder) {
  if (fs::is_directory(fs::symlink_status(folder))) return;
  fs::remove(folder);
  fs::create_directory(folder);
}

}  // namespace

Transfer::Transfer(std::shared_ptr<Scratch> scratch, ScratchNames names, fs::path dir,
                   bool is_first)
    : scratch_(std::move(scratch)),
      names_(std::move(names)),
      dir_(std::move(dir)),
      is_first_(is_first),
      logs_{Log{names_.stdout_log(), dir_ / "stdout.log"},
            Log{names_.stderr_log(), dir_ / "stderr.log"}} {}

void Transfer::send_checkpoint(int iteration) {
  has_restored_ = true;
  scratch_->write_folder(dir_ / checkpoint_name(iteration), names_.restored());
}

void Transfer::fetch_checkpoint(int iteration) {
  const fs::path partial = dir_ / (std::string(partial_prefix) + "checkpoint");
  const fs::path whole = dir_ / checkpoint_name(iteration);
  remove_tree(partial);
  fs::create_directory(partial);
  try {
    for (const runtime::ScratchEntry& entry : scratch_->list(names_.saved())) {
      fetch(names_.saved(), entry, partial / entry.path);
    }
  } catch (...) {
    std::error_code ignored;
    remove_tree(partial, ignored);
    throw;
  }
  remove_tree(whole);
  fs::rename(partial, whole);
}

void Transfer::follow_logs() {
  for (Log& log : logs_) follow(log);
}

void Transfer::adopt_scratch_folder() {
  has_adopted_ = scratch_->move_empty_folder(names_.dir(), dir_);
}

void Transfer::collect() {
  // First, so that no fault in the files costs the logs.
  for (Log& log : logs_) {
    log.is_moved = is_first_ && log.copied == 0 && scratch_->move(log.name, log.target);
    if (!log.is_moved) follow(log);
  }
  std::vector<runtime::ScratchEntry> entries;
  if (!has_adopted_) entries = scratch_->list(names_.dir());
  const std::set<fs::path> moved = displaced(entries);
  if (!moved.empty()) make_folder(dir_ / "outputs");
  for (const runtime::ScratchEntry& entry : entries) {
    const fs::path target =
        (moved.contains(*entry.path.begin()) ? dir_ / "outputs" : dir_) / entry.path;
    if (!is_first_ && !entry.is_folder) remove_tree(target);
    fetch(names_.dir(), entry, target);
  }
}

void Transfer::clear_node() noexcept {
  try {
    for (const Log& log : logs_) {
      if (!log.is_moved) scratch_->remove(log.name);
    }
    if (!has_adopted_) scratch_->remove(names_.dir());
    scratch_->remove(names_.saved());
    if (has_restored_) scratch_->remove(names_.restored());
  } catch (const std::exception&) {
    return;  // What is left goes when the experiment's scope ends.
  }
}

std::string Transfer::error_tail() const {
  const Log& log = logs_[1];
  std::error_code missing;
  const std::uint64_t size = fs::file_size(log.target, missing);
  if (missing) return {};
  const std::size_t wanted = std::min({log.is_moved ? size : log.copied, size, max_tail_bytes});
  std::string tail = read_part(log.target, size - wanted, wanted);
  tail.erase(tail.find_last_not_of(" \r\n") + 1);
  runtime::OutputLines lines;
  static_cast<void>(lines.add(tail));
  return lines.tail();
}

void Transfer::follow(Log& log) {
  OutputFile file(log.target, OutputFile::Keep::contents);
  scratch_->read(log.name, log.copied, [&](std::string_view chunk) {
    file.write(chunk);
    log.copied += chunk.size();
  });
}

void Transfer::fetch(const std::string& folder, const runtime::ScratchEntry& entry,
                     const fs::path& target) {
  if (entry.is_folder) return make_folder(target);
  if (scratch_->move(folder / entry.path, target)) return;
  OutputFile file(target, OutputFile::Keep::nothing, entry.executable);
  if (!scratch_->read(folder / entry.path, 0, [&](std::string_view chunk) { file.write(chunk); })) {
    throw Error(ErrorCode::unavailable, entry.path.native() + " vanished from the node.");
  }
}

}  // namespace tuned::tune::detail
