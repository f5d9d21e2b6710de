#include "runtime/base/files/file_io.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <tuned/error.hpp>

#include "net/keys.hpp"

namespace tuned::runtime::store {
namespace {

constexpr int size_seals = F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL;
constexpr std::uint64_t copy_step_bytes = 16 * chunk_bytes;

/// Gives 0 or an errno.
int write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return errno;
    bytes.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  }
  return 0;
}

}  // namespace

void fail(int error, const std::string& what) {
  const std::string message = what + ": " + std::generic_category().message(error);
  switch (error) {
    case ENOSPC:
    case EDQUOT:
      throw Error(ErrorCode::limit_exceeded,
                  what +
                      ": the disk is full. Free some space, or give the node a state folder on a "
                      "larger disk.");
    case EMFILE:
      throw Error(ErrorCode::limit_exceeded, message + ". Raise the limit with `ulimit -n`.");
    case ENOMEM:
    case EFBIG:
      throw Error(ErrorCode::limit_exceeded, message);
    case ENOENT:
      throw Error(ErrorCode::not_found, message);
    case EACCES:
    case EPERM:
    case EROFS:
      throw Error(ErrorCode::permission_denied, message);
    case EISDIR:
    case ENOTDIR:
    case ELOOP:
    case ENAMETOOLONG:
      throw Error(ErrorCode::invalid_argument, message);
    default:
      throw Error(ErrorCode::unavailable, message);
  }
}

void throw_if_stopped(const std::stop_token& stop) {
  if (stop.stop_requested()) throw Error(ErrorCode::cancelled, "the node is stopping");
}

struct stat status_of(int fd) {
  struct stat status {};
  if (fstat(fd, &status) != 0) fail(errno, "cannot read a file");
  return status;
}

std::uint64_t size_of(int fd) { return static_cast<std::uint64_t>(status_of(fd).st_size); }

std::string path_of(int fd) { return "/proc/self/fd/" + std::to_string(fd); }

net::Fd open_to_read(const std::filesystem::path& path) {
  // Opening a FIFO would wait.
  net::Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (const int error = errno; !fd) fail(error, "cannot read " + path.string());
  return fd;
}

void make_private_folder(const std::filesystem::path& path) {
  if (mkdir(path.c_str(), S_IRWXU) == 0 || errno == EEXIST) return;
  std::error_code error;
  std::filesystem::create_directories(path.parent_path(), error);
  if (!error && (mkdir(path.c_str(), S_IRWXU) == 0 || errno == EEXIST)) return;
  const int number = error ? error.value() : errno;
  fail(number, "cannot make the folder " + path.string());
}

std::size_t read_at(int fd, std::uint64_t offset, char* into, std::size_t size) {
  std::size_t done = 0;
  while (done < size) {
    const ssize_t count = pread(fd, into + done, size - done, static_cast<off_t>(offset + done));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail(errno, "cannot read a file");
    done += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
  }
  return done;
}

void read_chunks(int fd, std::uint64_t offset, const TakeChunk& take) {
  const std::uint64_t end = size_of(fd);
  std::string buffer;
  while (offset < end) {
    buffer.resize(std::min<std::uint64_t>(chunk_bytes, end - offset));
    const std::size_t count = read_at(fd, offset, buffer.data(), buffer.size());
    if (count == 0) return;
    take({buffer.data(), count});
    offset += count;
  }
}

MemoryFile::MemoryFile() : fd_(memfd_create("tuned-object", MFD_CLOEXEC | MFD_ALLOW_SEALING)) {
  if (const int error = errno; !fd_) fail(error, "cannot make shared memory for an object");
}

void MemoryFile::write(std::string_view bytes) {
  if (const int error = write_all(fd_.get(), bytes); error != 0) {
    fail(error == ENOSPC ? ENOMEM : error, "cannot write an object to shared memory");
  }
}

net::Fd MemoryFile::seal() {
  if (fcntl(fd_.get(), F_ADD_SEALS, size_seals | F_SEAL_WRITE) != 0)
    fail(errno, "cannot seal an object");
  return std::move(fd_);
}

net::Fd MemoryFile::seal_beside_mappings() {
  if (fcntl(fd_.get(), F_ADD_SEALS, size_seals | F_SEAL_FUTURE_WRITE) != 0) return {};
  return std::move(fd_);
}

bool MemoryFile::is_sealed(int fd) {
  const int seals = fcntl(fd, F_GET_SEALS);
  return seals >= 0 && (seals & size_seals) == size_seals &&
         (seals & (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE)) != 0;
}

TemporaryFile::TemporaryFile(const std::filesystem::path& folder, mode_t mode)
    : path_(folder / net::random_id()) {
  make_private_folder(folder);
  fd_ = net::Fd(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (const int error = errno; !fd_) fail(error, "cannot write in " + folder.string());
}

TemporaryFile::~TemporaryFile() {
  if (!path_.empty()) unlink(path_.c_str());
}

void TemporaryFile::write(std::string_view bytes) {
  if (const int error = write_all(fd_.get(), bytes); error != 0) {
    fail(error, "cannot write in " + path_.parent_path().string());
  }
}

void TemporaryFile::copy(int source, const std::stop_token& stop) {
  const std::uint64_t end = size_of(source);
  off_t offset = 0;
  while (static_cast<std::uint64_t>(offset) < end) {
    throw_if_stopped(stop);
    const std::size_t step = std::min(copy_step_bytes, end - static_cast<std::uint64_t>(offset));
    // The first can share blocks, and the second works between file systems.
    if (copy_file_range(source, &offset, fd_.get(), nullptr, step, 0) <= 0 &&
        sendfile(fd_.get(), source, &offset, step) <= 0) {
      // Plain reads and writes either work, or tell what is wrong.
      read_chunks(source, static_cast<std::uint64_t>(offset), [&](std::string_view chunk) {
        throw_if_stopped(stop);
        write(chunk);
      });
      return;
    }
  }
}

void TemporaryFile::close() {
  // A network file system may report a full disk only here.
  if (fd_ && ::close(fd_.release()) != 0 && errno != EINTR) {
    const int error = errno;
    fail(error, "cannot write in " + path_.parent_path().string());
  }
}

void TemporaryFile::move_to(int folder, const std::filesystem::path& target) {
  close();
  if (renameat(AT_FDCWD, path_.c_str(), folder, target.c_str()) != 0) {
    const int error = errno;
    fail(error, "cannot write " + target.string());
  }
  path_.clear();
}

}  // namespace tuned::runtime::store
