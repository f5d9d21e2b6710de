#include "tune/trainable/surroundings.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <iostream>
#include <system_error>
#include <tuned/error.hpp>

#include "runtime/node/originals.hpp"
#include "tune/disk/files.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;

/// No file system's clock has longer ticks.
constexpr std::chrono::seconds longest_tick{2};

void flush_streams() {
  for (std::ostream* stream : {&std::cout, &std::clog, &std::cerr}) {
    if (stream->rdbuf() != nullptr) stream->rdbuf()->pubsync();  // Unlike flush(), it cannot throw.
  }
  static_cast<void>(std::fflush(stdout));
  static_cast<void>(std::fflush(stderr));
}

bool is_own(const fs::path& path) {
  struct stat status {};
  return ::lstat(path.c_str(), &status) == 0 && status.st_uid == ::geteuid();
}

/// A node that runs under another user than its worker passes on only what the worker owns.
bool can_travel(const fs::path& entry, const fs::path& checkpoint) {
  return fs::exists(open_up(entry)) &&
         (is_own(entry) || is_own(checkpoint.parent_path().parent_path()));
}

/// `open` holds the folders that are being worked on: the checkpoint first, and this call's last.
void replace_links_in(std::vector<fs::path> open) {
  const auto descend = [&open](const fs::path& folder) {
    open.push_back(folder);
    replace_links_in(open);
    open.pop_back();
  };
  const std::vector<fs::path> entries(fs::directory_iterator(open.back()), {});
  for (const fs::path& entry : entries) {
    const auto refusal = [&](const std::string& fault) {
      return Error(ErrorCode::invalid_argument,
                   "the checkpoint's " + entry.lexically_relative(open.front()).native() + fault);
    };
    const fs::file_status status = fs::symlink_status(entry);
    if (!fs::is_symlink(status)) {
      if (!fs::is_directory(status) && !fs::is_regular_file(status)) continue;
      if (!can_travel(entry, open.front())) throw refusal(" cannot be read: another user owns it.");
      if (fs::is_directory(status)) descend(entry);
      continue;
    }
    std::error_code dangles;
    const fs::path target = fs::canonical(entry, dangles);
    const auto holds = [&target](const fs::path& folder) { return is_within(folder, target); };
    if (dangles || !is_within(target, open.front()) || std::ranges::any_of(open, holds)) {
      throw refusal(" is a symbolic link to " + fs::read_symlink(entry).native() +
                    ", which is missing, lies outside the checkpoint or leads in a circle. Save "
                    "a copy instead.");
    }
    if (fs::is_directory(open_up(target))) descend(target);
    fs::remove(entry);
    fs::copy(target, entry, fs::copy_options::recursive);
  }
}

}  // namespace

Surroundings::Surroundings(const fs::path& scope_folder, const ScratchNames& names,
                           const std::optional<fs::path>& files)
    : visit_(scope_folder / names.dir(), files),
      stdout_(STDOUT_FILENO, scope_folder / names.stdout_log()),
      stderr_(STDERR_FILENO, scope_folder / names.stderr_log()) {
  // By lines, so that the log can be followed and a crash loses none of it.
  static_cast<void>(std::setvbuf(stdout, nullptr, _IOLBF, 0));
}

Surroundings::Redirection::Redirection(int stream, const fs::path& log)
    : stream_(stream), former_(::fcntl(stream, F_DUPFD_CLOEXEC, 3)) {
  flush_streams();
  const net::Fd file(::open(log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!file || ::dup2(file.get(), stream) < 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write " + log.string());
  }
}

Surroundings::Redirection::~Redirection() {
  flush_streams();
  ::dup2(former_.get(), stream_);
}

Surroundings::Visit::Visit(fs::path dir, const std::optional<fs::path>& files)
    : dir_(std::move(dir)), files_(files.value_or(dir_.parent_path())) {
  if (std::error_code error; !fs::create_directory(dir_, error)) fs::create_directories(dir_);
  if (files && fs::exists(runtime::originals_of(files_))) link_folder({});
  fs::current_path(dir_);
}

Surroundings::Visit::~Visit() {
  std::error_code ignored;  // The next trial moves to a folder of its own in any case.
  fs::current_path(files_, ignored);
  for (const Link& link : links_) {
    const fs::path file = files_ / link.name;
    if (stamp_of(file) == link.stamp) continue;
    const fs::path shown = dir_ / link.name;
    if (fs::read_symlink(shown, ignored) == file) fs::rename(file, shown, ignored);
    remove_tree(file, ignored);
  }
}

std::optional<Surroundings::Visit::Stamp> Surroundings::Visit::stamp_of(const fs::path& file) {
  std::error_code error;
  const fs::file_status status = fs::symlink_status(file, error);
  if (!fs::is_regular_file(status)) return std::nullopt;
  return Stamp{fs::file_size(file, error), fs::last_write_time(file, error), status.permissions()};
}

void Surroundings::Visit::link_folder(const fs::path& name) {
  for (const auto& entry : fs::directory_iterator(runtime::originals_of(files_) / name)) {
    const fs::path inner = name / entry.path().filename();
    if (entry.is_directory()) {
      fs::create_directory(dir_ / inner);
      link_folder(inner);
    } else {
      link_file(inner);
    }
  }
}

void Surroundings::Visit::link_file(const fs::path& name) {
  const fs::path file = files_ / name;
  if (!fs::exists(file)) {
    fs::create_directories(file.parent_path());
    fs::copy_file(runtime::originals_of(files_) / name, file);
    fs::permissions(file, fs::perms::owner_write, fs::perm_options::add);
  }
  // Otherwise a write in the tick in which the file was made would not show in its stamp.
  const auto earlier = fs::file_time_type::clock::now() - longest_tick;
  if (fs::last_write_time(file) > earlier) fs::last_write_time(file, earlier);
  fs::create_symlink(file, dir_ / name);
  links_.push_back({name, stamp_of(file)});
}

void replace_links(const fs::path& checkpoint) {
  if (fs::is_directory(open_up(checkpoint))) return replace_links_in({fs::canonical(checkpoint)});
  if (fs::is_symlink(checkpoint)) {
    throw Error(ErrorCode::invalid_argument,
                "the checkpoint's folder was replaced by a symbolic link. Save a copy instead.");
  }
}

}  // namespace tuned::tune::detail
