#include "runtime/store/files/system_files.hpp"

#include <fcntl.h>

#include <filesystem>

#include "runtime/base/files/file_io.hpp"
#include "runtime/base/files/hash.hpp"
#include "runtime/store/names.hpp"

namespace tuned::runtime::store {
namespace {

std::array<std::int64_t, 5> identity_of(const struct stat& status) {
  return {static_cast<std::int64_t>(status.st_dev), static_cast<std::int64_t>(status.st_ino),
          status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

struct Candidate {
  std::string path;
  struct stat status {};
};

/// Whether anyone may pass each folder above the real path `file`, and so no worker can learn of
/// what only root may see, nor put a link in its place.
bool has_public_way(const std::filesystem::path& file) {
  std::filesystem::path folder;
  for (const std::filesystem::path& step : file.parent_path()) {
    struct stat status {};
    folder /= step;
    if (stat(folder.c_str(), &status) != 0 || (status.st_mode & (S_IXOTH | S_IWOTH)) != S_IXOTH) {
      return false;
    }
  }
  return true;
}

/// What is at the file's `system_path`, if it might be identical and anyone may read it.
std::optional<Candidate> candidate_for(const proto::File& file) {
  if (!is_system_path(file.system_path())) return std::nullopt;
  std::error_code error;
  Candidate found{.path = std::filesystem::canonical(file.system_path(), error)};
  const mode_t needed = file.executable() ? S_IROTH | S_IXOTH : S_IROTH;
  if (error || !is_system_path(found.path) || stat(found.path.c_str(), &found.status) != 0 ||
      !S_ISREG(found.status.st_mode) ||
      (found.status.st_mode & (needed | S_ISUID | S_ISGID)) != needed ||
      static_cast<std::uint64_t>(found.status.st_size) != file.size() ||
      !has_public_way(found.path)) {
    return std::nullopt;
  }
  return found;
}

}  // namespace

std::optional<std::string> SystemFiles::recall(const std::string& user, const std::string& path,
                                               const Identity& identity) {
  const std::lock_guard lock(mutex_);
  for (const std::string& witness : {std::string(), user}) {
    const auto found = known_.find({witness, path});
    if (found != known_.end() && found->second.identity == identity) return found->second.hash;
  }
  return std::nullopt;
}

std::optional<std::filesystem::path> SystemFiles::find(const std::string& user,
                                                       const proto::File& file) {
  const std::optional<Candidate> own = candidate_for(file);
  if (!own) return std::nullopt;
  const auto if_identical = [&](const std::string& hash) {
    return hash == file.hash() ? std::optional<std::filesystem::path>(own->path) : std::nullopt;
  };
  if (const auto hash = recall(user, own->path, identity_of(own->status))) {
    return if_identical(*hash);
  }
  const net::Fd fd(open(own->path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) return std::nullopt;
  const Identity identity = identity_of(status_of(fd.get()));
  Hasher hasher;
  read_chunks(fd.get(), 0, [&](std::string_view chunk) {
    throw_if_stopped(stop_, node_is_stopping);
    hasher.add(chunk);
  });
  const std::string hash = hasher.finish();
  const std::lock_guard lock(mutex_);
  known_[{"", own->path}] = {identity, hash};
  return if_identical(hash);
}

bool SystemFiles::vouch(const std::string& user, const proto::File& file, int fd) {
  const std::optional<Candidate> own = candidate_for(file);
  const Identity identity = identity_of(status_of(fd));
  if (!own || identity_of(own->status) != identity) return false;
  if (const auto hash = recall(user, own->path, identity)) return *hash == file.hash();
  const std::lock_guard lock(mutex_);
  known_[{user, own->path}] = {identity, file.hash()};
  return true;
}

void SystemFiles::forget(const std::string& user) {
  const std::lock_guard lock(mutex_);
  std::erase_if(known_, [&user](const auto& entry) { return entry.first.first == user; });
}

}  // namespace tuned::runtime::store
