#include "tune/command/workplace.hpp"

#include <unistd.h>

#include "runtime/node/originals.hpp"
#include "tune/command/path_patterns.hpp"
#include "tune/disk/files.hpp"
#include "tune/storage/json.hpp"

namespace tuned::command {
namespace {

namespace fs = std::filesystem;
using tune::detail::open_up;
using tune::detail::OutputFile;
using tune::detail::remove_tree;

constexpr const char* params_name = "params.json";

/// Whether this worker's last trial may have left something. A worker runs one trial at a time.
bool is_untidy = false;

std::vector<fs::path> entries_of(const fs::path& folder) {
  return {fs::directory_iterator(folder), fs::directory_iterator()};
}

}  // namespace

Workplace::Workplace(fs::path dir, const Layout& layout, const tune::Params& params)
    : dir_(std::move(dir)), originals_(runtime::originals_of(dir_)), layout_(layout) {
  fs::create_directory(dir_);
  if (std::exchange(is_untidy, true)) {
    for (const fs::path& entry : entries_of(dir_)) remove_tree(entry);
  }
  if (fs::exists(originals_)) {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(originals_)) {
      if (!entry.is_directory()) restore(entry.path().lexically_relative(originals_));
    }
  }
  for (const std::string& name : layout.empty_folders) fs::create_directories(dir_ / name);
  for (const auto& [name, target] : layout.links) {
    fs::create_directories((dir_ / name).parent_path());
    fs::create_directory_symlink(target, dir_ / name);
  }
  if (!shipped_.contains(params_name)) {
    OutputFile(dir_ / params_name, OutputFile::Keep::nothing)
        .write(tune::detail::plain_json(tune::detail::to_proto(params)) + '\n');
    shipped_[params_name] = Stamp::to_watch(dir_ / params_name);
  }
}

fs::path Workplace::checkpoint_dir() const { return dir_ / ".tuned-checkpoint"; }

void Workplace::restore(const fs::path& name) {
  const fs::path original = originals_ / name;
  const fs::path file = dir_ / name;
  const bool is_shared = fs::file_size(original) >= runtime::min_uncopied_bytes && ::geteuid() != 0;
  if (!Stamp::of(file)) {
    fs::create_directories(file.parent_path());
    if (is_shared) return fs::create_symlink(original, file);
    fs::copy_file(original, file);
    fs::permissions(file, fs::perms::owner_write, fs::perm_options::add);
  }
  shipped_[name] = is_shared ? Stamp::of(file) : Stamp::to_watch(file);
}

void Workplace::fill_templates(const Filling& filling) const {
  for (const std::string& name : layout_.templates) {
    const fs::path original = originals_ / name;
    const std::string text = tune::detail::read_whole(original);
    const bool is_a_program =
        (fs::status(original).permissions() & fs::perms::owner_exec) != fs::perms::none;
    fs::create_directories((dir_ / name).parent_path());
    OutputFile(dir_ / name, OutputFile::Keep::nothing, is_a_program)
        .write(filling.fill_lines(text));
  }
}

void Workplace::gather(const fs::path& home) {
  if (fs::is_directory(open_up(dir_))) {
    remove_tree(checkpoint_dir());
    gather_in({}, home);
  }
  is_untidy = false;
}

bool Workplace::gather_in(const fs::path& name, const fs::path& home) {
  bool is_left = false;
  for (const fs::path& entry : entries_of(dir_ / name)) {
    const fs::path inner = name / entry.filename();
    const auto shipped = shipped_.find(inner);
    const bool is_unchanged = shipped != shipped_.end() && shipped->second == Stamp::of(entry);
    if (is_unchanged ? fs::exists(originals_ / inner)
                     : fs::is_directory(open_up(entry)) && gather_in(inner, home)) {
      is_left = true;
    } else if (!is_unchanged && Stamp::of(entry) && is_kept(inner)) {
      fs::create_directories((home / inner).parent_path());
      fs::rename(entry, home / inner);
    } else {
      remove_tree(entry);
    }
  }
  return is_left;
}

bool Workplace::is_kept(const fs::path& name) const {
  return layout_.keep ? matches_path(*layout_.keep, name, false)
                      : !matches_path({"__pycache__/"}, name, false);
}

}  // namespace tuned::command
