#include "tune/storage/transfer/log_copy.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <system_error>
#include <utility>

#include "runtime/base/files/file_io.hpp"
#include "tune/storage/files/log_limit.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view log_was_rewritten =
    "\n[tuned: this log was rewritten on its node, and now reads as follows]\n";
/// A worker that is being ended may still write for a moment.
constexpr int max_tries_at_the_end = 8;

/// Ends a read.
struct AtTheLimit {};

}  // namespace

LogCopy::LogCopy(Scratch& scratch, std::string name, fs::path target, bool is_first,
                 std::uint64_t max_bytes)
    : scratch_(scratch),
      name_(std::move(name)),
      target_(std::move(target)),
      may_share_(is_first),
      max_bytes_(max_bytes) {}

void LogCopy::follow(const std::stop_token& stop) {
  if (may_share_ && !is_linked_) is_linked_ = scratch_.link(name_, target_);
  if (stays_linked() || append_gain(stop)) return;
  cut(stop);
  append_gain(stop);
}

bool LogCopy::finish(const std::stop_token& stop) {
  if (stays_linked()) return true;
  is_moved_ = may_share_ && scratch_.move(name_, target_, max_bytes_);
  if (is_moved_) return true;
  Scratch::Arrival arrival = Scratch::Arrival::differs;
  for (int copies = 0; !is_cut_ && arrival == Scratch::Arrival::differs; ++copies) {
    if (copies == runtime::max_copies_of_a_file) refuse_changing(target_.filename());
    const bool fits = append([&](const Scratch::Take& take) {
      // As after a shell's `> /dev/stdout`. What has arrived is then nowhere else, so it stays.
      take(copies > 0 ? log_was_rewritten : "");
      if (copies > 0) progress_.bytes = 0;
      if (copies > 0) progress_.hasher.reset();
      arrival = scratch_.fetch_rest(name_, progress_, take, stop);
    });
    if (!fits) cut(stop);
  }
  // With no hash, since the node has dropped the middle too.
  for (int tries = 0; is_cut_ && tries < max_tries_at_the_end; ++tries) {
    const std::uint64_t size = scratch_.size_of(name_, stop);
    if (size == progress_.bytes) break;
    if (size < progress_.bytes || !append_gain(stop)) cut(stop);
  }
  return arrival != Scratch::Arrival::missing;
}

void LogCopy::remove_from_node(const std::stop_token& stop) const {
  if (!is_moved_) scratch_.remove(name_, stop);
}

std::string LogCopy::tail(std::size_t max_bytes) const {
  std::error_code missing;
  const std::uint64_t size = fs::file_size(target_, missing);
  if (missing) return {};
  const std::uint64_t own = is_moved_ || is_linked_ ? size : progress_.bytes;
  const std::size_t wanted = std::min({own, size, max_bytes});
  return read_part(target_, size - wanted, wanted);
}

bool LogCopy::append(const std::function<void(const Scratch::Take&)>& read) try {
  std::optional<OutputFile> file;  // Opened only once there is something for it.
  std::uint64_t room = 0;
  read([&](std::string_view chunk) {
    if (!file) {
      may_share_ = false;
      file.emplace(target_, OutputFile::Keep::contents);
      room = max_bytes_ - std::min(max_bytes_, size_of(file->fd()));
    }
    file->write(chunk.substr(0, room));
    if (chunk.size() > room) throw AtTheLimit();
    room -= chunk.size();
  });
  return true;
} catch (const AtTheLimit&) {
  return false;
}

bool LogCopy::append_gain(const std::stop_token& stop) {
  return append([&](const Scratch::Take& take) { scratch_.follow(name_, progress_, take, stop); });
}

// The node punches holes only before the last half of the limit. This resumes later than that, so
// the copy gets none of the holes.
void LogCopy::cut(const std::stop_token& stop) {
  const std::uint64_t size = scratch_.size_of(name_, stop);
  OutputFile file(target_, OutputFile::Keep::contents);
  if (::ftruncate(file.fd(), static_cast<off_t>(max_bytes_ / 2)) != 0) {
    throw FileError(errno, "cannot write ", target_);
  }
  file.write(log_was_cut);
  progress_.bytes = size - std::min(size, max_bytes_ / 4);
  is_cut_ = true;
}

bool LogCopy::stays_linked() {
  if (!is_linked_) return false;
  std::error_code missing;
  if (fs::file_size(target_, missing) <= max_bytes_ || missing) return true;
  fs::remove(target_);
  is_linked_ = may_share_ = false;
  return false;
}

}  // namespace tuned::tune::detail
