#include "tune/storage/claim.hpp"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <ctime>
#include <system_error>
#include <tuned/error.hpp>

#include "net/keys.hpp"
#include "tune/disk/files.hpp"
#include "tune/disk/layout.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;

/// Another run may discard a folder above ours between two steps, but not again and again.
constexpr int max_tries = 4;

std::string new_name() {
  return fmt::format("{:%Y-%m-%d_%H-%M-%S}_{}", fmt::localtime(std::time(nullptr)),
                     net::random_id().substr(0, 6));
}

/// The folder is a person's, who may have put something else there since.
bool is_storages_own(const std::string& name) {
  return name.starts_with(record_name) || name.starts_with(partial_prefix) || name == "trials" ||
         name == "trials.csv" || name == "best.json" || name == report_name;
}

/// A second kind of lock, which can be asked about. Gives its type, unchanged on a failure.
short sign_of_life(int folder, int command, short type) {
  struct flock whole {};
  whole.l_type = type;
  ::fcntl(folder, command, &whole);
  return whole.l_type;
}

[[noreturn]] void refuse(const fs::path& folder, int number) {
  const bool is_denied = number == EACCES || number == EPERM || number == EROFS;
  throw Error(is_denied ? ErrorCode::permission_denied : ErrorCode::invalid_argument,
              fmt::format("cannot keep results in {}: {}. Set storage to a folder that you can "
                          "write to.",
                          folder.native(), std::generic_category().message(number)));
}

}  // namespace

Claim::Claim(const fs::path& storage, const std::string& name) {
  try {
    fs::path root;
    for (const fs::path& part : fs::absolute(storage)) {
      if (part != "." && !part.empty()) root /= part;
    }
    do {
      dir_ = root / (name.empty() ? new_name() : name);
      is_new_ = make(dir_);
    } while (name.empty() && !is_new_);
    lock();
  } catch (...) {
    remove_parents();
    throw;
  }
}

Claim::~Claim() {
  ::flock(lock_.get(), LOCK_UN);  // Closing would not do while a forked child has a copy.
  sign_of_life(lock_.get(), F_OFD_SETLK, F_UNLCK);
}

bool Claim::is_held(const fs::path& dir) {
  const net::Fd folder(::open(dir.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return sign_of_life(folder.get(), F_OFD_GETLK, F_WRLCK) != F_UNLCK;
}

void Claim::discard() {
  std::error_code ignored;
  if (is_new_) {
    remove_tree(dir_, ignored);
  } else if (was_empty_) {
    for (fs::directory_iterator entry(dir_, ignored), end; entry != end; entry.increment(ignored)) {
      if (is_storages_own(entry->path().filename())) remove_tree(entry->path(), ignored);
    }
  }
  remove_parents();
}

bool Claim::make(const fs::path& folder) {
  for (int tries = 1; ::mkdir(folder.c_str(), 0777) != 0; ++tries) {
    if (errno == EEXIST) return false;
    if (errno != ENOENT || tries == max_tries) refuse(dir_.parent_path(), errno);
    if (make(folder.parent_path())) made_.push_back(folder.parent_path());
  }
  return true;
}

void Claim::lock() {
  const int fd = ::open(dir_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (fd < 0) refuse(dir_, errno);
  lock_ = net::Fd(fd);
  // Any other failure is a file system without locks, which is no reason not to run.
  if (::flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw Error(ErrorCode::already_exists,
                fmt::format("the experiment in {} is running. Wait for it, or choose another name.",
                            dir_.native()));
  }
  sign_of_life(fd, F_OFD_SETLK, F_RDLCK);
  if (::faccessat(fd, ".", W_OK, AT_EACCESS) != 0) refuse(dir_, errno);
  was_empty_ = fs::is_empty(dir_);
  is_new_ = is_new_ && was_empty_;  // A whole run may have come between the making and the lock.
  if (!was_empty_ && !fs::exists(dir_ / record_name)) {
    throw Error(
        ErrorCode::already_exists,
        fmt::format("{} holds files but no {}, so it is not an experiment, and is left as it "
                    "is. Choose another name or storage.",
                    dir_.native(), record_name));
  }
}

void Claim::remove_parents() const {
  std::for_each(made_.rbegin(), made_.rend(), [](const fs::path& made) { ::rmdir(made.c_str()); });
}

}  // namespace tuned::tune::detail
