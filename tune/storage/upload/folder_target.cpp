#include <fmt/format.h>

#include <tuned/error.hpp>
#include <utility>
#include <vector>

#include "runtime/base/files/disk.hpp"
#include "runtime/base/files/files.hpp"
#include "tune/proto/layout.hpp"
#include "tune/storage/database/record_file.hpp"
#include "tune/storage/upload/target.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_marker_bytes = 256;

/// Judged by names, sizes and times.
bool is_same(const fs::path& source, const fs::path& target) {
  const fs::file_status status = fs::symlink_status(source);
  if (status.type() != fs::symlink_status(target).type()) return false;
  if (fs::is_symlink(status)) return fs::read_symlink(source) == fs::read_symlink(target);
  if (!fs::is_directory(status)) {
    return fs::file_size(source) == fs::file_size(target) &&
           fs::last_write_time(source) == fs::last_write_time(target);
  }
  auto others = std::distance(fs::directory_iterator(target), {});
  for (const fs::directory_entry& entry : fs::directory_iterator(source)) {
    if (!is_same(entry.path(), target / entry.path().filename())) return false;
    --others;
  }
  return others == 0;
}

class FolderTarget final : public Target {
 public:
  explicit FolderTarget(fs::path dir) : dir_(std::move(dir)) {}

  [[nodiscard]] std::string name() const override { return dir_; }

  std::string read_marker(const std::stop_token& /*stop*/) override {
    return fs::is_directory(dir_) ? read_part(dir_ / marker_name, 0, max_marker_bytes) : "";
  }

  bool is_empty(const std::stop_token& /*stop*/) override {
    return !fs::exists(dir_) || (fs::is_directory(dir_) && fs::is_empty(dir_));
  }

  void write_marker(const std::string& text, const std::stop_token& /*stop*/) override {
    if (fs::create_directories(dir_)) has_made_dir_ = true;
    Replacement marker(dir_ / marker_name);
    marker.write(text);
    marker.finish();
    flush({dir_ / marker_name, dir_});
  }

  void remove_marker() override {
    fs::remove(dir_ / marker_name);
    if (has_made_dir_) ::rmdir(dir_.c_str());
  }

  std::unique_ptr<DirectoryLock> lock() override {
    auto held = std::make_unique<DirectoryLock>(dir_);
    held->forget_last_owner();
    return held;
  }

  bool has_links() override { return true; }

  void deliver_trials(const UploadBatch& batch, const std::stop_token& stop) override try {
    put_trials(batch, stop);
    flush(std::exchange(unflushed_, {}));
  } catch (...) {
    clear_up();
    throw;
  }

  void deliver_record(const UploadBatch& batch, const std::stop_token& stop) override {
    try {
      fs::remove(write_ahead_log_in(dir_));  // A run that was refused there may have left one.
      for (const fs::directory_entry& entry : fs::directory_iterator(batch.dir())) {
        if (entry.is_directory()) continue;
        copy_regular_file(entry.path(), partial("file"), stop);
        flush({partial("file")});
        place_file(dir_ / entry.path().filename());
      }
      flush({dir_});
    } catch (...) {
      clear_up();
      throw;
    }
    for (const auto& [id, spared] : batch.pruning()) {
      const std::vector<fs::path> entries(fs::directory_iterator(trial_dir(dir_, id)), {});
      for (const fs::path& entry : entries) {
        const std::optional<int> iteration = checkpoint_iteration(entry.filename().native());
        if (!iteration || spared.contains(*iteration)) continue;
        if (!fs::exists(trial_dir(batch.dir(), id) / entry.filename())) drop(entry);
      }
    }
    for (const fs::path& name : batch.removed()) remove_file(batch, name);
  }

 private:
  [[nodiscard]] fs::path partial(const char* kind) const {
    return dir_ / (std::string(partial_prefix) + kind);
  }

  void clear_up() {
    unflushed_.clear();
    for (const char* kind : {"file", "checkpoint"}) try_remove_tree(partial(kind));
  }

  void put_trials(const UploadBatch& batch, const std::stop_token& stop) {
    fs::create_directory(dir_ / "trials");
    unflushed_.push_back(dir_ / "trials");
    for (const fs::directory_entry& trial : fs::directory_iterator(batch.dir() / "trials")) {
      const fs::path folder = dir_ / "trials" / trial.path().filename();
      make_real_folder(folder);
      unflushed_.push_back(folder);
      const auto spared = batch.pruning().find(std::stoi(folder.filename()));
      for (const fs::directory_entry& entry : fs::directory_iterator(trial)) {
        const fs::path target = folder / entry.path().filename();
        const std::optional<int> iteration = checkpoint_iteration(target.filename().native());
        const bool only_adds = iteration && spared != batch.pruning().end() &&
                               spared->second.contains(*iteration) && fs::exists(target);
        if (iteration && !only_adds) {
          put_checkpoint(entry.path(), target, stop);
        } else {
          put(entry.path(), target, stop);
        }
      }
    }
  }

  void put_checkpoint(const fs::path& source, const fs::path& target, const std::stop_token& stop) {
    if (is_same(source, target)) return;
    remove_tree(partial("checkpoint"));
    put(source, partial("checkpoint"), stop);
    flush(std::exchange(unflushed_, {}));
    if (fs::exists(fs::symlink_status(target))) drop(target);
    fs::rename(partial("checkpoint"), target);
  }

  void put(const fs::path& source, const fs::path& target, const std::stop_token& stop) {
    if (fs::is_symlink(source)) return put_link(source, target);
    if (!fs::is_directory(source)) {
      if (is_same(source, target)) return;
      copy_regular_file(source, partial("file"), stop);
      place_file(target);
      unflushed_.push_back(target);
      return;
    }
    unflushed_.push_back(target);
    make_real_folder(target);
    for (const fs::directory_entry& entry : fs::directory_iterator(source)) {
      put(entry.path(), target / entry.path().filename(), stop);
    }
  }

  void put_link(const fs::path& source, const fs::path& target) {
    if (is_same(source, target)) return;
    remove_tree(partial("file"));
    std::error_code refused;  // Where the file system has no links, tuned_notes alone has them.
    fs::copy_symlink(source, partial("file"), refused);
    if (!refused) place_file(target);
  }

  /// With the folders above it that are then empty, and that storage lacks too.
  void remove_file(const UploadBatch& batch, const fs::path& name) const {
    const fs::path trials = dir_ / "trials";
    fs::path above = trials;
    for (const fs::path& step : name.parent_path()) {
      above /= step;
      if (!fs::is_directory(fs::symlink_status(above))) return;
    }
    for (fs::path step = name; step.has_parent_path(); step = step.parent_path()) {
      if (fs::exists(fs::symlink_status(batch.dir() / "trials" / step))) return;
      std::error_code error;
      if (fs::remove(trials / step, error)) continue;
      if (!error || error == std::errc::directory_not_empty) return;
      throw FileError(error.value(), "cannot remove ", trials / step);
    }
  }

  void place_file(const fs::path& target) const {
    if (fs::is_directory(fs::symlink_status(target))) drop(target);  // An earlier attempt's.
    fs::rename(partial("file"), target);
  }

  /// Rename first, so that a half-removed checkpoint never has a valid name.
  void drop(const fs::path& path) const {
    remove_tree(partial("dropped"));
    fs::rename(path, partial("dropped"));
    remove_tree(partial("dropped"));
  }

  fs::path dir_;
  bool has_made_dir_ = false;
  std::vector<fs::path> unflushed_;
};

}  // namespace

std::unique_ptr<Target> folder_target(const fs::path& upload, const fs::path& experiment_dir) {
  const fs::path dir = fs::weakly_canonical(fs::absolute(upload) / experiment_dir.filename());
  const fs::path storage = fs::canonical(experiment_dir.parent_path());
  if (is_within(dir, storage) || is_within(storage, dir)) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("the upload to {} would overlap with storage, {}. Set upload to a "
                            "folder outside it.",
                            dir.native(), storage.native()));
  }
  return std::make_unique<FolderTarget>(dir);
}

}  // namespace tuned::tune::detail
