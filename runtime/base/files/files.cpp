#include "runtime/base/files/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <vector>

#include "runtime/base/files/file_io.hpp"

namespace tuned {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t write_size_bytes = std::size_t{64} << 10U;

fs::path partial_name(const fs::path& path) {
  return path.parent_path() / (std::string(partial_prefix) + path.filename().native());
}

net::Fd open_to_write(const fs::path& path, int flags, bool executable) {
  return net::Fd(::open(path.c_str(), flags | O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK,
                        executable ? 0777 : 0666));
}

/// Replaces a hard-linked file with a copy of its own.
void unshare(const fs::path& path) {
  const fs::path copy = partial_name(path);
  copy_regular_file(path, copy);
  fs::rename(copy, path);
}

}  // namespace

OutputFile::OutputFile(fs::path path, Keep keep, bool executable) : path_(std::move(path)) {
  const int append = keep == Keep::contents ? O_APPEND : 0;
  fd_ = open_to_write(path_, append | O_CREAT | O_EXCL, executable);
  if (struct stat old{}; !fd_ && errno == EEXIST) {
    const bool keeps = append != 0 && ::lstat(path_.c_str(), &old) == 0 && S_ISREG(old.st_mode);
    if (!keeps) remove_tree(path_);
    if (keeps && old.st_nlink > 1) unshare(path_);
    fd_ = open_to_write(path_, keeps ? append : append | O_CREAT | O_EXCL, executable);
  }
  if (!fd_) throw FileError(errno, "cannot write ", path_);
}

void OutputFile::write(std::string_view bytes) {
  if (!write_all(fd_.get(), bytes)) throw FileError(errno, "cannot write ", path_);
}

Replacement::Replacement(fs::path path)
    : path_(std::move(path)),
      partial_(partial_name(path_)),
      file_(partial_, OutputFile::Keep::nothing) {}

void Replacement::write(std::string_view bytes) {
  unwritten_ += bytes;
  if (unwritten_.size() >= write_size_bytes) {
    file_.write(unwritten_);
    unwritten_.clear();
  }
}

void Replacement::finish() {
  file_.write(unwritten_);
  fs::rename(partial_, path_);
}

void copy_contents(int source, OutputFile& target, const std::stop_token& stop) {
  const auto write = [&](std::string_view chunk) {
    throw_if_stopped(stop);
    target.write(chunk);
  };
  if (is_sparse(status_of(source))) return copy_sparse(source, target.fd(), write);
  copy_dense(source, target.fd(), write);
}

void copy_regular_file(const fs::path& source, const fs::path& target,
                       const std::stop_token& stop) {
  const net::Fd from(::open(source.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW));
  struct stat status {};
  if (!from || ::fstat(from.get(), &status) != 0) throw FileError(errno, "cannot read ", source);
  OutputFile to(target, OutputFile::Keep::nothing);
  copy_contents(from.get(), to, stop);
  // Failures are ignored: not every file system has modes and times.
  ::fchmod(to.fd(), status.st_mode & ACCESSPERMS);
  ::futimens(to.fd(), std::array{status.st_atim, status.st_mtim}.data());
}

void copy_tree(const fs::path& source, const fs::path& target) {
  const fs::file_status status = fs::symlink_status(source);
  if (fs::is_symlink(status)) return fs::copy_symlink(source, target);
  if (fs::is_regular_file(status)) return copy_regular_file(source, target);
  if (fs::is_other(status)) return;
  make_real_folder(target);
  for (const fs::path& entry : fs::directory_iterator(source)) {
    copy_tree(entry, target / entry.filename());
  }
}

void link_tree(const fs::path& source, const fs::path& target, bool (*may_link)(const fs::path&),
               const std::stop_token& stop) {
  make_real_folder(target);
  for (const fs::directory_entry& entry : fs::directory_iterator(source)) {
    const fs::path inner = target / entry.path().filename();
    const fs::file_status status = entry.symlink_status();
    if (fs::is_directory(status)) link_tree(entry.path(), inner, may_link, stop);
    if (!fs::is_regular_file(status)) continue;
    const bool links = may_link == nullptr || may_link(entry.path());
    if (!links || ::link(entry.path().c_str(), inner.c_str()) != 0) {
      copy_regular_file(entry.path(), inner, stop);
    }
  }
}

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
         folder.end();
}

void make_real_folder(const fs::path& folder) {
  const fs::file_status status = fs::symlink_status(folder);
  if (fs::is_directory(status)) return;
  if (fs::exists(status)) fs::remove(folder);
  fs::create_directory(folder);
}

fs::path make_way(const fs::path& root, const fs::path& name) {
  fs::path path = root;
  for (const fs::path& step : name.parent_path()) make_real_folder(path /= step);
  path /= name.filename();
  if (fs::is_directory(fs::symlink_status(path))) remove_tree(path);
  return path;
}

void set_written(const fs::path& file, std::int64_t written_ns) {
  const std::chrono::nanoseconds written(written_ns);
  const auto whole = std::chrono::floor<std::chrono::seconds>(written);  // It may be before 1970.
  const timespec time{whole.count(), (written - whole).count()};
  ::utimensat(AT_FDCWD, file.c_str(), std::array{time, time}.data(), AT_SYMLINK_NOFOLLOW);
}

std::string read_whole(const fs::path& path) {
  return read_part(fs::canonical(path), 0, fs::file_size(path));
}

std::string read_part(const fs::path& path, std::uint64_t offset, std::size_t max_bytes) {
  // Without O_NONBLOCK, a pipe under this name would never open.
  const net::Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW));
  if (!fd && errno == ENOENT) return {};
  struct stat status {};
  if (!fd || ::fstat(fd.get(), &status) != 0) throw FileError(errno, "cannot read ", path);
  const auto size = static_cast<std::uint64_t>(status.st_size);
  if (size <= offset) return {};
  std::string bytes(std::min<std::uint64_t>(size - offset, max_bytes), '\0');
  const ssize_t got = ::pread(fd.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
  if (got < 0) throw FileError(errno, "cannot read ", path);
  bytes.resize(static_cast<std::size_t>(got));
  return bytes;
}

bool is_own(const fs::path& path) {
  struct stat status {};
  return ::lstat(path.c_str(), &status) == 0 && status.st_uid == ::geteuid();
}

// The kernel refuses a read lease on a file that is open for writing.
bool is_being_written(const fs::path& file) {
  const net::Fd fd(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  if (!fd) return false;
  ::fcntl(fd.get(), F_SETSIG, SIGURG);  // A writer would break the lease with SIGIO, which kills.
  return ::fcntl(fd.get(), F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
}

fs::file_status open_up(const fs::path& path) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0) return {};
  const bool is_folder = S_ISDIR(status.st_mode);
  if (!is_folder && !S_ISREG(status.st_mode)) return {};
  const mode_t mode = status.st_mode & ACCESSPERMS;
  const mode_t needed = is_folder ? S_IRWXU : S_IRUSR;
  if (status.st_uid != ::geteuid()) {
    if (::faccessat(AT_FDCWD, path.c_str(), is_folder ? R_OK | X_OK : R_OK, AT_EACCESS) != 0) {
      return {};
    }
  } else if ((mode & needed) != needed) {
    ::chmod(path.c_str(), mode | needed);
  }
  return fs::file_status(is_folder ? fs::file_type::directory : fs::file_type::regular,
                         static_cast<fs::perms>(mode));
}

void remove_partial_files(const fs::path& folder) {
  for (const fs::path& entry : std::vector<fs::path>(fs::directory_iterator(folder), {})) {
    if (entry.filename().native().starts_with(partial_prefix)) remove_tree(entry);
  }
}

void remove_tree(const fs::path& path) {
  if (!try_remove_tree(path)) throw FileError(errno, "cannot remove ", path);
}

}  // namespace tuned
