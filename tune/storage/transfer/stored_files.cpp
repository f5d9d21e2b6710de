#include "tune/storage/transfer/stored_files.hpp"

#include <unistd.h>

#include <algorithm>

#include "runtime/base/files/disk.hpp"
#include "runtime/base/files/files.hpp"
#include "tune/proto/layout.hpp"
#include "tune/storage/files/outputs.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view outputs_name = "outputs";
/// Where names are displaced, the index lies beside them.
constexpr std::string_view inner_index = "outputs/tuned_notes";

bool is_reserved(const std::string& name) {
  return name == "params.json" || name == "result.json" || name == "progress.csv" ||
         name == "stdout.log" || name == "stderr.log" || name == "error.txt" ||
         name == events_name || name.starts_with(partial_prefix) ||
         checkpoint_iteration(name).has_value();
}

/// Whether only real folders lie between `root` and `root / name`.
bool is_reachable(fs::path root, const fs::path& name) {
  const fs::path above = name.parent_path();
  return std::all_of(above.begin(), above.end(), [&root](const fs::path& step) {
    return fs::is_directory(fs::symlink_status(root /= step));
  });
}

std::vector<fs::path> names_in(const fs::path& folder) {
  std::vector<fs::path> names;
  if (!fs::is_directory(fs::symlink_status(folder))) return names;
  for (const fs::path& entry : fs::directory_iterator(folder)) names.push_back(entry.filename());
  return names;
}

/// Adds the regular files and empty folders at or below `place`, which is called `name`.
void add_leaves(const fs::path& place, const fs::path& name, std::vector<fs::path>& leaves) {
  const std::vector<fs::path> inner = names_in(place);
  for (const fs::path& each : inner) add_leaves(place / each, name / each, leaves);
  const fs::file_status status = fs::symlink_status(place);
  if (inner.empty() && (fs::is_directory(status) || fs::is_regular_file(status))) {
    leaves.push_back(name);
  }
}

}  // namespace

StoredFiles::StoredFiles(fs::path dir) : dir_(std::move(dir)) {
  for (const std::string_view place : {notes_name, inner_index}) {
    if (Stamp::of(dir_ / place) && is_reachable(dir_, place)) index_place_ = place;
  }
  if (index_place_.empty()) return;
  index_text_ = read_whole(dir_ / index_place_);
  index_ = Notes::parse(index_text_);
}

fs::path StoredFiles::place_of(const fs::path& name) const { return dir_ / relative_place(name); }

fs::path StoredFiles::relative_place(const fs::path& name) const {
  const fs::path top = *name.begin();
  return is_reserved(top) || index_.displaced.contains(top) ? outputs_name / name : name;
}

std::vector<fs::path> StoredFiles::names() const {
  std::vector<fs::path> names;
  for (const fs::path& top : names_in(dir_)) {
    if (is_reserved(top) || top == notes_name) continue;
    if (top != outputs_name || index_.displaced.empty()) {
      add_leaves(dir_ / top, top, names);
      continue;
    }
    for (const fs::path& inner : names_in(dir_ / top)) {
      if (inner == notes_name) continue;
      add_leaves(dir_ / top / inner, index_.displaced.contains(inner) ? inner : top / inner, names);
    }
  }
  return names;
}

bool StoredFiles::is_current(const fs::path& name) const {
  return !index_.gone.contains(name) && !is_within(name, runs_name);
}

std::vector<fs::path> StoredFiles::to_resume_with() const {
  std::vector<fs::path> current = names();
  std::erase_if(current, [this](const fs::path& name) { return !is_current(name); });
  return current;
}

Notes::Links StoredFiles::links_to_resume_with() const {
  Notes::Links current = index_.links;
  std::erase_if(current, [this](const auto& link) { return !is_current(link.first); });
  return current;
}

void StoredFiles::accept(const fs::path& folder) {
  const fs::path notes_file = folder / notes_name;
  const Notes notes = Notes::parse(Stamp::of(notes_file) ? read_whole(notes_file) : "");
  remove_tree(notes_file);
  std::vector<fs::path> names;
  for (const fs::path& top : names_in(folder)) add_leaves(folder / top, top, names);
  expect(names, notes.links);
  for (const fs::path& name : names) {
    const bool is_folder = !Stamp::of(folder / name);
    const fs::path place = make_place(name, is_folder);
    if (is_folder) make_real_folder(place);
    if (!is_folder) fs::rename(folder / name, place);
  }
  drop(notes.gone);
  remove_tree(folder);
}

void StoredFiles::expect(const std::vector<fs::path>& names, const Notes::Links& links) {
  std::vector<fs::path> arriving = names;
  for (const auto& link : links) arriving.push_back(link.first);
  for (const fs::path& name : arriving) {
    for (fs::path step = name; !step.empty(); step = step.parent_path()) {
      if (index_.links.contains(step)) remove(step);
      index_.gone.erase(step);
    }
    auto below = index_.links.upper_bound(name);
    while (below != index_.links.end() && is_within(below->first, name)) remove((below++)->first);
  }
  index_.links.insert(links.begin(), links.end());
  update(arriving);
}

fs::path StoredFiles::make_place(const fs::path& name, bool is_folder) {
  const fs::path place = relative_place(name);
  for (fs::path step = place; !step.empty(); step = step.parent_path()) {
    if (!unflushed_.insert(dir_ / step).second) break;
  }
  unflushed_.insert({dir_, dir_.parent_path()});
  // An empty folder takes nothing away from one that is there.
  const bool stays = is_folder && is_reachable(dir_, place);
  return stays ? dir_ / place : make_way(dir_, place);
}

void StoredFiles::drop(const Notes::Names& names) {
  for (const fs::path& name : names) {
    if (unflushed_.contains(place_of(name))) continue;  // A folder has just arrived in its place.
    remove(name);
    index_.gone.insert(name);  // An upload may still have it.
  }
  update({});
}

void StoredFiles::flush() {
  tuned::flush({unflushed_.begin(), unflushed_.end()});
  unflushed_.clear();
}

void StoredFiles::start_afresh() {
  drop_unkept();
  if (has(doubt_name)) drop({doubt_name});
  for (const fs::path& name : to_resume_with()) index_.gone.insert(name);
  for (const auto& link : links_to_resume_with()) index_.gone.insert(link.first);
  update({});
}

void StoredFiles::link_into(const fs::path& dir) const {
  StoredFiles clone(dir);
  const std::vector<fs::path> current = to_resume_with();
  clone.expect(current, links_to_resume_with());
  for (const fs::path& name : current) {
    const fs::path source = place_of(name);
    const bool is_folder = !Stamp::of(source);
    const fs::path target = clone.make_place(name, is_folder);
    if (is_folder || ::link(source.c_str(), target.c_str()) != 0) copy_tree(source, target);
  }
  clone.flush();
}

void StoredFiles::finish(bool has_mirror) {
  drop_unkept();
  std::erase_if(index_.gone, [&](const fs::path& name) { return !has_mirror || has(name); });
  write_index();
}

std::vector<fs::path> StoredFiles::removed_places() const {
  std::vector<fs::path> places;
  for (const fs::path& name : index_.gone) {
    if (!has(name)) places.push_back(relative_place(name));
  }
  return places;
}

std::vector<fs::path> StoredFiles::link_places() const {
  std::vector<fs::path> places;
  for (const auto& [name, target] : index_.links) {
    const fs::path place = relative_place(name);
    if (is_reachable(dir_, place) && fs::is_symlink(dir_ / place)) places.push_back(place);
  }
  return places;
}

std::vector<fs::path> StoredFiles::former_index_places() const {
  std::vector<fs::path> places;
  for (const std::string_view place : {notes_name, inner_index}) {
    if (!fs::exists(fs::symlink_status(dir_ / place))) places.emplace_back(place);
  }
  return places;
}

void StoredFiles::succeed(const StoredFiles& old) {
  index_.gone = old.index_.gone;
  index_.displaced = old.index_.displaced;
  for (const fs::path& name : old.names()) index_.gone.insert(name);
  for (const auto& link : old.index_.links) index_.gone.insert(link.first);
  fs::create_directory(dir_);
  write_index();
}

bool StoredFiles::has(const fs::path& name) const {
  return fs::exists(fs::symlink_status(place_of(name)));
}

void StoredFiles::drop_unkept() {
  std::vector<fs::path> unkept;
  add_leaves(dir_ / unkept_name, unkept_name, unkept);
  for (const auto& link : index_.links) {
    if (is_within(link.first, unkept_name)) unkept.push_back(link.first);
  }
  for (const fs::path& name : unkept) {
    index_.links.erase(name);
    index_.gone.insert(name);
  }
  remove_tree(dir_ / unkept_name);
}

void StoredFiles::remove(const fs::path& name) {
  const fs::path place = relative_place(name);
  index_.links.erase(fs::path(name));  // A copy, since `name` may be that very key.
  if (place == index_place_ || !is_reachable(dir_, place)) return;
  // The folders above go too where they are empty then, unless they have just arrived.
  std::error_code stays;
  fs::path step = place;
  while (!step.empty() && !unflushed_.contains(dir_ / step) && fs::remove(dir_ / step, stays)) {
    step = step.parent_path();
  }
}

void StoredFiles::update(const std::vector<fs::path>& arriving) {
  displace(arriving);
  write_index();
  make_links();
}

void StoredFiles::displace(const std::vector<fs::path>& names) {
  Notes::Names displaced = index_.displaced;
  for (const fs::path& name : names) {
    if (is_reserved(*name.begin())) displaced.insert(*name.begin());
  }
  // The trial's own outputs/ shares that folder, unless one of its names is needed there.
  const auto is_in_the_way = [&displaced](const fs::path& name) {
    if (is_within(name, inner_index)) return true;
    if (displaced.empty() || !is_within(name, outputs_name)) return false;
    return name == outputs_name || displaced.contains(*std::next(name.begin()));
  };
  std::vector<fs::path> all =
      displaced == index_.displaced ? std::vector<fs::path>() : this->names();
  all.insert(all.end(), names.begin(), names.end());
  for (const auto& link : index_.links) all.push_back(link.first);
  if (!displaced.contains(outputs_name) && std::ranges::any_of(all, is_in_the_way)) {
    displace_outputs();
    displaced.insert(outputs_name);
  }
  index_.displaced = std::move(displaced);
}

void StoredFiles::displace_outputs() {
  const fs::path outputs = dir_ / outputs_name;
  if (!fs::exists(fs::symlink_status(outputs))) return;
  const fs::path aside = dir_ / std::string(partial_prefix).append("outputs");
  remove_tree(aside);
  fs::rename(outputs, aside);
  fs::create_directory(outputs);
  const fs::path inner = outputs / outputs_name;
  fs::rename(aside, inner);
  if (index_place_ == inner_index) fs::rename(inner / notes_name, dir_ / inner_index);
  for (const fs::path& name : index_.displaced) {
    if (fs::exists(fs::symlink_status(inner / name))) fs::rename(inner / name, outputs / name);
  }
}

// A target is written as steps up through real folders and then steps down, so that not even a
// chain of these links leads out.
void StoredFiles::make_links() {
  for (const auto& [name, target] : index_.links) {
    if (target != "." && !is_plain_name(target)) continue;
    const fs::path link = make_way(dir_, relative_place(name));
    const fs::path text = place_of(target).lexically_relative(link.parent_path());
    std::error_code refused;  // Where the file system has no links, the index alone has them.
    if (fs::read_symlink(link, refused) == text) continue;
    fs::remove(link);
    fs::create_symlink(text, link, refused);
  }
}

void StoredFiles::write_index() {
  std::string text = index_.text();
  if (text == index_text_) return;
  fs::path place;
  if (!text.empty()) {
    place = index_.displaced.empty() ? notes_name : inner_index;
    Replacement file(make_way(dir_, place));
    file.write(text);
    file.finish();
    unflushed_.insert({dir_ / place, (dir_ / place).parent_path(), dir_});
  }
  if (!index_place_.empty() && index_place_ != place) fs::remove(dir_ / index_place_);
  index_place_ = std::move(place);
  index_text_ = std::move(text);
}

}  // namespace tuned::tune::detail
