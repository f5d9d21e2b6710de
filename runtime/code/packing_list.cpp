#include "runtime/code/packing_list.hpp"

#include <dlfcn.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <functional>
#include <tuned/error.hpp>

#include "runtime/base/child/own_programs.hpp"
#include "runtime/code/hash_cache.hpp"
#include "runtime/code/host_libraries.hpp"
#include "runtime/code/install.hpp"
#include "runtime/code/library_folders.hpp"
#include "runtime/code/platform.hpp"
#include "runtime/process/entry/entry.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;

net::Fd must_open(const fs::path& file) {
  net::Fd fd = open_to_keep(file);
  if (fd) return fd;
  const std::string reason = std::generic_category().message(errno);
  throw Error(ErrorCode::not_found,
              "cannot read " + file.string() + ", which workers need: " + reason);
}

/// The object that the loader took for a DT_NEEDED entry, or null.
const LoadedObject* find_needed(const std::string& entry,
                                const std::vector<LoadedObject>& objects) {
  if (const auto same = std::ranges::find(objects, entry, &LoadedObject::path);
      same != objects.end()) {
    return &*same;
  }
  const std::string ending = '/' + fs::path(entry).filename().string();
  for (const LoadedObject& object : objects) {
    if (object.path.ends_with(ending)) return &object;
  }
  // It was loaded earlier under another name, which only the loader knows.
  void* handle = ::dlopen(entry.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  const LoadedObject* object = object_of(handle, objects);
  if (handle != nullptr) ::dlclose(handle);
  return object;
}

OpenFile add_running(const LoadedObject& object, HashedFiles& files) {
  return files.add(open_running(object), object.build_id_note());
}

}  // namespace

OpenFile HashedFiles::add(net::Fd fd, std::string_view build_id) {
  struct stat status {};
  ::fstat(fd.get(), &status);
  const auto changed_ns =
      std::int64_t{status.st_mtim.tv_sec} * 1'000'000'000 + status.st_mtim.tv_nsec;
  Entry& entry = entries_[{status.st_dev, status.st_ino, status.st_size, changed_ns}];
  if (!entry.fd) {
    entry = {std::move(fd), static_cast<std::uint64_t>(status.st_size), {}, std::string(build_id)};
  }
  OpenFile open{.fd = entry.fd.get()};
  open.file.set_size(entry.size);
  return open;
}

Shipment HashedFiles::with_hashes(Shipment shipment) {
  std::map<int, Entry*> by_fd;
  std::vector<Entry*> due;
  for (auto& [identity, entry] : entries_) {
    if (std::ranges::count(shipment.files, entry.fd.get(), &OpenFile::fd) == 0) continue;
    by_fd[entry.fd.get()] = &entry;
    if (entry.hash.empty()) due.push_back(&entry);
  }
  std::ranges::sort(due, std::greater(), &Entry::size);  // So that the threads end together.
  if (!due.empty()) {
    std::vector<FileToHash> files;
    files.reserve(due.size());
    for (const Entry* entry : due) files.push_back({entry->fd.get(), entry->build_id});
    std::vector<std::string> hashes = hash_code_files(files, own_hash_cache());
    for (std::size_t at = 0; at < due.size(); ++at) due[at]->hash = std::move(hashes[at]);
  }
  int index = 0;
  for (OpenFile& open : shipment.files) {
    if (const auto own = by_fd.find(open.fd); own != by_fd.end()) {
      open.file.set_hash(own->second->hash);
    }
    shipment.code.mutable_files(index++)->set_hash(open.file.hash());
  }
  return shipment;
}

PackingList PackingList::of_program(const Sources& sources) {
  PackingList list;
  if (program_has_entry()) {
    const LoadedObject& program = sources.objects.front();
    list.add(program.name(), add_running(program, sources.files), program.path);
  } else {
    const fs::path worker = own_program("worker");
    list.add("tuned-worker", sources.files.add(must_open(worker)), worker);
  }
  list.add_needed(0, sources);
  return list;
}

PackingList PackingList::of_worker(const proto::Code& code) {
  check_names(code);
  PackingList list;
  std::vector<net::Fd> fds;
  for (const proto::File& file : code.files()) {
    const fs::path path = own_code_folder() / file.name();
    net::Fd original = open_to_keep(own_code_folder() / originals_folder / file.name());
    fds.push_back(original ? std::move(original) : must_open(path));
    list.shipment_.files.push_back({file, fds.back().get()});
    list.loaded_paths_.push_back(list.loaded_paths_.empty() ? fs::path() : path);
  }
  list.shipment_.code = code;
  for (net::Fd& fd : fds) static_cast<void>(fd.release());  // They last as long as the process.
  return list;
}

std::uint32_t PackingList::include(const LoadedObject& object, const Sources& sources) {
  const auto index = static_cast<std::uint32_t>(std::ranges::find(loaded_paths_, object.path) -
                                                loaded_paths_.begin());
  if (index < loaded_paths_.size()) return index;
  if (object.path.empty()) {
    throw Error(ErrorCode::invalid_argument,
                "a function of the program " + object.name() +
                    " cannot run in a worker, because the program is not linked with "
                    "tuned::tuned. Link it so, or move the function into a shared library.");
  }
  std::string name = object.name();
  while (find_name(name) >= 0) name.insert(0, 1, '_');  // Any name will do: modules load by path.
  add(name, add_running(object, sources.files), object.path);
  shipment_.code.add_modules(index);
  add_needed(index, sources);
  return index;
}

void PackingList::add(const std::string& name, OpenFile file, const std::string& loaded_path) {
  const bool is_program = loaded_paths_.empty();
  file.file.set_name(name);
  file.file.set_executable(is_program);
  if (!is_program && is_system_path(loaded_path)) {
    file.file.set_system_path(fs::path(loaded_path).lexically_normal().string());
  }
  std::error_code unknown;
  if (const fs::path home = fs::absolute(loaded_path, unknown);
      !is_program && may_load_from_its_folder(file.fd, home)) {
    file.file.set_home(fs::weakly_canonical(home.parent_path(), unknown) / home.filename());
  }
  *shipment_.code.add_files() = file.file;
  shipment_.files.push_back(std::move(file));
  loaded_paths_.push_back(loaded_path);
}

/// Breadth first, as the loader goes.
void PackingList::add_needed(std::size_t first, const Sources& sources) {
  for (std::size_t index = first; index < shipment_.files.size(); ++index) {
    const ElfFile file(shipment_.files[index].fd);
    if (!file.search_path_edits().empty()) shipment_.code.set_has_rpath(true);
    add_needs(file, *shipment_.code.mutable_needs());
    for (const std::string& entry : file.needed()) {
      const std::string name = fs::path(entry).filename();
      const LoadedObject* object =
          is_host_library(name) ? nullptr : find_needed(entry, sources.objects);
      if (object == nullptr) continue;
      if (const int listed = find_name(name); listed < 0) {
        add(name, add_running(*object, sources.files), object->path);
      } else if (const auto& other = loaded_paths_[static_cast<std::size_t>(listed)];
                 other != object->path && entry != name) {
        throw Error(ErrorCode::invalid_argument,
                    ("the program needs two libraries of one name, " + other)
                        .append(" and " + object->path)
                        .append(", which a node cannot keep apart. Rename one of them."));
      }
    }
  }
}

int PackingList::find_name(const std::string& name) const {
  const auto& files = shipment_.code.files();
  const auto found = std::ranges::find(files, name, &proto::File::name);
  return found == files.end() ? -1 : static_cast<int>(found - files.begin());
}

}  // namespace tuned::runtime
