#include "tune/trainable/checkpoint_links.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <system_error>
#include <tuned/error.hpp>
#include <vector>

#include "runtime/base/files/files.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;

/// A node that runs under another user than its worker passes on only what the worker owns.
bool can_travel(const fs::path& entry, const fs::path& checkpoint) {
  return fs::exists(open_up(entry)) &&
         (is_own(entry) || is_own(checkpoint.parent_path().parent_path()));
}

/// `open` holds the folders that are being worked on: the checkpoint first, and this call's last.
void replace_links_in(std::vector<fs::path> open) {
  const auto descend = [&open](const fs::path& folder) {
    open.push_back(folder);
    replace_links_in(open);
    open.pop_back();
  };
  const std::vector<fs::path> entries(fs::directory_iterator(open.back()), {});
  for (const fs::path& entry : entries) {
    const auto refusal = [&](const std::string& fault) {
      return Error(ErrorCode::invalid_argument,
                   "the checkpoint's " + entry.lexically_relative(open.front()).native() + fault);
    };
    const fs::file_status status = fs::symlink_status(entry);
    if (!fs::is_symlink(status)) {
      if (!fs::is_directory(status) && !fs::is_regular_file(status)) continue;
      if (!can_travel(entry, open.front())) throw refusal(" cannot be read: another user owns it.");
      if (fs::is_directory(status)) descend(entry);
      continue;
    }
    std::error_code dangles;
    const fs::path target = fs::canonical(entry, dangles);
    const auto holds = [&target](const fs::path& folder) { return is_within(folder, target); };
    if (dangles || !is_within(target, open.front()) || std::ranges::any_of(open, holds)) {
      throw refusal(" is a symbolic link to " + fs::read_symlink(entry).native() +
                    ", which is missing, lies outside the checkpoint or leads in a circle. Save "
                    "a copy instead.");
    }
    if (fs::is_directory(open_up(target))) descend(target);
    fs::remove(entry);
    copy_tree(target, entry);
  }
}

}  // namespace

void replace_links(const fs::path& checkpoint) {
  if (fs::is_directory(open_up(checkpoint))) return replace_links_in({fs::canonical(checkpoint)});
  if (fs::is_symlink(checkpoint)) {
    throw Error(ErrorCode::invalid_argument,
                "the checkpoint's folder was replaced by a symbolic link. Save a copy instead.");
  }
}

}  // namespace tuned::tune::detail
