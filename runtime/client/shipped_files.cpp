#include "runtime/client/shipped_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <tuned/error.hpp>

#include "runtime/proto/amounts.hpp"
#include "runtime/store/hash.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t max_shipped_bytes = std::uint64_t{8} << 30U;
constexpr std::size_t files_open_at_once = 64;

Error unreadable(const fs::path& path, const std::error_code& code) {
  const bool missing = code == std::errc::no_such_file_or_directory;
  return {missing ? ErrorCode::not_found : ErrorCode::invalid_argument,
          fmt::format("Env::files: cannot read {}: {}.", path.string(), code.message())};
}

void check_size(std::vector<ShippedFile> files) {
  std::uint64_t total = 0;
  for (const ShippedFile& file : files) total += file.size;
  if (total <= max_shipped_bytes) return;
  std::ranges::sort(files, std::greater{}, &ShippedFile::size);
  files.resize(std::min<std::size_t>(files.size(), 3));
  std::string message =
      fmt::format("Env::files holds {}, and the limit is {}. The largest:", describe_bytes(total),
                  describe_bytes(max_shipped_bytes));
  for (const ShippedFile& file : files) {
    message += fmt::format("\n  {} ({})", file.source.string(), describe_bytes(file.size));
  }
  throw Error(ErrorCode::limit_exceeded, message);
}

}  // namespace

fs::path shipped_name(const fs::path& path) {
  const fs::path whole = fs::absolute(path).lexically_normal();
  return whole.has_filename() ? whole.filename() : whole.parent_path().filename();
}

std::vector<ShippedFile> list_shipped_files(const std::vector<fs::path>& paths) {
  if (paths.empty()) return {};
  std::map<fs::path, ShippedFile> by_name;
  const auto add = [&by_name](const fs::path& source, const fs::path& name) {
    struct stat status {};
    if (::stat(source.c_str(), &status) != 0) {
      throw unreadable(source, {errno, std::generic_category()});
    }
    if (!S_ISREG(status.st_mode)) return;
    by_name[name] = {
        .source = source,
        .name = name,
        .size = static_cast<std::uint64_t>(status.st_size),
        .executable = (status.st_mode & S_IXUSR) != 0,
        .version = fmt::format("{} {} {} {}.{}", status.st_dev, status.st_ino, status.st_size,
                               status.st_ctim.tv_sec, status.st_ctim.tv_nsec)};
  };
  for (const fs::path& path : paths) {
    try {
      const fs::path name = shipped_name(path);
      add(path, name);
      if (!fs::is_directory(path)) continue;
      for (const fs::directory_entry& entry : fs::recursive_directory_iterator(
               path, fs::directory_options::follow_directory_symlink)) {
        add(entry.path(), name / entry.path().lexically_relative(path));
      }
    } catch (const fs::filesystem_error& error) {
      throw unreadable(path, error.code());
    }
  }
  std::vector<ShippedFile> files;
  files.reserve(by_name.size());
  for (auto& [name, file] : by_name) files.push_back(std::move(file));
  check_size(files);
  return files;
}

std::vector<proto::File> ship(const std::vector<ShippedFile>& files, StoreClient& store) {
  std::vector<proto::File> described;
  std::vector<net::Fd> open;
  std::vector<OpenFile> batch;
  for (const ShippedFile& source : files) {
    const int fd = open.emplace_back(::open(source.source.c_str(), O_RDONLY | O_CLOEXEC)).get();
    if (fd < 0) throw unreadable(source.source, {errno, std::generic_category()});
    proto::File& file = described.emplace_back();
    file.set_name(source.name);
    file.set_hash(hash_file(fd));
    file.set_size(source.size);
    file.set_executable(source.executable);
    batch.push_back({.file = file, .fd = fd});
    if (batch.size() < files_open_at_once && described.size() < files.size()) continue;
    store.offer(batch);
    batch.clear();
    open.clear();
  }
  return described;
}

}  // namespace tuned::runtime
