#include "tune/trainable/shipped_copies.hpp"

#include <unistd.h>

#include "runtime/base/files/files.hpp"
#include "runtime/store/files/originals.hpp"
#include "tune/trainable/node_fault.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;

std::string in_nest(const std::string& name) { return std::string(work_in_nest) + '/' + name; }
std::string as_shipped(const std::string& path) { return path.substr(work_in_nest.size() + 1); }

/// The modification times that the node gave this worker's files; one original may serve several
/// files, so it cannot hold them. They lie in the past, so that any write shows.
std::map<std::string, std::int64_t>& given_times() {
  static auto* const times = new std::map<std::string, std::int64_t>();  // Also used during exit.
  return *times;
}

}  // namespace

ShippedCopies::ShippedCopies(const runtime::SessionHost& host)
    : originals_(runtime::originals_of(host.files_folder())),
      no_sharing_mark_(host.scope_folder() / ".copies-large-files") {
  const auto add_folders_above = [this](std::string path) {
    for (std::size_t slash = 0; (slash = path.rfind('/')) != std::string::npos;) {
      if (!folders_.insert(path.erase(slash)).second) return;
    }
  };
  add_folders_above(in_nest(""));
  for (const auto& [name, size] : host.shipped_files()) {
    const std::string path = in_nest(fs::path(name).lexically_normal());
    add_folders_above(path);
    is_empty_ = false;
    if (!path.ends_with('/')) names_.insert(path);
    if (size >= runtime::min_uncopied_bytes) large_sizes_[path] = size;
  }
}

bool ShippedCopies::contains(const std::string& name) const {
  return names_.contains(in_nest(name));
}

fs::path ShippedCopies::original(const fs::path& name) const {
  fs::path file = originals_ / name;
  if (Stamp::of(file)) return file;
  throw NodeFault("the shipped file " + name.native() + " vanished from the node.");
}

std::map<std::string, Stamp> ShippedCopies::restore(const fs::path& nest) const {
  check_shared();
  const bool shares = !large_sizes_.empty() && ::geteuid() != 0 && !fs::exists(no_sharing_mark_);
  std::map<std::string, Stamp> given;
  for (const std::string& folder : folders_) {
    if (folder.size() > work_in_nest.size()) make_real_folder(nest / folder);
    given[folder] = {};
  }
  for (const std::string& name : names_) {
    const fs::path file = nest / name;
    const bool is_large = large_sizes_.contains(name);
    const std::optional<Stamp> found = Stamp::of(file);
    if (found) given_times().try_emplace(name, found->written_ns);
    if (!found || (is_large && !shares && fs::equivalent(file, original(as_shipped(name))))) {
      const fs::path source = original(as_shipped(name));
      remove_tree(file);
      if (is_large && shares) {
        fs::create_symlink(source, file);
      } else {
        copy_regular_file(source, file);
        fs::permissions(file, fs::perms::owner_write, fs::perm_options::add);
        if (given_times().contains(name)) set_written(file, given_times().at(name));
      }
    }
    given[name] = Stamp::of_any(file).value_or(Stamp{});
  }
  return given;
}

void ShippedCopies::check(const std::vector<runtime::ScratchEntry>& entries,
                          const Baseline& baseline) const {
  std::set<std::string_view> intact;
  for (const runtime::ScratchEntry& entry : entries) {
    if (entry.link.empty() && is_as_given(entry, baseline)) intact.insert(entry.path.native());
  }
  for (const std::string& name : names_) {
    if (!intact.contains(name)) std::ignore = original(as_shipped(name));
  }
}

void ShippedCopies::check_shared() const {
  for (const auto& [name, size] : large_sizes_) {
    if (runtime::store::is_intact(original(as_shipped(name)), size)) continue;
    const OutputFile mark(no_sharing_mark_, OutputFile::Keep::contents);
    throw NodeFault("a trial has changed the node's shared copy of " + as_shipped(name) +
                    ". Trials on this node now get copies of their own.");
  }
}

fs::path ShippedCopies::remove_the_rest(const fs::path& nest, const fs::path& top,
                                        const Baseline& baseline) const {
  fs::path unreadable;
  open_up(nest / top);
  remove_the_rest(nest, top / "", baseline, unreadable);
  return unreadable;
}

void ShippedCopies::remove_the_rest(const fs::path& nest, const std::string& prefix,
                                    const Baseline& baseline, fs::path& unreadable) const {
  for (const fs::path& entry : std::vector<fs::path>(fs::directory_iterator(nest / prefix), {})) {
    const std::string name = prefix + entry.filename().native();
    if (folders_.contains(name) && fs::is_directory(open_up(entry))) {
      remove_the_rest(nest, name + '/', baseline, unreadable);
    } else if (!names_.contains(name) || baseline.given.at(name) != Stamp::of(entry)) {
      if (unreadable.empty())
        unreadable = unreadable_in(entry).lexically_relative(nest / work_in_nest);
      remove_tree(entry);
    }
  }
}

fs::path unreadable_in(const fs::path& path) {
  const fs::file_status status = fs::symlink_status(path);
  if (!fs::is_directory(status) && !fs::is_regular_file(status)) return {};
  if (!fs::exists(open_up(path))) return path;
  if (!fs::is_directory(status)) return {};
  for (const fs::path& entry : fs::directory_iterator(path)) {
    if (fs::path found = unreadable_in(entry); !found.empty()) return found;
  }
  return {};
}

}  // namespace tuned::tune::detail
