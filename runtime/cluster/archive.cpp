#include "runtime/cluster/archive.hpp"

#include <fmt/format.h>

#include <cstring>
#include <tuned/error.hpp>

#include "net/keys.hpp"
#include "runtime/base/child/command.hpp"
#include "runtime/base/child/own_programs.hpp"
#include "runtime/base/files/files.hpp"
#include "runtime/base/files/hash.hpp"
#include "runtime/code/elf_file.hpp"
#include "runtime/code/host_libraries.hpp"
#include "runtime/code/loaded_object.hpp"

namespace tuned::cluster {
namespace {

namespace fs = std::filesystem;

constexpr const char* running_program = "/proc/self/exe";

fs::path programs_folder() { return runtime::own_program("launcher").parent_path(); }

/// With DT_RPATH in place of DT_RUNPATH, so that its libraries' own libraries are looked for in the
/// same folder. LD_LIBRARY_PATH would do that too, but would reach users' programs.
std::string self_contained_program() {
  const net::Fd file = runtime::open_to_keep(running_program);
  const runtime::ElfFile elf(file.get());
  std::string bytes = elf.read(0, fs::file_size(running_program));
  for (const runtime::Segment& segment : elf.segments()) {
    if (segment.p_type != PT_DYNAMIC) continue;
    for (std::size_t at = 0; at < segment.p_filesz; at += sizeof(ElfW(Dyn))) {
      char* const place = &bytes.at(segment.p_offset + at);
      ElfW(Dyn) entry{};
      std::memcpy(&entry, place, sizeof entry);
      if (entry.d_tag == DT_RUNPATH) entry.d_tag = DT_RPATH;
      std::memcpy(place, &entry, sizeof entry);
    }
  }
  return bytes;
}

void lay_out(const fs::path& root) {
  const fs::path way = programs_folder().parent_path().lexically_relative(own_path().parent_path());
  const fs::path libraries = (root / "bin" / way).lexically_normal();
  if (!is_within(libraries, root)) {
    throw Error(ErrorCode::failed,
                "tuned cannot be copied, since it is not installed under one prefix with its "
                "library. Install it on each host.");
  }
  fs::create_directories(root / "bin");
  fs::create_directories(libraries);
  OutputFile(root / "bin/tuned", OutputFile::Keep::nothing, true).write(self_contained_program());
  fs::create_directory_symlink(programs_folder(), libraries / programs_folder().filename());
  for (const runtime::LoadedObject& object : runtime::loaded_objects()) {
    if (object.path.empty() || runtime::is_host_library(object.name())) continue;
    fs::create_symlink(fs::absolute(object.path), libraries / object.name());
  }
}

}  // namespace

fs::path own_path() { return fs::canonical(running_program); }

std::string archive_id() {
  constexpr std::size_t digits = 16;
  runtime::Hasher hasher;
  for (const runtime::LoadedObject& object : runtime::loaded_objects()) {
    if (!object.path.empty() && !object.name().starts_with("libtuned.")) continue;
    hasher.add(runtime::hash_file(runtime::open_running(object).get()));
  }
  return hasher.finish().substr(0, digits);
}

std::string pack_archive() {
  struct Scratch {
    ~Scratch() { try_remove_tree(path); }
    fs::path path = fs::temp_directory_path() / ("tuned-archive-" + net::random_id());
  } const scratch;
  fs::create_directory(scratch.path);
  fs::permissions(scratch.path, fs::perms::owner_all);
  lay_out(scratch.path / "files");
  const fs::path archive = scratch.path / "tuned.tar";
  const runtime::CommandResult packed =
      runtime::run_command({{"tar", "-chf", archive, "-C", scratch.path / "files", "."}});
  if (packed.fault.empty()) return read_whole(archive);
  throw Error(ErrorCode::failed, fmt::format("tar {}: {}", packed.fault, packed.errors));
}

}  // namespace tuned::cluster
