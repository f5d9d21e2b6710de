// Preloaded, it makes calls to the system fail as these variables say:
//   FAIL_LOCKS    All file locks, as on a file system without them.
//   FAIL_QUOTA    Each posix_fallocate(), as over a quota, while the file of this name exists.
//   FAIL_SYNCS    Each sync of a write-ahead log, while the file of this name exists.
//   FAIL_THREADS  Each start of a thread in a process that has so many.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdlib>
#include <filesystem>
#include <string>

namespace {

template <class Function>
Function* real(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

int fail(int number) {
  errno = number;
  return -1;
}

int control(int fd, int command, void* argument) {
  const bool is_lock = command == F_GETLK || command == F_SETLK || command == F_SETLKW ||
                       command == F_OFD_GETLK || command == F_OFD_SETLK || command == F_OFD_SETLKW;
  if (is_lock && std::getenv("FAIL_LOCKS") != nullptr) return fail(ENOLCK);
  return real<int(int, int, ...)>("fcntl64")(fd, command, argument);
}

int sync_file(const char* name, int fd) {
  const char* const trigger = std::getenv("FAIL_SYNCS");
  std::error_code ignored;
  const std::string file =
      std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(fd), ignored);
  if (trigger != nullptr && ::access(trigger, F_OK) == 0 && file.ends_with("-wal"))
    return fail(EIO);
  return real<int(int)>(name)(fd);
}

}  // namespace

// NOLINTBEGIN(cert-dcl50-cpp, readability-inconsistent-declaration-parameter-name): as in libc.
extern "C" {

int flock(int fd, int operation) noexcept {
  if (std::getenv("FAIL_LOCKS") != nullptr) return fail(ENOLCK);
  return real<int(int, int)>("flock")(fd, operation);
}

int fcntl64(int fd, int command, ...) {
  va_list rest;
  va_start(rest, command);
  void* const argument = va_arg(rest, void*);
  va_end(rest);
  return control(fd, command, argument);
}

int fcntl(int fd, int command, ...) __attribute__((alias("fcntl64")));

int posix_fallocate(int fd, off_t offset, off_t size) {
  const char* const trigger = std::getenv("FAIL_QUOTA");
  if (trigger != nullptr && ::access(trigger, F_OK) == 0) return EDQUOT;
  return real<int(int, off_t, off_t)>("posix_fallocate")(fd, offset, size);
}

int fsync(int fd) { return sync_file("fsync", fd); }
int fdatasync(int fd) { return sync_file("fdatasync", fd); }

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*work)(void*),
                   void* argument) noexcept {
  const char* const limit = std::getenv("FAIL_THREADS");
  struct stat tasks {};  // Each thread adds a link to the folder's two.
  if (limit != nullptr && ::stat("/proc/self/task", &tasks) == 0 &&
      tasks.st_nlink - 2 >= std::stoul(limit)) {
    return EAGAIN;
  }
  return real<decltype(pthread_create)>("pthread_create")(thread, attributes, work, argument);
}
}
// NOLINTEND(cert-dcl50-cpp, readability-inconsistent-declaration-parameter-name)
