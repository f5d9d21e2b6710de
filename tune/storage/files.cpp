#include "tune/storage/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t write_size_bytes = std::size_t{64} << 10U;

[[noreturn]] void fail(const char* verb, const fs::path& path) {
  const int number = errno;
  throw std::system_error(number, std::generic_category(), verb + path.native());
}

void open_up_tree(const fs::path& path) {
  if (!fs::is_directory(open_up(path))) return;
  std::error_code error;  // The removal that follows meets the same fault, and reports it.
  for (fs::directory_iterator entry(path, error), end; entry != end; entry.increment(error)) {
    open_up_tree(entry->path());
  }
}

}  // namespace

OutputFile::OutputFile(fs::path path, Keep keep, bool executable)
    : path_(std::move(path)),
      fd_(::open(path_.c_str(),
                 O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW |
                     (keep == Keep::contents ? O_APPEND : O_TRUNC),
                 executable ? 0777 : 0666)) {
  if (!fd_) fail("cannot write ", path_);
}

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(fd_.get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail("cannot write ", path_);
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

Replacement::Replacement(fs::path path)
    : path_(std::move(path)),
      partial_(path_.parent_path() / (std::string(partial_prefix) + path_.filename().native())),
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

std::string read_part(const fs::path& path, std::uint64_t offset, std::size_t max_bytes) {
  // Without O_NONBLOCK, a pipe under this name would never open.
  const net::Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW));
  if (!fd && errno == ENOENT) return {};
  struct stat status {};
  if (!fd || ::fstat(fd.get(), &status) != 0) fail("cannot read ", path);
  const auto size = static_cast<std::uint64_t>(status.st_size);
  if (size <= offset) return {};
  std::string bytes(std::min<std::uint64_t>(size - offset, max_bytes), '\0');
  const ssize_t got = ::pread(fd.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
  if (got < 0) fail("cannot read ", path);
  bytes.resize(static_cast<std::size_t>(got));
  return bytes;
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

void remove_tree(const fs::path& path) {
  std::error_code error;
  remove_tree(path, error);
  if (error) throw std::system_error(error, "cannot remove " + path.native());
}

void remove_tree(const fs::path& path, std::error_code& error) {
  fs::remove_all(path, error);
  if (!error) return;
  open_up_tree(path);
  fs::remove_all(path, error);
}

}  // namespace tuned::tune::detail
