#include "runtime/code/install.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <map>
#include <set>
#include <string_view>
#include <tuned/error.hpp>

#include "runtime/base/child/own_programs.hpp"
#include "runtime/base/files/hash.hpp"
#include "runtime/base/files/remove_tree.hpp"
#include "runtime/code/elf_file.hpp"
#include "runtime/code/host_libraries.hpp"
#include "runtime/process/entry/crash_handler.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(const char* action, const fs::path& path) {
  const std::error_code error(errno, std::generic_category());
  throw fs::filesystem_error(action, path, error);
}

/// A link to a system library goes bad when its package is upgraded or removed.
bool is_complete(const proto::Code& code, const fs::path& folder) {
  return std::ranges::all_of(code.files(), [&](const proto::File& file) {
    std::error_code missing;
    return fs::file_size(folder / file.name(), missing) == file.size() && !missing;
  });
}

/// Open to all whatever the umask, since workers may run as other users than the node. The root
/// folder keeps strangers out.
constexpr fs::perms shown = fs::perms::owner_all | fs::perms::group_read | fs::perms::group_exec |
                            fs::perms::others_read | fs::perms::others_exec;

void make_shown_folder(const fs::path& folder) {
  fs::create_directory(folder);
  fs::permissions(folder, shown);
}

void copy_as_program(const fs::path& source, const fs::path& target) {
  fs::copy_file(source, target);
  fs::permissions(target, shown);
}

/// Links or copies `source` to `target`. A hard link outlasts the cache's entry. The program is
/// never a symbolic link, since $ORIGIN is the folder of its real path.
void show(const fs::path& source, const fs::path& target, bool is_program) {
  if (!is_program && is_system_path(source)) {
    fs::create_symlink(source, target);
  } else if ((is_program && ::access(source.c_str(), X_OK) != 0) ||
             ::link(source.c_str(), target.c_str()) != 0) {
    copy_as_program(source, target);
  }
}

std::vector<ElfFile::Edit> edits_for(const fs::path& source) try {
  const net::Fd file(::open(source.c_str(), O_RDONLY | O_CLOEXEC));
  return ElfFile(file.get()).search_path_edits();
} catch (const Error&) {
  return {};  // The loader will say better what is wrong with it.
}

// Installs an edited copy. LD_PRELOAD would not do: it cannot replace a library that has no SONAME
// or is needed by its path, and it changes the order in which symbols are looked up.
void show_edited(const fs::path& source, const fs::path& target,
                 const std::vector<ElfFile::Edit>& edits) {
  const fs::path originals = target.parent_path() / originals_folder;
  make_shown_folder(originals);
  show(source, originals / target.filename(), false);
  copy_as_program(source, target);
  const net::Fd file(::open(target.c_str(), O_WRONLY | O_CLOEXEC));
  for (const auto& [offset, bytes] : edits) {
    if (::pwrite(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)) !=
        std::ssize(bytes)) {
      fail("cannot write", target);
    }
  }
}

void fill(const fs::path& folder, const proto::Code& code, const FetchFile& fetch) {
  std::map<std::string, std::string> names_by_hash;
  for (const proto::File& file : code.files()) {
    const bool is_program = names_by_hash.empty();
    const fs::path target = folder / file.name();
    if (const auto [first, is_new] = names_by_hash.emplace(file.hash(), file.name()); !is_new) {
      fs::create_symlink(first->second, target);  // One library by two names is loaded once.
      continue;
    }
    const fs::path source = fs::canonical(fetch(file));
    const auto edits = code.has_rpath() ? edits_for(source) : std::vector<ElfFile::Edit>();
    if (edits.empty()) {
      show(source, target, is_program);
    } else {
      show_edited(source, target, edits);
    }
  }
}

/// Beside the program, since a worker may be unable to reach the place where tuned is installed.
void show_backtrace_program(const fs::path& folder) {
  const fs::path source = own_program("backtrace");
  if (fs::exists(source)) show(source, folder / backtrace_program_name, true);
  // Only the release has these. The program looks for them in a folder of this name beside itself.
  const fs::path libraries = own_program(".backtrace-libraries");
  if (!fs::exists(libraries)) return;
  const fs::path copies = folder / libraries.filename();
  make_shown_folder(copies);
  for (const fs::directory_entry& library : fs::directory_iterator(libraries)) {
    show(library.path(), copies / library.path().filename(), false);
  }
}

/// A folder that no other thread or process uses, removed at the end.
class Draft {
 public:
  explicit Draft(const fs::path& root) : path_(root / ".draft-XXXXXX") {
    fs::create_directories(root);
    if (::mkdtemp(path_.data()) == nullptr) fail("cannot make a folder in", root);
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { try_remove_tree(path_); }

  [[nodiscard]] fs::path path() const { return path_; }

 private:
  std::string path_;
};

void make_folder(const fs::path& folder, const proto::Code& code, const FetchFile& fetch) {
  const Draft draft(folder.parent_path());
  const fs::path files = draft.path() / "files";
  make_shown_folder(files);
  fill(files, code, fetch);
  show_backtrace_program(files);
  if (::rename(files.c_str(), folder.c_str()) == 0) return;
  if (errno != ENOTEMPTY && errno != EEXIST) fail("cannot make", folder);
  if (is_complete(code, folder)) return;  // Another thread was faster.
  // Workers may be running from the folder, so it is repaired a file at a time.
  for (const proto::File& file : code.files())
    fs::rename(files / file.name(), folder / file.name());
}

bool is_plain(std::string_view name) {
  return !name.empty() && name.size() <= NAME_MAX && name != "." && name != ".." &&
         name != originals_folder &&
         name.find_first_of(std::string_view("/\0", 2)) == std::string_view::npos;
}

[[noreturn]] void refuse(const std::string& fault) {
  throw Error(ErrorCode::invalid_argument, "a program's list of files is malformed: " + fault);
}

}  // namespace

fs::path folder_of(const proto::Code& code, const fs::path& root) {
  return fs::absolute(root) / hash_bytes(code.SerializeAsString());
}

Program install(const proto::Code& code, Variables environment, const fs::path& root,
                const FetchFile& fetch) try {
  check_names(code);
  const fs::path folder = folder_of(code, root);
  if (!is_complete(code, folder)) make_folder(folder, code, fetch);

  // The folder's own path could hold a `:`, a `;` or a `$`, which the loader would misread.
  std::string search_path = "$ORIGIN";
  if (const auto own = environment.find("LD_LIBRARY_PATH");
      own != environment.end() && !own->second.empty()) {
    search_path += ':' + own->second;
  }
  return {.executable = folder / code.files(0).name(),
          .loader = {{"LD_LIBRARY_PATH", search_path}},
          .loader_folder = folder,
          .environment = std::move(environment)};
} catch (const fs::filesystem_error& error) {
  throw Error(ErrorCode::unavailable, "cannot install a program in " + root.string() + ": " +
                                          error.code().message() + " (" + error.path1().string() +
                                          "). Check that it can be written, and has space.");
}

void check_names(const proto::Code& code) {
  if (code.files().empty()) refuse("it is empty");
  std::set<std::string_view> names;
  for (const proto::File& file : code.files()) {
    const std::string shown = std::string("'").append(file.name(), 0, NAME_MAX) + "'";
    if (!is_plain(file.name())) refuse(shown + " is no plain file name");
    if (!names.insert(file.name()).second) refuse(shown + " is listed twice");
  }
  for (const std::uint32_t index : code.modules()) {
    if (index == 0 || index >= names.size())
      refuse("module " + std::to_string(index) + " is no library");
  }
}

const std::filesystem::path& own_code_folder() {
  static const auto* const folder = [] {
    std::error_code ignored;
    return new std::filesystem::path(
        std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path());
  }();
  return *folder;
}

}  // namespace tuned::runtime
