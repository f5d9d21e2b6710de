#include "runtime/base/files/file_io.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "net/keys.hpp"

namespace tuned {
namespace {

constexpr int size_seals = F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL;
constexpr int seal_future_write = 0x10;  // F_SEAL_FUTURE_WRITE, which older headers lack.
constexpr std::uint64_t copy_step_bytes = 16 * chunk_bytes;
constexpr std::array<char, 4096> zeros{};

/// How many bytes at the start lie in blocks that are all zeros, or in blocks that are not.
std::size_t run_of(std::string_view bytes, bool of_zeros) {
  std::size_t size = 0;
  while (size < bytes.size()) {
    const std::string_view block = bytes.substr(size, zeros.size());
    if ((block == std::string_view(zeros.data(), zeros.size())) != of_zeros) break;
    size += block.size();
  }
  return size;
}

void add_hole(int target, std::uint64_t size) {
  if (size == 0) return;
  const off_t end = lseek(target, static_cast<off_t>(size), SEEK_CUR);
  if (end < 0 || ftruncate(target, end) != 0) fail(errno, "cannot write a sparse file");
}

}  // namespace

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

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    bytes.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  }
  return true;
}

void copy_dense(int source, int target, const TakeChunk& write) {
  const std::uint64_t end = size_of(source);
  off_t offset = 0;
  while (static_cast<std::uint64_t>(offset) < end) {
    write({});
    const std::size_t step = std::min(copy_step_bytes, end - static_cast<std::uint64_t>(offset));
    // The first can share blocks, and the second works between file systems.
    if (copy_file_range(source, &offset, target, nullptr, step, 0) <= 0 &&
        sendfile(target, source, &offset, step) <= 0) {
      // Plain reads and writes either work, or tell what is wrong.
      return read_chunks(source, static_cast<std::uint64_t>(offset), write);
    }
  }
}

bool is_sparse(const struct stat& status) { return status.st_blocks * S_BLKSIZE < status.st_size; }

void write_sparse(int target, std::string_view bytes, const TakeChunk& write) {
  while (!bytes.empty()) {
    const std::size_t data = run_of(bytes, false);
    write(bytes.substr(0, data));
    const std::size_t hole = run_of(bytes.substr(data), true);
    add_hole(target, hole);
    bytes.remove_prefix(data + hole);
  }
}

void copy_sparse(int source, int target, const TakeChunk& write) {
  const std::uint64_t end = size_of(source);
  std::string buffer;
  for (std::uint64_t offset = 0; offset < end; offset += buffer.size()) {
    const off_t found = lseek(source, static_cast<off_t>(offset), SEEK_DATA);
    // ENXIO says that only a hole is left. After any other error, all is read.
    const std::uint64_t fallback = found < 0 && errno == ENXIO ? end : offset;
    const std::uint64_t data =
        found < 0 ? fallback : std::min(static_cast<std::uint64_t>(found), end);
    add_hole(target, data - offset);
    offset = data;
    buffer.resize(std::min<std::uint64_t>(chunk_bytes, end - offset));
    buffer.resize(read_at(source, offset, buffer.data(), buffer.size()));
    if (buffer.empty()) return;
    write_sparse(target, buffer, write);
  }
}

MemoryFile::MemoryFile() : fd_(memfd_create("tuned-object", MFD_CLOEXEC | MFD_ALLOW_SEALING)) {
  if (const int error = errno; !fd_) fail(error, "cannot make shared memory for an object");
}

void MemoryFile::write(std::string_view bytes) {
  if (write_all(fd_.get(), bytes)) return;
  const int error = errno;
  fail(error == ENOSPC ? ENOMEM : error, "cannot write an object to shared memory");
}

net::Fd MemoryFile::seal() {
  if (fcntl(fd_.get(), F_ADD_SEALS, size_seals | F_SEAL_WRITE) != 0)
    fail(errno, "cannot seal an object");
  return std::move(fd_);
}

net::Fd MemoryFile::seal_beside_mappings() {
  if (fcntl(fd_.get(), F_ADD_SEALS, size_seals | seal_future_write) != 0) return {};
  return std::move(fd_);
}

bool MemoryFile::is_sealed(int fd) {
  const int seals = fcntl(fd, F_GET_SEALS);
  return seals >= 0 && (seals & size_seals) == size_seals &&
         (seals & (F_SEAL_WRITE | seal_future_write)) != 0;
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
  if (write_all(fd_.get(), bytes)) return;
  const int error = errno;
  fail(error, "cannot write in " + path_.parent_path().string());
}

void TemporaryFile::copy(int source, const std::stop_token& stop) {
  copy_dense(source, fd_.get(), [&](std::string_view chunk) {
    throw_if_stopped(stop, node_is_stopping);
    write(chunk);
  });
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

}  // namespace tuned
