#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>

#include "net/link.hpp"
#include "runtime/base/output_lines.hpp"
#include "runtime/node/workers/ending.hpp"
#include "runtime/node/workers/preparer.hpp"

namespace tuned::runtime {

/// One worker, as its node sees it: the process, its socket and its two pipes. For the loop's
/// thread only, and to be kept until it has reported its exit or the Spawner is gone.
class WorkerProcess {
 public:
  /// Takes `worker_ready`, `output`, and at last `worker_exited`.
  using Report = std::function<void(proto::ToHead)>;

  /// Throws Error where the node is out of file descriptors.
  WorkerProcess(net::Loop& loop, Spawner& spawner, const NodeOptions& options,
                const Prepared& prepared, Report report);
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess();

  void stop(proto::StopWorker::Manner manner);
  /// After stop(): kills it in a few seconds, even if it is wrapping up.
  void hurry();
  void on_output_taken();
  /// Treats all output sent so far as acknowledged, since the link to the head is lost.
  void on_all_output_taken();
  void answer_call(const net::Key& pass);
  /// Has an actor read its callers' links, even during a call.
  void take_calls();
  /// `on_done` runs once an actor has ended the calls that it has now.
  void finish_calls(std::function<void()> on_done);
  /// Forwards `fence` to the worker, which answers with `fence_passed`.
  void pass_on(const proto::Fence& fence);
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  /// Once it has exited: whether the node could not even make a process for it.
  [[nodiscard]] bool was_never_forked() const { return was_never_forked_; }
  [[nodiscard]] bool lacks_folders() const { return !evidence_.missing_folders.empty(); }

 private:
  struct Stream {
    net::Fd pipe;
    OutputLines lines;
    bool is_error = false;
  };

  void on_frame(std::string_view bytes);
  /// Its destructor or its exit handlers begin, and get `time`. With 0, they have ended.
  void on_wrap_up(std::chrono::seconds time);
  void on_exit(const Exit& exit);
  void kill_later();
  void allow_delivery(std::chrono::seconds time);
  void watch_streams(bool watch);
  /// False where there was nothing to read.
  bool read(Stream& stream);
  void pass_on(const Stream& stream, std::string text);

  net::Loop& loop_;
  Spawner& spawner_;
  const NodeOptions& options_;
  Report report_;
  std::string id_;
  std::string scope_folder_;
  std::filesystem::path folder_;
  Spawner::ProcessId process_ = 0;
  std::shared_ptr<net::Link> control_;
  std::array<Stream, 2> streams_;
  int untaken_outputs_ = 0;
  net::Loop::TimerId kill_timer_ = 0;
  net::Loop::TimerId end_timer_ = 0;
  net::Loop::TimerId wrap_up_timer_ = 0;
  net::Loop::TimerId notice_timer_ = 0;
  net::Loop::TimerId hurry_timer_ = 0;
  std::chrono::seconds time_to_deliver_{};
  std::function<void()> on_calls_done_;
  std::optional<proto::Ending> failed_start_;
  Evidence evidence_;
  int wrap_up_reports_ = 0;
  bool has_time_limit_ = false;  ///< It was stopped, and not just retired.
  bool was_never_forked_ = false;
};

}  // namespace tuned::runtime
