#include "tune/storage/files/lock_owner.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <sstream>

#include "net/address.hpp"
#include "net/keys.hpp"
#include "tune/storage/files/file_system.hpp"

namespace tuned::tune::detail {
namespace {

constexpr const char* unknown_space = "-";

struct ProcessStatus {
  bool is_zombie = false;
  std::uint64_t start_ticks = 0;
};

std::optional<ProcessStatus> process_status(pid_t pid) {
  constexpr int fields_between_state_and_start = 18;
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", pid)), line);
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  std::string word;
  ProcessStatus status{.is_zombie = fields >> word && word == "Z"};
  for (int field = 0; field < fields_between_state_and_start; ++field) fields >> word;
  return fields >> status.start_ticks ? std::optional(status) : std::nullopt;
}

std::string own_pid_space() {
  std::error_code error;
  const std::string boot = boot_id();
  // A /proc that was mounted in another namespace shows other processes under these pids.
  if (boot.empty() ||
      std::filesystem::read_symlink("/proc/self", error) != std::to_string(::getpid())) {
    return unknown_space;
  }
  return boot + '/' + std::filesystem::read_symlink("/proc/self/ns/pid", error).native();
}

}  // namespace

LockOwner LockOwner::this_process() {
  LockOwner owner;
  owner.token = net::random_id();
  owner.host = net::host_name();
  owner.pid_space = own_pid_space();
  owner.pid = ::getpid();
  owner.start_ticks = process_status(owner.pid).value_or(ProcessStatus()).start_ticks;
  return owner;
}

std::optional<LockOwner> LockOwner::parse(const std::string& text) {
  LockOwner owner;
  std::istringstream words(text);
  words >> owner.token >> std::quoted(owner.host) >> owner.pid >> owner.pid_space >>
      owner.start_ticks >> owner.folder_inode >> owner.is_on_local_disk >> owner.heartbeat_ms;
  return words && owner.pid > 0 ? std::optional(owner) : std::nullopt;
}

std::string LockOwner::text() const {
  return fmt::format("{} \"{}\" {} {} {} {} {:d} {:016}\n", token, host, pid, pid_space,
                     start_ticks, folder_inode, is_on_local_disk, heartbeat_ms);
}

LockOwner::Life LockOwner::life() const {
  if (pid_space == unknown_space || pid_space != own_pid_space()) return Life::unknown;
  if (const std::optional<ProcessStatus> status = process_status(pid)) {
    return status->is_zombie || status->start_ticks != start_ticks ? Life::dead : Life::alive;
  }
  // /proc may hide other users' processes.
  return ::kill(pid, 0) != 0 && errno == ESRCH ? Life::dead : Life::unknown;
}

}  // namespace tuned::tune::detail
