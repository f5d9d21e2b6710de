#include "tune/program/termination.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "runtime/base/child/process_tree.hpp"
#include "runtime/base/files/files.hpp"
#include "runtime/base/files/tree.hpp"
#include "tune/storage/files/stamp.hpp"

namespace tuned::program {
namespace {

namespace fs = std::filesystem;

/// Less those without a buffer: its error output, and what it also reads, such as a database.
std::vector<fs::path> files_written_by(pid_t pid, const fs::path& folder) {
  std::vector<fs::path> files;
  for (const fs::path& link : tuned::entries_of(fmt::format("/proc/{}/fd", pid))) {
    std::error_code closed;
    const fs::path file = fs::read_symlink(link, closed);
    if (closed || link.filename() == "2" || !is_within(file, folder)) continue;
    const std::string info = runtime::process_file(pid, ("fdinfo" / link.filename()).c_str());
    if ((runtime::number_after("flags:", info, 8) & O_ACCMODE) == O_WRONLY) files.push_back(file);
  }
  return files;
}

}  // namespace

std::vector<fs::path> ask_descendants_to_end(const fs::path& folder) {
  std::error_code gone;
  const fs::path real_folder = fs::canonical(folder, gone);
  std::vector<fs::path> at_risk;
  for (const pid_t pid : runtime::descendants_of(::getpid())) {
    const std::string status = runtime::process_file(pid, "status");
    const std::uint64_t caught = runtime::number_after("\nSigCgt:", status, 16);
    const auto handles = [caught](unsigned number) { return (caught >> (number - 1) & 1U) != 0; };
    std::vector<fs::path> files;
    // A shell has no buffers, and after SIGINT it may go on with its script.
    const bool is_a_shell = runtime::process_file(pid, "comm").ends_with("sh\n");
    if (!gone && !handles(SIGTERM) && !is_a_shell) files = files_written_by(pid, real_folder);
    const bool flushes = !files.empty() && handles(SIGINT);
    if (!handles(SIGINT)) at_risk.insert(at_risk.end(), files.begin(), files.end());
    ::kill(pid, flushes ? SIGINT : SIGTERM);
  }
  return at_risk;
}

bool ends_with_a_buffer(const fs::path& file) {
  constexpr off_t buffer_bytes = 4096;
  const auto stamp = tune::detail::Stamp::of(file);
  return stamp && stamp->size % buffer_bytes == 0;
}

}  // namespace tuned::program
