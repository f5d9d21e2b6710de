#pragma once

#include <deque>

#include "runtime/extension/session_host.hpp"
#include "runtime/worker/caller.hpp"
#include "runtime/worker/process_state.hpp"

namespace tuned::runtime {

/// Runs a worker's sessions, one at a time, and passes their messages.
class SessionServer final : public SessionHost {
 public:
  SessionServer(ThisWorker& self, Executor& executor, ProcessState& process)
      : self_(self),
        executor_(executor),
        process_(process),
        scope_folder_(self.setup().scope_folder()),
        files_folder_(self.setup().files_folder()) {}

  /// Sees each call as it is read. Whether it was a message for a session, and needs nothing more.
  [[nodiscard]] bool take(proto::Call& call);
  void serve(const ReceivedCall& received);
  /// Does not return if that is the link of the running session.
  void on_closed(const net::Link& link) const;

  void send(std::string message) override;
  [[nodiscard]] std::optional<std::string> poll() override;
  [[nodiscard]] std::string receive() override;
  void finish_with(std::function<void()> step) override;
  [[nodiscard]] const std::filesystem::path& scope_folder() const override { return scope_folder_; }
  [[nodiscard]] const std::filesystem::path& files_folder() const override { return files_folder_; }
  [[nodiscard]] std::map<std::string, std::uint64_t> shipped_files() const override;
  [[nodiscard]] const std::string& missing_folders() const override {
    return self_.setup().missing_folders();
  }

 private:
  void finish_session(std::optional<proto::Failure> failed);

  ThisWorker& self_;
  Executor& executor_;
  ProcessState& process_;
  std::filesystem::path scope_folder_;
  std::filesystem::path files_folder_;
  const ReceivedCall* session_ = nullptr;
  std::function<void()> last_step_;
  std::uint64_t newest_session_ = 0;
  std::deque<std::string> messages_;  ///< For the newest session.
};

}  // namespace tuned::runtime
