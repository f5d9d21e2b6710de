#include "runtime/code/hash_cache.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <exception>

#include "net/thread.hpp"
#include "runtime/base/files/file_io.hpp"
#include "runtime/base/files/hash.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;

// A line of the cache is a key, a hash, and a digest of both, by which a damaged line is ignored.
constexpr std::size_t digest_digits = 64;
constexpr std::size_t cache_line_bytes = 3 * digest_digits + 1;
constexpr std::size_t max_cache_lines = 256;
/// A file's time has coarse steps, so it need not show a second change within so many seconds.
constexpr std::time_t longest_time_step_s = 2;

std::string cache_line(const std::string& key, const std::string& hash) {
  return key + hash + hash_bytes(key + hash) + '\n';
}

/// Changes when the file does. Empty where that is not certain.
std::string cache_key(const FileToHash& file, std::time_t now) {
  const struct stat status = status_of(file.fd);
  if (file.build_id.empty() || status.st_ctim.tv_sec + longest_time_step_s >= now) return {};
  return hash_bytes(fmt::format("{} {} {} {}.{} {}.{} ", status.st_dev, status.st_ino,
                                status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                                status.st_ctim.tv_sec, status.st_ctim.tv_nsec)
                        .append(file.build_id));
}

bool is_own_alone(const struct stat& status) {
  return status.st_uid == ::geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

/// Its lines, the most recently used first.
std::vector<std::string> read_cache(const fs::path& cache) try {
  const net::Fd file(::open(cache.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file || !is_own_alone(status_of(file.get()))) return {};
  std::string text(max_cache_lines * cache_line_bytes, '\0');
  text.resize(read_at(file.get(), 0, text.data(), text.size()));
  std::vector<std::string> lines;
  for (std::size_t at = 0; at + cache_line_bytes <= text.size(); at += cache_line_bytes) {
    lines.push_back(text.substr(at, cache_line_bytes));
  }
  return lines;
} catch (const std::exception&) {
  return {};
}

/// Removes the line of `key`, and returns its hash, or nothing.
std::string take_cached(std::vector<std::string>& lines, const std::string& key) {
  const auto found =
      std::ranges::find_if(lines, [&](const std::string& line) { return line.starts_with(key); });
  if (key.empty() || found == lines.end()) return {};
  std::string hash = found->substr(digest_digits, digest_digits);
  if (*found != cache_line(key, hash)) hash.clear();
  lines.erase(found);
  return hash;
}

/// Of two programs that write at once, one's lines are lost.
void write_cache(const fs::path& cache, std::span<const std::string> lines) try {
  std::string text;
  for (const std::string& line : lines.first(std::min(lines.size(), max_cache_lines))) text += line;
  TemporaryFile file(cache.parent_path());
  file.write(text);
  file.move_to(AT_FDCWD, cache);
} catch (const std::exception&) {
  return;  // The next run hashes again.
}

}  // namespace

fs::path own_hash_cache() {
  const auto variable = [](const char* name) {
    const char* const value = std::getenv(name);
    return fs::path(value != nullptr ? value : "");
  };
  fs::path folder = variable("XDG_CACHE_HOME");
  if (!folder.is_absolute()) folder = variable("HOME") / ".cache";
  struct stat status {};
  // Under sudo, HOME may be another user's.
  const bool is_usable =
      folder.is_absolute() && ::stat(folder.c_str(), &status) == 0 && status.st_uid == ::geteuid();
  return is_usable ? folder / "tuned-cluster" / "hashes" : fs::path();
}

std::vector<std::string> hash_code_files(std::span<const FileToHash> files, const fs::path& cache,
                                         std::chrono::system_clock::time_point now) {
  const std::time_t now_s = std::chrono::system_clock::to_time_t(now);
  std::vector<std::string> others = read_cache(cache);
  std::vector<std::string> keys;
  std::vector<std::string> hashes;
  std::vector<std::size_t> due;
  for (const FileToHash& file : files) {
    keys.push_back(cache.empty() ? "" : cache_key(file, now_s));
    hashes.push_back(take_cached(others, keys.back()));
    if (hashes.back().empty()) due.push_back(hashes.size() - 1);
  }
  net::side_by_side(due.size(), [&](std::size_t turn) {
    const std::size_t index = due[turn];
    hashes[index] = hash_file(files[index].fd);
    if (keys[index] != cache_key(files[index], now_s)) keys[index].clear();
  });
  if (std::ranges::all_of(due, [&](std::size_t index) { return keys[index].empty(); })) {
    return hashes;
  }
  std::vector<std::string> lines;
  for (std::size_t index = 0; index < files.size(); ++index) {
    if (!keys[index].empty()) lines.push_back(cache_line(keys[index], hashes[index]));
  }
  lines.insert(lines.end(), others.begin(), others.end());
  write_cache(cache, lines);
  return hashes;
}

}  // namespace tuned::runtime
