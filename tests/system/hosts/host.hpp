#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/process.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tuned::testing {

inline constexpr uid_t root_user = 0;

/// A machine with its own name, disk, processes and network, and one Unix user who runs things on
/// it. Nothing of it outlives this object, or the thread that made it. A Network makes and joins
/// them. Paths are the host's own, and relative ones start at its user's home.
class Host {
 public:
  Host(std::string name, std::string address, uid_t user);
  /// A stand-in that needs no root: only a temporary home on this machine, at 127.0.0.1.
  explicit Host(std::string name);
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::string& address() const { return address_; }
  [[nodiscard]] const std::filesystem::path& home() const { return home_; }
  [[nodiscard]] bool is_separate() const { return !stand_in_; }
  /// Its first process, by which `ip` can name its network.
  [[nodiscard]] pid_t pid() const { return init_; }

  /// Starts a program as the host's user, with PATH, HOME and `options.env` for variables.
  Process& start(std::vector<std::string> argv, ProcessOptions options = {});
  Finished run(std::vector<std::string> argv, ProcessOptions options = {});
  /// Runs shell commands as the host's user, and gives their output. Throws where one fails.
  std::string shell(const std::string& script, std::chrono::milliseconds limit = 4 * patience);
  /// Runs shell commands as root, and gives their output. Throws where one fails.
  std::string as_root(const std::string& script);
  /// Ends all of its processes with SIGKILL, and loses its disk.
  void kill();

  /// The path by which the test reaches that one.
  [[nodiscard]] std::filesystem::path outside(const std::filesystem::path& path) const;
  [[nodiscard]] std::string read(const std::filesystem::path& path) const;
  /// Makes a file that only the host's user may read and run. Gives its absolute path.
  std::filesystem::path write(const std::filesystem::path& path, const std::string& bytes) const;
  /// Copies a file or folder of this machine, for all to read, and gives its path on the host:
  /// `to`, or else the same as here. A stand-in uses it where it is.
  std::filesystem::path install(const std::filesystem::path& from,
                                const std::filesystem::path& to = {}) const;

  /// Installs tuned under `prefix`, and gives the path of its program.
  std::filesystem::path install_tuned(const std::filesystem::path& prefix) const;

  /// All that its link has carried to it, headers included.
  [[nodiscard]] std::uint64_t received_bytes() const;

 private:
  Process& start_as(uid_t user, std::vector<std::string> argv, ProcessOptions options);
  /// Of the process that was started last.
  std::string output_of(const std::string& script, std::chrono::milliseconds limit);

  std::string name_, address_;
  uid_t user_;
  std::optional<TemporaryFolder> stand_in_;
  std::filesystem::path home_;
  std::optional<Process> unshare_;
  pid_t init_ = 0;
  std::list<Process> processes_;
};

/// Why this machine cannot make separate hosts. Empty where it can.
[[nodiscard]] std::string why_no_hosts();

}  // namespace tuned::testing
