#include "runtime/extension/shipped_files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <mutex>
#include <span>
#include <tuned/error.hpp>
#include <unordered_map>

#include "runtime/base/files/file_io.hpp"
#include "runtime/base/text.hpp"
#include "runtime/extension/environment.hpp"
#include "runtime/proto/amounts.hpp"
#include "runtime/store/client/store_client.hpp"
#include "runtime/store/files/steady_file.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;

constexpr double default_shipped_gib = 8;
constexpr std::size_t files_named = 3;
constexpr std::size_t files_open_at_once = 64;

Error unreadable(const fs::path& path, const std::error_code& code) {
  const bool missing = code == std::errc::no_such_file_or_directory;
  return {missing ? ErrorCode::not_found : ErrorCode::invalid_argument,
          fmt::format("Env::files: cannot read {}: {}.", path.string(), code.message())};
}

std::uint64_t max_shipped_bytes() {
  const char* setting = std::getenv(shipped_limit_variable);
  const std::string_view text = setting != nullptr ? setting : "";
  double gib = default_shipped_gib;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), gib);
  const bool is_in_range = gib > 0 && gib <= 1e6;  // Not for NaN.
  if (!text.empty() && (error != std::errc() || end != text.end() || !is_in_range)) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("{} must be a number above 0 and up to 1000000, such as 20 or 0.5.",
                            shipped_limit_variable));
  }
  return static_cast<std::uint64_t>(std::ldexp(gib, 30));
}

/// The files that this process has shipped, each with its latest size.
class Tally {
 public:
  /// Throws, and counts none of them, where they take it past the limit.
  void add(const std::vector<ShippedFile>& files) {
    const std::uint64_t limit = max_shipped_bytes();
    const std::lock_guard lock(mutex_);
    Sizes added;
    for (const ShippedFile& file : files)
      added[fs::absolute(file.source).lexically_normal()] = file.size;
    if (total_with(added) > limit) forget_removed();
    if (total_with(added) > limit) throw refusal(added, limit);
    total_ = total_with(added);
    for (const auto& [path, size] : added) sizes_[path] = size;
  }

 private:
  using Sizes = std::unordered_map<std::string, std::uint64_t>;

  [[nodiscard]] std::uint64_t total_with(const Sizes& added) const {
    std::uint64_t total = total_;
    for (const auto& [path, size] : added) {
      const auto known = sizes_.find(path);
      total += size - (known != sizes_.end() ? known->second : 0);
    }
    return total;
  }

  void forget_removed() {
    std::erase_if(sizes_, [this](const auto& file) {
      if (::access(file.first.c_str(), F_OK) == 0) return false;
      total_ -= file.second;
      return true;
    });
  }

  [[nodiscard]] TooMuchToShip refusal(Sizes all, std::uint64_t limit) const {
    std::string message =
        fmt::format("{}, and the limit is {}. Leave files out, or raise {}. The largest:",
                    describe_bytes(total_with(all)), describe_bytes(limit), shipped_limit_variable);
    all.insert(sizes_.begin(), sizes_.end());
    std::vector<std::pair<std::string, std::uint64_t>> largest(std::min(all.size(), files_named));
    std::partial_sort_copy(all.begin(), all.end(), largest.begin(), largest.end(),
                           [](const auto& a, const auto& b) { return a.second > b.second; });
    for (const auto& [path, size] : largest) {
      message += fmt::format("\n  {} ({})", path, describe_bytes(size));
    }
    return TooMuchToShip(message);
  }

  std::mutex mutex_;
  Sizes sizes_;
  std::uint64_t total_ = 0;
};

using FilesByName = std::map<fs::path, ShippedFile>;

void add_tree(FilesByName& files, const fs::path& source, const fs::path& name, bool may_vanish) {
  struct stat status {};
  if (::stat(source.c_str(), &status) != 0) {
    const int error = errno;
    // A link that leads nowhere has not vanished.
    if (error == ENOENT && may_vanish && !fs::is_symlink(source)) return;
    throw unreadable(source, {error, std::generic_category()});
  }
  if (S_ISREG(status.st_mode)) {
    files[name] = {.source = source,
                   .name = name,
                   .size = static_cast<std::uint64_t>(status.st_size),
                   .executable = (status.st_mode & S_IXUSR) != 0,
                   .version = version_of(status),
                   .may_vanish = may_vanish};
  }
  if (!S_ISDIR(status.st_mode)) return;
  std::error_code error;
  for (fs::directory_iterator entry(source, error), end; !error && entry != end;
       entry.increment(error)) {
    add_tree(files, entry->path(), name / entry->path().filename(), true);
  }
  if (error && !(may_vanish && error == std::errc::no_such_file_or_directory))
    throw unreadable(source, error);
  if (!error && !name.empty() && fs::is_empty(source, error)) {
    files.try_emplace(name, ShippedFile{.source = source, .name = name, .is_empty_folder = true});
  }
}

std::int64_t written_ns_of(int fd) {
  constexpr std::int64_t max_s = 9'000'000'000;  // More would overflow.
  const timespec time = status_of(fd).st_mtim;
  return std::clamp<std::int64_t>(time.tv_sec, -max_s, max_s) * 1'000'000'000 + time.tv_nsec;
}

/// Offers the files until none of them has changed while it was being read.
void ship_some(std::span<const ShippedFile> files, StoreClient& store, const std::string& scope,
               proto::Launch& launch) {
  std::vector<SteadyFile> contents;
  std::vector<OpenFile> batch;
  for (const ShippedFile& source : files) {
    if (source.is_empty_folder) {
      launch.add_empty_folders(source.name.native());
      continue;
    }
    net::Fd fd(::open(source.source.c_str(), O_RDONLY | O_CLOEXEC));
    if (!fd && errno == ENOENT && source.may_vanish) continue;
    if (!fd) throw unreadable(source.source, {errno, std::generic_category()});
    proto::File& file = batch.emplace_back().file;
    file.set_written_ns(written_ns_of(fd.get()));
    contents.emplace_back(std::move(fd), source.source);
    file.set_name(source.name);
    file.set_executable(source.executable);
  }
  const auto settle = [&contents] {
    return std::ranges::count_if(contents,
                                 [](SteadyFile& file) { return file.copy_if_changed(); }) > 0;
  };
  for (bool is_due = !batch.empty(); is_due;) {
    for (std::size_t at = 0; at < batch.size(); ++at) {
      batch[at].file.set_hash(contents[at].hash());
      batch[at].file.set_size(contents[at].size());
      batch[at].fd = contents[at].fd();
    }
    try {
      store.offer(batch, scope);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_argument || !settle()) throw;
      continue;
    }
    is_due = settle();
  }
  for (OpenFile& shipped : batch) *launch.add_files() = std::move(shipped.file);
}

}  // namespace

fs::path shipped_name(const fs::path& path) {
  const fs::path whole = fs::absolute(path).lexically_normal();
  return whole.has_filename() ? whole.filename() : whole.parent_path().filename();
}

std::vector<ShippedFile> list_shipped_files(const NamedPaths& found, const NamedPaths& named) {
  if (found.empty() && named.empty()) return {};
  FilesByName by_name;
  for (const auto& [path, name] : found) add_tree(by_name, path, name, true);
  for (const auto& [path, name] : named) add_tree(by_name, path, name, false);
  std::vector<ShippedFile> files;
  files.reserve(by_name.size());
  for (auto& [name, file] : by_name) files.push_back(std::move(file));
  static auto* const tally = new Tally();  // Other threads may use it during exit.
  tally->add(files);
  return files;
}

void ship(const std::vector<ShippedFile>& files, StoreClient& store, const std::string& scope,
          proto::Launch& launch) {
  for (std::size_t done = 0; done < files.size(); done += files_open_at_once) {
    ship_some(std::span(files).subspan(done, std::min(files_open_at_once, files.size() - done)),
              store, scope, launch);
  }
}

}  // namespace tuned::runtime
