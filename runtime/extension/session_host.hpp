#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuned/detail/bridge.hpp>

namespace tuned::runtime {

/// The worker's side of a Session. For one thread at a time.
class SessionHost {
 public:
  SessionHost() = default;
  SessionHost(const SessionHost&) = delete;
  SessionHost& operator=(const SessionHost&) = delete;
  virtual ~SessionHost() = default;

  /// The calling thread writes it. The two sides must bound what is in flight.
  virtual void send(std::string message) = 0;
  /// The next message, if one has arrived.
  [[nodiscard]] virtual std::optional<std::string> poll() = 0;
  /// Waits for the next message. Where the other side is gone, the worker ends.
  [[nodiscard]] virtual std::string receive() = 0;
  /// Makes `step` the last part of the session. It runs once the entry has returned and stdio is
  /// flushed, and in a worker that is not reused, after the program's exit handlers.
  virtual void finish_with(std::function<void()> step) = 0;

  /// The folder of the scope that owns this worker, on this node.
  [[nodiscard]] virtual const std::filesystem::path& scope_folder() const = 0;
  /// The worker's first working directory, which holds Env::files and nothing else.
  [[nodiscard]] virtual const std::filesystem::path& files_folder() const = 0;
  /// The names and sizes of those files as they were shipped, whatever has become of them.
  /// An empty folder's name ends with a slash.
  [[nodiscard]] virtual std::map<std::string, std::uint64_t> shipped_files() const = 0;
  /// To follow an error's text: advice where this node lacks a library's folder. Usually empty.
  [[nodiscard]] virtual const std::string& missing_folders() const = 0;
};

/// False in a program that a person started.
[[nodiscard]] bool is_worker();

/// Runs on the worker's main thread. What it throws ends the session as a `fault`, so it
/// has to catch what the user's code throws.
using SessionEntry = void (*)(SessionHost& host, std::span<const detail::AnyFunction> functions,
                              std::string_view arguments);

}  // namespace tuned::runtime
