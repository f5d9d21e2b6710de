#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "net/loop.hpp"
#include "runtime/node/users/writers.hpp"
#include "runtime/process/confine/path_rule.hpp"

namespace tuned::runtime {

/// Measures what users' workers write on one file system, on a thread of its own. It looks at
/// the free space often, which is cheap, and walks the folders when a user may be past their bound.
/// For any thread.
class WriterWatch {
 public:
  /// Asks for `worker` to be killed. Called on the watch's thread.
  using OnOverrun = std::function<void(const std::string& worker)>;
  /// With the bound that the worker has overrun, if any.
  using OnVerdict = std::function<void(const std::optional<Error>& refusal)>;

  /// `disk` must outlive it. `folder` is any on that file system.
  WriterWatch(std::filesystem::path folder, store::DiskQuota& disk, OnOverrun on_overrun);

  void add(const std::string& worker, const std::string& user, const std::filesystem::path& folder,
           std::vector<TemporaryMount> mounts = {});
  void on_ready(const std::string& worker, pid_t pid);
  /// The worker has exited. `done` runs at once, unless it may have overrun the bound: then on the
  /// watch's thread, once the files that did so are removed.
  void remove(const std::string& worker, OnVerdict done);
  /// Whether the disk is full, or was a moment ago, and that is or may yet prove one user's doing.
  [[nodiscard]] bool is_clearing_disk();

 private:
  using Clock = net::Loop::Clock;

  struct Verdict {
    Error refusal;
    std::vector<WrittenFile> files;
  };
  struct Worker {
    std::string user;
    std::filesystem::path folder;
    std::vector<TemporaryMount> mounts{};
    pid_t pid = 0;
    std::shared_ptr<const Verdict> verdict{};
  };
  /// The last reading at which a user had not overrun.
  struct Baseline {
    DiskReading reading;
    timespec time{};
    bool is_measured = true;
  };

  // On the watch's thread.
  void look();
  void survey();
  [[nodiscard]] bool has_workers(const std::string& user);
  void judge(const std::string& user, const std::vector<Writer>& writers, store::DiskUse written,
             const timespec& time);
  void condemn(const std::string& user, const Blame& blame, store::DiskUse held);
  void clear_up(const Verdict& verdict);
  [[nodiscard]] std::vector<WrittenFile> files_since(const std::string& user, const timespec& time,
                                                     bool with_all_temporary = false) const;
  /// Adds where the worker and its descendants work, and what they have open to write.
  void add_places(Writer& writer, const Worker& worker) const;

  std::filesystem::path folder_;
  store::DiskQuota& disk_;
  OnOverrun on_overrun_;
  std::mutex mutex_;  // Guards the next three.
  std::map<std::string, Worker> workers_;
  int open_verdicts_ = 0;
  Clock::time_point last_cleared_;
  std::atomic<bool> is_full_for_all_ = false;

  // For the watch's thread.
  std::map<std::string, Baseline> baselines_;  ///< Of the users who have workers, or just had.
  store::DiskUse headroom_;                    ///< The least headroom among those users.
  Clock::time_point earliest_survey_;
  Clock::time_point latest_survey_;
  net::Loop::TimerId timer_ = 0;
  net::LoopThread thread_{"tuned-writers"};  // Last, since it uses the rest.
};

}  // namespace tuned::runtime
