#include "runtime/code/loaded_object.hpp"

#include <dlfcn.h>
#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <map>
#include <sstream>
#include <tuned/error.hpp>

#include "net/system_limits.hpp"
#include "runtime/code/host_libraries.hpp"
#include "runtime/process/entry/entry.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;

constexpr const char* own_executable = "/proc/self/exe";

net::Fd duplicate(int fd) { return net::Fd(::fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)); }

/// Descriptors by path. They are never closed, since the program may have reused their numbers.
std::map<std::string, int>& files_at_load() {
  static auto* const files = new std::map<std::string, int>;
  return *files;
}

// Opens the program's own libraries at start, so that they stay readable after a rebuild.
[[gnu::constructor]] void open_private_libraries() {
  if (worker_control_fd() >= 0) return;
  for (const LoadedObject& object : loaded_objects()) {
    if (object.path.empty() || is_system_path(object.path) || is_host_library(object.name()))
      continue;
    files_at_load().emplace(object.path, open_to_keep(object.path).release());
  }
}

std::string_view memory_of(const LoadedObject& object, const Segment& segment) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
  return {reinterpret_cast<const char*>(object.base + segment.p_vaddr), segment.p_filesz};
}

bool holds_build_id(std::string_view notes) {
  const std::uint32_t type = NT_GNU_BUILD_ID;
  std::string marker(sizeof type, '\0');
  std::memcpy(marker.data(), &type, sizeof type);
  return notes.find(marker + ELF_NOTE_GNU) != std::string_view::npos;
}

/// Whether `fd` is the file of `object`: by its build id, or else by its read-only bytes.
bool is_running(const net::Fd& fd, const LoadedObject& object) try {
  const ElfFile file(fd.get());
  const auto equal = [&](const Segment& segment) {
    return file.read(segment.p_offset, segment.p_filesz) == memory_of(object, segment);
  };
  for (const Segment& segment : object.segments) {
    if (segment.p_type == PT_NOTE && holds_build_id(memory_of(object, segment)))
      return equal(segment);
  }
  return std::ranges::all_of(object.segments, [&](const Segment& segment) {
    return segment.p_type != PT_LOAD || (segment.p_flags & (PF_R | PF_W)) != PF_R || equal(segment);
  });
} catch (const Error&) {
  return false;
}

/// The object's path in /proc/self/maps, which is right even after a rename or a chdir().
std::string mapped_path(const LoadedObject& object) {
  const auto first = std::ranges::find(object.segments, ElfW(Word){PT_LOAD}, &Segment::p_type);
  const std::uintptr_t address = object.base + first->p_vaddr;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    std::uintptr_t start = 0;
    std::uintptr_t end = 0;
    char dash = 0;
    std::istringstream(line) >> std::hex >> start >> dash >> end;
    const auto slash = line.find('/');
    if (slash != std::string::npos && start <= address && address < end) return line.substr(slash);
  }
  return {};
}

}  // namespace

std::string LoadedObject::name() const {
  if (!path.empty()) return path.substr(path.rfind('/') + 1);
  constexpr std::string_view suffix = " (deleted)";
  std::error_code error;
  std::string file = fs::read_symlink(own_executable, error).filename();
  if (file.ends_with(suffix)) file.resize(file.size() - suffix.size());
  return file.empty() ? "program" : file;
}

bool LoadedObject::has_code_at(std::uintptr_t address) const {
  return std::ranges::any_of(segments, [&](const Segment& segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
           address - base - segment.p_vaddr < segment.p_memsz;
  });
}

bool LoadedObject::holds(std::uintptr_t address) const {
  return std::ranges::any_of(segments, [&](const Segment& segment) {
    return segment.p_type == PT_LOAD && address - base - segment.p_vaddr < segment.p_memsz;
  });
}

std::string_view LoadedObject::build_id_note() const {
  for (const Segment& segment : segments) {
    if (segment.p_type == PT_NOTE && holds_build_id(memory_of(*this, segment))) {
      return memory_of(*this, segment);
    }
  }
  return {};
}

std::vector<LoadedObject> loaded_objects() {
  std::vector<LoadedObject> objects;
  ::dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* list) {
        static_cast<std::vector<LoadedObject>*>(list)->push_back(
            {info->dlpi_name,
             info->dlpi_addr,
             {info->dlpi_phdr, info->dlpi_phdr + info->dlpi_phnum}});
        return 0;
      },
      &objects);
  return objects;
}

std::uint64_t unload_count() {
  std::uint64_t count = 0;
  ::dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* result) {
        *static_cast<std::uint64_t*>(result) = info->dlpi_subs;
        return 1;
      },
      &count);
  return count;
}

const LoadedObject* object_of(void* handle, const std::vector<LoadedObject>& objects) {
  link_map* map = nullptr;
  if (handle == nullptr || ::dlinfo(handle, RTLD_DI_LINKMAP, &map) != 0) return nullptr;
  const auto found = std::ranges::find_if(objects, [&](const LoadedObject& object) {
    return object.base == map->l_addr && object.path == map->l_name;
  });
  return found == objects.end() ? nullptr : &*found;
}

net::Fd open_running(const LoadedObject& object) {
  if (const auto held = files_at_load().find(object.path); held != files_at_load().end()) {
    if (net::Fd fd = duplicate(held->second); is_running(fd, object)) return fd;
  }
  net::Fd fd = open_to_keep(object.path.empty() ? own_executable : object.path);
  if (!fd && (errno == EMFILE || errno == ENFILE)) {
    throw Error(ErrorCode::limit_exceeded,
                net::system_failure(errno, "cannot open the code that workers need").what());
  }
  if (is_running(fd, object)) return fd;
  fd = open_to_keep(mapped_path(object));
  if (is_running(fd, object)) return fd;
  throw Error(ErrorCode::not_found,
              "the code that is running cannot be sent to workers: " +
                  (object.path.empty() ? object.name() : object.path) +
                  " was replaced or removed after it was loaded, or cannot be read. Start the "
                  "program again.");
}

net::Fd open_to_keep(const fs::path& file) {
  net::Fd fd(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  return fd && fd.get() <= STDERR_FILENO ? duplicate(fd.get()) : std::move(fd);
}

}  // namespace tuned::runtime
